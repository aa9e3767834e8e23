"""show and export."""

from collections.abc import Callable
from pathlib import Path

from preping import v1
from preping.config.process import from_environment
from preping.errors import ConfigError
from preping.plain import to_plain
from preping.playbook.render import render
from preping_cli.embedded import open_store
from preping_cli.output import as_json_text, say, say_json, tell, write

_FORMATS: dict[str, Callable[[v1.Playbook], str]] = {
    "markdown": render,
    "json": lambda playbook: as_json_text({"format": 1, **to_plain(playbook)}),
}


async def show(name: str, version: int, as_json: bool) -> None:
    playbook = await _fetch(name, version)
    write(as_json_text(to_plain(playbook)) if as_json else render(playbook))
    if not playbook.bullets:
        tell("This playbook has no bullets.")


async def export(name: str, version: int, form: str | None, out: Path | None, as_json: bool) -> None:
    playbook = await _fetch(name, version)
    form = form or ("json" if (out.suffix.lower() == ".json" if out else as_json) else "markdown")
    text = _FORMATS[form](playbook)
    result = {"name": name, "version": playbook.version, "format": form}
    if out is None:
        write(as_json_text(result | {"text": text}) if as_json and form != "json" else text)
        return
    _save(out, text)
    if as_json:
        say_json(result | {"path": str(out)})
    else:
        say(f"Wrote version {playbook.version} of {name} to {out}.")


async def _fetch(name: str, version: int) -> v1.Playbook:
    async with open_store(from_environment()) as store:
        request = v1.GetPlaybookRequest(name=name, version=version, view=v1.VIEW_STRUCTURED)
        return (await store.playbooks.GetPlaybook(request)).playbook


def _save(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
