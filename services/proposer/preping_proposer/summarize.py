"""Condenses a trajectory into grounded facts: what the next, fresh episode will find too."""

from collections.abc import Collection

from pydantic import BaseModel

from preping import v1
from preping.models.replies import Text
from preping.models.session import Models
from preping.text import leaves, particulars, vocabulary
from preping.tools import arguments_of
from preping_proposer.propose import PROMPTS

_MAX_FACTS, _SMALL_MAX_FACTS = 5, 2
_MAX_FACT_CHARACTERS = 400


class Facts(BaseModel):
    facts: list[Text]


async def summarize(models: Models, trajectory: v1.Trajectory, survey: v1.Survey) -> v1.Summary:
    model = models["summarizer"]
    writers = {tool.name for tool in survey.toolset.tools if not tool.read_only}
    limit = _SMALL_MAX_FACTS if model.small else _MAX_FACTS
    steps = list(trajectory.steps)
    if model.small:
        # It cannot tell what was found from what was made, so it sees only reads, and only new ones.
        known = {step.result for step in survey.steps}
        if not (steps := [step for step in steps if not (step.tool in writers or step.failed or step.result in known)]):
            return v1.Summary()
    prompt = PROMPTS.chat("summarizer", model, steps=steps, writers=writers)
    facts = (await models.ask("summarizer", prompt, Facts, {"facts": {"maxItems": limit}})).facts
    made = _made_in_episode(trajectory, survey, writers)
    facts = [fact for fact in facts if 0 < len(fact) <= _MAX_FACT_CHARACTERS and not vocabulary(fact) & made]
    if model.small:
        shown = vocabulary(" ".join(step.result for step in steps))
        facts = [fact for fact in facts if particulars(fact) and particulars(fact) <= shown]
    return v1.Summary(facts=facts[:limit])


def _made_in_episode(trajectory: v1.Trajectory, survey: v1.Survey, writers: Collection[str]) -> set[str]:
    """Names and ids that first turn up in a successful write."""
    found = vocabulary(" ".join([*(step.result for step in survey.steps), *writers]))
    made: set[str] = set()
    for step in trajectory.steps:
        if step.failed:
            continue
        if step.tool not in writers:
            found |= vocabulary(step.result) - made
            continue
        values = [str(value) for _, value in leaves(arguments_of(step)) if isinstance(value, str)]
        names = {
            word for value in values for word in (vocabulary(value) if len(value.split()) <= 3 else particulars(value))
        }
        made |= (names | {word for word in particulars(step.result) if any(map(str.isdigit, word))}) - found
    return made
