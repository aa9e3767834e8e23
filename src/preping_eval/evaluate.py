"""The same tasks under each arm."""

import asyncio
from collections.abc import Callable, Mapping, Sequence

from preping import v1
from preping.errors import innermost
from preping_eval.attempts import Attempt, Examiner
from preping_eval.cases import Case
from preping_eval.journal import Journal

Observer = Callable[[str, Case, Attempt], None]


async def evaluate(
    examiner: Examiner,
    journal: Journal,
    cases: Sequence[Case],
    arms: Mapping[str, v1.Playbook],
    concurrency: int,
    observe: Observer = lambda *_: None,
) -> dict[str, list[Attempt]]:
    slots = asyncio.Semaphore(concurrency)

    async def attempt(arm: str, task_id: str, case: Case) -> Attempt:
        key = journal.key(task_id, case, arms[arm])
        async with slots:
            if (result := journal.get(key)) is None:
                result = await examiner.attempt(task_id, case, arms[arm])
                if not result.error:
                    journal.add(key, result)
        observe(arm, case, result)
        return result

    try:
        async with asyncio.TaskGroup() as group:
            running = {
                arm: [
                    group.create_task(attempt(arm, f"eval-{place}", case)) for place, case in enumerate(cases, start=1)
                ]
                for arm in arms
            }
    except ExceptionGroup as error:
        raise innermost(error) from None
    return {arm: [task.result() for task in tasks] for arm, tasks in running.items()}
