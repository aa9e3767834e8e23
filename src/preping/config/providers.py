"""How "OpenAI-compatible" endpoints differ. An endpoint that is not listed starts plain, and adapts to its refusals."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

OPENAI_URL = "https://api.openai.com/v1"


@dataclass(frozen=True)
class Dialect:
    structured: Literal["json_schema", "json_object", "prompt"] = "json_schema"
    temperature: bool = True
    output_limit: Literal["max_tokens", "max_completion_tokens", ""] = "max_tokens"

    def after_refusal(self, complaint: str, *, had_schema: bool) -> Self:
        """The dialect to try after a 400. Unchanged if the complaint is about something else."""
        complaint = complaint.lower()
        if self.temperature and "temperature" in complaint:
            return replace(self, temperature=False)
        if self.output_limit and self.output_limit in complaint:
            renamed = self.output_limit == "max_tokens" and "max_completion_tokens" in complaint
            return replace(self, output_limit="max_completion_tokens" if renamed else "")
        if had_schema and any(word in complaint for word in ("response_format", "schema", "json", "grammar")):
            return replace(self, structured="json_object" if self.structured == "json_schema" else "prompt")
        return self


@dataclass(frozen=True)
class Provider:
    # Patterns for its HOST[:PORT] and for the model's name.
    address: str = ".*"
    models: str = ".*"
    # Added to a base URL that has no path.
    path: str = ""
    # Read before OPENAI_API_KEY.
    key_variable: str = "OPENAI_API_KEY"
    dialect: Dialect = Dialect()
    # Defaults for the `model` block.
    settings: dict[str, Any] = field(default_factory=dict)
    # Its `usage.cost` is what was billed, in dollars.
    reports_cost: bool = False


# Reasoning counts against the output limit, and takes longer.
_REASONS = {"max_output_tokens": 25_000, "timeout": 300}
_OPENAI = Provider(r"api\.openai\.com", path="/v1", dialect=Dialect(output_limit="max_completion_tokens"))
_DEEPSEEK = Provider(r"api\.deepseek\.com", key_variable="DEEPSEEK_API_KEY", dialect=Dialect("json_object"))

PROVIDERS = (
    replace(
        _OPENAI, models=r"(o\d|gpt-[5-9]).*", dialect=replace(_OPENAI.dialect, temperature=False), settings=_REASONS
    ),
    _OPENAI,
    replace(_DEEPSEEK, models="(?!deepseek-chat).*", settings=_REASONS),
    _DEEPSEEK,
    Provider(r"openrouter\.ai", path="/api/v1", key_variable="OPENROUTER_API_KEY", reports_cost=True),
    # It ignores response_format, and does not say so.
    Provider(r"api\.anthropic\.com", path="/v1", key_variable="ANTHROPIC_API_KEY", dialect=Dialect("prompt")),
    Provider(
        r"generativelanguage\.googleapis\.com", path="/v1beta/openai", key_variable="GEMINI_API_KEY", settings=_REASONS
    ),
    # Ollama cuts a long prompt without a word, and queues all requests but one.
    Provider(r".*:11434", path="/v1", settings={"context": 4096, "concurrency": 1, "timeout": 600}),
    # vLLM's default port.
    Provider(r".*:8000", path="/v1"),
    Provider(),
)


def provider_of(base_url: str, model: str) -> Provider:
    address = _split(base_url)[0].lower()
    return next(each for each in PROVIDERS if re.fullmatch(each.address, address) and re.match(each.models, model))


def completed_url(base_url: str) -> str:
    if not base_url or _split(base_url)[1]:
        return base_url or OPENAI_URL
    return base_url.rstrip("/") + provider_of(base_url, "").path


def _split(base_url: str) -> tuple[str, str]:
    address, _, path = (base_url or OPENAI_URL).partition("://")[2].partition("/")
    return address, path
