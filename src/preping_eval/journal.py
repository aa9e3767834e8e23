"""Finished attempts on disk, so that an evaluation that is run again does only what is left."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from preping import v1
from preping.config.file import Config
from preping.errors import ConfigError
from preping_eval.attempts import Attempt
from preping_eval.cases import Case

_NO_BEARING = {"api_key", "concurrency", "timeout", "retry_seconds"}


class Journal:
    def __init__(self, path: Path, config: Config, toolset: v1.Toolset) -> None:
        self.path = path
        models = [
            model.model_dump(exclude_unset=True, exclude=_NO_BEARING)
            for model in (config.model.deployed.for_role("solver"), config.model.for_role("validator"))
        ]
        setting = (
            config.environment.model_dump_json(exclude_defaults=True),
            models,
            config.run_settings().practice.max_steps,
        )
        self._setting = repr(setting).encode() + toolset.SerializeToString()
        self._attempts: dict[str, Attempt] = {}
        with self._explaining():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)
            lines = path.read_bytes().splitlines()
        for line in lines:
            key, _, attempt = line.partition(b" ")
            with suppress(ValidationError):  # A kill can cut the last line short.
                self._attempts[key.decode()] = Attempt.model_validate_json(attempt)

    def key(self, task_id: str, case: Case, playbook: v1.Playbook) -> str:
        """Covers whatever the attempt depends on, so that no stale one is reused."""
        lessons = [(bullet.section, bullet.content, bullet.recipe.request) for bullet in playbook.bullets]
        # Leaving out the newer fields that a task does not use keeps an earlier release's attempts.
        unused = {"check_calls", "writes", "exam"} - case.model_fields_set
        question = repr((task_id, case.model_dump_json(exclude={"group", *unused}), lessons)).encode()
        return hashlib.sha256(self._setting + question).hexdigest()[:24]

    def get(self, key: str) -> Attempt | None:
        return self._attempts.get(key)

    def add(self, key: str, attempt: Attempt) -> None:
        self._attempts[key] = attempt
        with self._explaining(), self.path.open("a", encoding="utf-8") as file:
            file.write(f"\n{key} {attempt.model_dump_json(exclude_defaults=True)}")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ConfigError(f"Cannot keep attempts in {self.path}: {error.strerror}.") from None
