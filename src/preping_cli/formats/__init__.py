"""Playbooks as other programs keep them, one format to a module."""

from collections.abc import Callable
from pathlib import Path

import pyjson5
from google.protobuf.json_format import ParseError
from pydantic import ValidationError

from preping import v1
from preping.config.base import explain
from preping.errors import ConfigError
from preping.files import read_text
from preping.playbook.render import render
from preping_cli.formats import ace, agents_md, authors, own_json, skill, skillbook

MAX_FILE_BYTES = 50_000_000

WRITERS: dict[str, Callable[[v1.Playbook], str]] = {
    "markdown": render,
    "json": own_json.write,
    "skill": skill.write,
    "agents-md": agents_md.write,
    "ace": ace.write,
    "skillbook": skillbook.write,
}


def read_bullets(path: Path) -> list[v1.Bullet]:
    text = read_text(path, MAX_FILE_BYTES)
    try:
        bullets = _from_json(text) if text.lstrip().startswith(("{", "//")) else ace.read(text)
    except ValidationError as error:
        raise ConfigError(f"{path}: {explain(error)}") from None
    except (ValueError, ParseError, pyjson5.Json5Exception) as error:
        raise ConfigError(f"{path} cannot be read: {error.args[0]}") from None
    if not bullets:
        raise ConfigError(f"{path} holds no bullets. It must be our JSON, ACE text, a skillbook or a playbook.json.")
    return bullets


def _from_json(text: str) -> list[v1.Bullet]:
    values = dict(pyjson5.decode(text))
    read = skillbook.read if "skills" in values else own_json.read if "bullets" in values else authors.read
    return read(values)
