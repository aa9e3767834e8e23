"""PREPING_* variables: where a process finds the other parts."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from preping.errors import ConfigError


class ProcessSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PREPING_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: user_data_path("preping"))
    server: str = ""
    token: str = Field("", repr=False)


def from_environment() -> ProcessSettings:
    try:
        return ProcessSettings()
    except ValidationError as error:
        problem = error.errors()[0]
        raise ConfigError(f"PREPING_{str(problem['loc'][0]).upper()}: {problem['msg']}") from None
