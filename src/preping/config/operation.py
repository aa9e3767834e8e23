"""The keys that only an environment's operator sets. No request can change them."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from preping.config.base import Block
from preping.config.run import MAX_TASKS, RunSettings

Review = Literal["auto", "always", "never"]


class Limits(Block):
    iterations: PositiveInt | None = None
    tasks: PositiveInt | None = None
    max_steps: PositiveInt | None = None
    experiments: NonNegativeInt | None = None
    max_cost: PositiveFloat | None = None
    max_tokens: PositiveInt | None = None

    def cap(self, settings: RunSettings) -> RunSettings:
        practice = settings.practice
        limits = ((key, limit, getattr(practice, key)) for key, limit in self if limit is not None)
        capped = {key: limit if asked is None else min(limit, asked) for key, limit, asked in limits}
        seeds = practice.seed_tasks[: self.tasks]
        return settings.model_copy(update={"practice": practice.model_copy(update=capped | {"seed_tasks": seeds})})


class Watch(Block):
    seconds: NonNegativeFloat = 300
    confirm_seconds: float = Field(5, ge=0, le=3600)
    first_build: bool = False
    verify_seconds: NonNegativeFloat = 0


class Online(Block):
    enabled: bool = False
    batch: int = Field(10, ge=1, le=MAX_TASKS)
    wait_seconds: NonNegativeFloat = 600
    # What proxies report. `enabled` is about episodes, and has no bearing on these.
    leads: bool = False
    lead_details: bool = False
    lead_count: int = Field(3, ge=1, le=1_000_000)
    reports_per_minute: int = Field(600, ge=1, le=1_000_000)
