"""A file with a `triggers` block: where events come from, and the rules for what they may set off."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from preping import v1
from preping.config import urls
from preping.config.base import Block, merge
from preping.config.environment import SOURCE_KEYS, Patterns
from preping.config.file import Config


class Rule(Block):
    """The blocks after `headers` are those of preping.yaml."""

    names: Patterns = Field(min_length=1)
    urls: Patterns = Field(min_length=1)
    headers: dict[str, str] = {}
    environment: dict[str, Any] = {}
    model: dict[str, Any] = {}
    practice: dict[str, Any] = {}
    playbook: dict[str, Any] = {}
    gate: dict[str, Any] = {}
    limits: dict[str, Any] = {}
    online: dict[str, Any] = {}
    review: str = "auto"

    @field_validator("urls")
    @classmethod
    def _check_urls(cls, patterns: list[str]) -> list[str]:
        if not all(urls.parse_pattern(pattern) for pattern in patterns):
            raise ValueError("write each as https://host/path, with *. at the start of the host at most")
        return patterns

    @field_validator("environment")
    @classmethod
    def _check_environment(cls, environment: dict[str, Any]) -> dict[str, Any]:
        if named := environment.keys() & set(SOURCE_KEYS):
            raise ValueError(f"a rule has no {min(named)}: the event gives the server's address")
        return environment

    def names_match(self, server: str) -> bool:
        return any(fnmatchcase(server, pattern) for pattern in self.names)

    def permits(self, server: str, url: str) -> bool:
        return self.names_match(server) and any(urls.is_within(url, pattern) for pattern in self.urls)


class Daily(Block):
    max_cost: PositiveFloat | None = None
    max_tokens: PositiveInt | None = None


class Webhook(Block):
    listen: str = Field("127.0.0.1:7080", pattern=r"^.+:\d{1,5}$")
    token: str = Field(min_length=1, repr=False)


class Registry(Block):
    url: str = Field(pattern=r"^https?://")
    headers: dict[str, str] = {}
    seconds: PositiveFloat = 300


class Triggers(Block):
    rules: list[Rule] = []
    daily: Daily = Daily()
    webhook: Webhook | None = None
    registries: list[Registry] = []

    @model_validator(mode="after")
    def _require_a_cap(self) -> Self:
        if self.rules and not (self.daily.max_cost or self.daily.max_tokens):
            raise ValueError("rules need a cap on spending: set daily.max_cost or daily.max_tokens")
        return self


class TriggerFile(Block):
    triggers: Triggers = Triggers()
    model: dict[str, Any] = {}
    config_dir: Path = Path()

    def config_for(self, registration: v1.Registration) -> Config | None:
        """From the first rule that permits it."""
        rule = next((rule for rule in self.triggers.rules if rule.permits(registration.server, registration.url)), None)
        return None if rule is None or registration.removed else self._config(rule, registration.name, registration.url)

    def samples(self) -> list[Config]:
        """One for each rule, so that a mistake in a rule is found at the start."""
        return [self._config(rule, f"rule-{place}", rule.urls[0]) for place, rule in enumerate(self.triggers.rules, 1)]

    def _config(self, rule: Rule, name: str, url: str) -> Config:
        values = merge(
            {"name": name, "config_dir": self.config_dir, "model": self.model, "watch": {"seconds": 0}},
            rule.model_dump(exclude={"names", "urls", "headers"}),
        )
        return Config.parse(
            merge(values, {"environment": {"mcp": {"url": url, "headers": rule.headers, "within": rule.urls}}}),
            f"triggers, {name}",
        )
