"""The ways in which "OpenAI-compatible" endpoints differ in what they accept."""

from dataclasses import dataclass, replace
from typing import Literal, Self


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
