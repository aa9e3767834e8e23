"""One preping.yaml: an environment, its models and its defaults for a run."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import field_validator

from preping.config.base import merge
from preping.config.environment import EnvironmentConfig
from preping.config.model import ModelConfig
from preping.config.operation import Limits, Online, Review, Watch
from preping.config.run import RunSettings
from preping.config.yaml_text import parse_yaml
from preping.errors import ConfigError
from preping.files import read_text

DEFAULT_FILE = "preping.yaml"
MAX_FILE_BYTES = 1_000_000
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
NAME_RULE = "use up to 64 letters, digits, dots, hyphens and underscores, and no mark first"

_ROUNDS = 3
_EMBEDDED_BUDGET = {"practice": {"iterations": 2, "tasks": 4, "max_steps": 6}}


class Config(RunSettings):
    name: str
    environment: EnvironmentConfig
    model: ModelConfig = ModelConfig()
    review: Review = "auto"
    limits: Limits = Limits()
    watch: Watch = Watch()
    online: Online = Online()
    config_dir: Path

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not NAME.fullmatch(name):
            raise ValueError(NAME_RULE)
        return name

    @field_validator("model")
    @classmethod
    def _check_model(cls, model: ModelConfig) -> ModelConfig:
        return model.checked()

    def run_settings(self, overrides: Mapping[str, Any] | None = None) -> RunSettings:
        own = self.model_dump(include=set(RunSettings.model_fields), exclude_unset=True)
        defaults = _EMBEDDED_BUDGET if self.model.embedded else {}
        settings = RunSettings.parse(merge(merge(defaults, own), overrides or {}), "settings")
        rounds = _ROUNDS * settings.playbook.recipes if (given := settings.practice.experiments) is None else given
        settled = {"experiments": rounds * self.model.can_experiment}
        is_open_ended = settings.practice.model_fields_set.isdisjoint({"iterations", "stop_after_flat"})
        if is_open_ended and self.model.can_experiment and (rounds or settings.playbook.recipes):
            settled["stop_after_flat"] = 1
        practice = settings.practice.model_copy(update=settled)
        return self.limits.cap(settings.model_copy(update={"practice": practice}))


def load(path: Path | None, overrides: Mapping[str, Any] | None = None) -> Config:
    return config_from(merge(read_yaml(path) if path else {}, overrides or {}), path)


def config_from(values: Mapping[str, Any], path: Path | None) -> Config:
    folder = path.absolute().parent if path else Path.cwd()
    own = {"name": slug(folder.name), "config_dir": folder, **values}
    own.pop("triggers", None)  # They concern `serve`, and not this environment.
    return Config.parse(own, str(path or "options"))


def read_yaml(path: Path) -> dict[str, Any]:
    return values_in(read_text(path, MAX_FILE_BYTES), path)


def values_in(text: str, path: Path) -> dict[str, Any]:
    values = parse_yaml(text, str(path))
    if not isinstance(values, dict):
        raise ConfigError(f"{path} must hold keys and values, such as 'environment:'.")
    return values


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:64].strip("-") or "tools"
