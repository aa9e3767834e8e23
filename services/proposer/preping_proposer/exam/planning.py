"""What an exam, or a trial with checks, is written from."""

from collections import Counter
from collections.abc import Sequence

from preping import v1
from preping.config.file import Config
from preping.errors import ConfigError
from preping.experiments.scope import Scope
from preping.models.session import Models
from preping.runtime.worker import Worker
from preping.tools import learn_reset
from preping_proposer.exam.examiner import Examiner


async def write_exam(worker: Worker, config: Config, models: Models, request: v1.WriteExamRequest) -> v1.Exam:
    toolset = (await worker.solver.ListTools(v1.ListToolsRequest(name=request.name))).toolset
    learn_reset(toolset, request.playbook.reset)
    examiner = examiner_for(worker, config, models, toolset, request.practised)
    return await examiner.write(request.blind, request.aimed, worth_aiming_at(request.playbook.bullets, examiner.scope))


def examiner_for(
    worker: Worker, config: Config, models: Models, toolset: v1.Toolset, practised: Sequence[v1.Task], run_id: str = ""
) -> Examiner:
    async def rehearse(calls: Sequence[v1.PlannedCall], check: v1.TaskCheck) -> v1.RehearseResponse:
        request = v1.RehearseRequest(name=config.name, calls=calls, check=check, run_id=run_id, reset=toolset.reset)
        return await worker.once_known(lambda: worker.solver.Rehearse(request))

    if not (scope := Scope.for_exam(toolset)).tools:
        raise ConfigError(f"No tool of {config.name} is marked read-only, so an exam needs a sandbox that resets.")
    return Examiner(models, rehearse, scope, config.environment.notes, practised)


def worth_aiming_at(bullets: Sequence[v1.Bullet], scope: Scope) -> list[v1.Bullet]:
    """Silent traps first, and one rule for each tool before a second for any."""
    callable_tools, taken = {tool.name for tool in scope.tools}, Counter[str]()

    def rank(bullet: v1.Bullet) -> tuple[bool, int]:
        taken[tool := next(iter(bullet.tools), "")] += 1
        return not bullet.silent, taken[tool]

    rules = [each for each in bullets if not each.recipe.steps and (not each.tools or callable_tools & {*each.tools})]
    return sorted(sorted(rules, key=lambda bullet: not bullet.silent), key=rank)
