"""The `environment` block: the tools to practise on, and what practice may do to them."""

import shlex
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, PositiveFloat, field_validator, model_validator

from preping.config.base import Block

# What models see in place of an episode's scratch folder.
WORKDIR = "<workdir>"

Command = Annotated[list[str], BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value)]
Patterns = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class McpServer(Block):
    command: Command = []
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}

    @field_validator("env", "headers", mode="before")
    @classmethod
    def _spell_out_booleans(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {name: str(value).lower() if isinstance(value, bool) else value for name, value in values.items()}

    @model_validator(mode="after")
    def _check_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        if self.url and not self.url.startswith(("http://", "https://", "${")):
            raise ValueError("url must start with http:// or https://")
        if (self.url and self.env) or (self.command and self.headers):
            raise ValueError("env goes with command, and headers go with url")
        return self


class EnvironmentConfig(Block):
    mcp: McpServer
    fixture: Path | None = None
    setup: Command = []
    sandbox: bool = False
    resets: bool | None = None
    allow: Patterns = []
    deny: Patterns = []
    notes: str = ""
    timeout: PositiveFloat = 60

    @field_validator("notes")
    @classmethod
    def _name_the_scratch_folder(cls, notes: str) -> str:
        return notes.replace("{scratch}", WORKDIR).strip()

    @model_validator(mode="after")
    def _check_scratch(self) -> Self:
        if self.uses_scratch and self.mcp.url:
            raise ValueError("fixture and setup need mcp.command: a remote server cannot see a local folder")
        return self

    @property
    def uses_scratch(self) -> bool:
        return bool(self.fixture or self.setup)

    @property
    def starts_afresh(self) -> bool:
        """Whether every episode finds the same state, whatever the others wrote."""
        return self.sandbox and (bool(self.mcp.command) if self.resets is None else self.resets)
