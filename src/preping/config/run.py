"""The keys that are fixed when a run starts. They are the only ones that may travel in a request."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from google.protobuf.json_format import MessageToDict
from google.protobuf.struct_pb2 import Struct
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from preping import v1
from preping.config.base import Block, merge

MAX_TASKS = 100

_PAPER = {
    "practice": {"survey": False, "experiments": 0, "all_tools": True},
    "playbook": {"recipes": False, "trial": False, "curation": "serial", "add_only": True, "merge": False},
    "gate": {"check_quotes": False},
}


class PracticeSettings(Block):
    iterations: int = Field(10, ge=1, le=1000)
    tasks: int = Field(10, ge=1, le=MAX_TASKS)
    survey: bool = True
    # The most rounds. It is settled when a run starts, and a run from before there were experiments has none.
    experiments: int | None = Field(None, ge=0, le=20)
    own_objects: bool = False
    all_tools: bool = False
    max_steps: int = Field(50, ge=1, le=200)
    max_cost: PositiveFloat | None = None
    max_tokens: PositiveInt | None = None
    focus: str = Field("", max_length=4000)
    seed_tasks: list[Annotated[str, Field(min_length=1, max_length=20_000)]] = Field([], max_length=1000)
    # It is 1 for a capable model's build that does not say how many iterations it wants.
    stop_after_flat: PositiveInt | None = None
    # These three are for the method's baselines and ablations.
    mode: Literal["tasks", "docs", "random", "guided"] = "tasks"
    history: bool = True
    facts: bool = True

    @property
    def is_capped(self) -> bool:
        return bool(self.max_cost or self.max_tokens)


class PlaybookSettings(Block):
    max_tokens: int = Field(8000, ge=50, le=500_000)
    recipes: bool = True
    trial: bool = True
    trial_checks: bool = False
    curation: Literal["batched", "serial"] = "batched"
    add_only: bool = False
    merge: bool = True
    borrow_from: list[str] = Field([], max_length=50)


class GateSettings(Block):
    min_feasibility: int = Field(5, ge=1, le=5)
    check_quotes: bool = True
    soft: bool = False
    # These three are for the method's baselines and ablations.
    enabled: bool = True
    tell_proposer: bool = True
    tell_curator: bool = True

    def policy(self) -> v1.GatePolicy:
        return v1.GatePolicy(
            min_feasibility=self.min_feasibility, check_quotes=self.check_quotes, off=not self.enabled, soft=self.soft
        )


class RunSettings(Block):
    preset: Literal["paper"] | None = None
    practice: PracticeSettings = PracticeSettings()
    playbook: PlaybookSettings = PlaybookSettings()
    gate: GateSettings = GateSettings()

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        return merge(_PAPER, values) if isinstance(values, dict) and values.get("preset") == "paper" else values

    @model_validator(mode="after")
    def _check_mode(self) -> Self:
        if self.practice.mode != "tasks" and self.gate.enabled:
            raise ValueError(
                f"practice.mode {self.practice.mode} has no tasks to judge, so it needs gate.enabled: false"
            )
        return self

    @classmethod
    def of(cls, run: v1.Run) -> Self:
        return cls.model_validate(MessageToDict(run.settings))

    def to_struct(self) -> Struct:
        return as_struct(self.model_dump(include=set(RunSettings.model_fields)))

    @property
    def bare(self) -> bool:
        """Whether a run makes only the method's own model calls."""
        return not (self.practice.survey or self.practice.experiments or self.playbook.recipes or self.playbook.trial)


def as_struct(settings: Mapping[str, Any]) -> Struct:
    struct = Struct()
    struct.update(settings)
    return struct
