"""Keeps secrets and scratch paths inside the solver."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from preping.config import secrets
from preping.config.environment import WORKDIR, EnvironmentConfig

# Masking a value such as "1" or "dev" would garble every result.
_MIN_SECRET_LENGTH = 6


class Mask:
    def __init__(self, environment: EnvironmentConfig, scratch: Path | None = None) -> None:
        self._scratch = scratch
        self._names = {
            spelling: f"<secret {reference[2:-1]}>"
            for reference, value in secrets.referenced(environment.model_dump_json(exclude={"notes"})).items()
            for spelling in (value, json.dumps(value)[1:-1], quote(value, safe=""))
            if len(value) >= _MIN_SECRET_LENGTH
        }
        if scratch:
            self._names |= {str(scratch): WORKDIR, scratch.name: "workdir"}

    def hide(self, text: str) -> str:
        for value in sorted(self._names, key=len, reverse=True):
            text = text.replace(value, self._names[value])
        # Protobuf refuses the lone surrogates that JSON can spell.
        return text.encode(errors="replace").decode()

    def reveal_paths(self, value: Any) -> Any:
        """Secrets are never put back: a model could send them anywhere."""
        if isinstance(value, dict):
            return {key: self.reveal_paths(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.reveal_paths(item) for item in value]
        return value.replace(WORKDIR, str(self._scratch)) if self._scratch and isinstance(value, str) else value
