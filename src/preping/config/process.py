"""PREPING_* variables: where a process finds the other parts, and how it proves itself to them."""

from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    Field,
    FilePath,
    NonNegativeFloat,
    PositiveInt,
    StringConstraints,
    ValidationError,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from preping.errors import ConfigError

# A secret read from a file often ends in a newline.
Secret = Annotated[str, StringConstraints(strip_whitespace=True), Field(repr=False)]


def _origin(text: str) -> str:
    """As a browser would write it."""
    if not text:
        return ""
    url = AnyHttpUrl(text)
    if url.path != "/" or url.query or url.fragment or url.username:
        raise ValueError("give only a scheme, a host and a port, such as https://preping.example.com")
    return str(url).removesuffix("/")


class ProcessSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PREPING_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: user_data_path("preping"))
    server: str = ""
    solver: str = ""
    token: Secret = ""
    tls: bool = False
    tls_ca: FilePath | None = None

    agent_token: Secret = ""
    feedback_token: Secret = ""
    operator_token: Secret = ""
    service_token: Secret = ""
    proxy_token: Secret = ""
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    concurrency: PositiveInt = 64
    drain_seconds: NonNegativeFloat = 120

    console_url: Annotated[str, AfterValidator(_origin)] = ""
    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_client_secret: Secret = ""
    oidc_scopes: str = "openid email profile"
    oidc_groups_claim: str = "groups"
    # JSON, which only the process that serves the console reads.
    oidc_groups: str = ""

    kafka: str = ""
    kafka_prefix: str = Field("preping.", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    kafka_partitions: PositiveInt = 12
    kafka_replication: int = -1
    kafka_fetch_wait_ms: PositiveInt = 900
    kafka_tls: bool = False
    kafka_ca: FilePath | None = None
    kafka_cert: FilePath | None = None
    kafka_key: FilePath | None = None
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    kafka_username: str = ""
    kafka_password: Secret = ""

    redis: Secret = ""
    redis_password: Secret = ""
    redis_ca: FilePath | None = None
    redis_prefix: str = Field("preping:", pattern=r"^[\w.:-]+$")
    retention_days: NonNegativeFloat = 30


def from_environment() -> ProcessSettings:
    try:
        return ProcessSettings()
    except ValidationError as error:
        problem = error.errors()[0]
        raise ConfigError(f"PREPING_{str(problem['loc'][0]).upper()}: {problem['msg']}") from None
