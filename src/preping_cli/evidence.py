"""The tasks behind bullets, read back from the store."""

from collections.abc import Iterable

from preping import keys, v1
from preping.runtime.channel import Store


async def episodes_of(store: Store, task_ids: Iterable[str]) -> dict[str, v1.Episode]:
    wanted = dict.fromkeys(task_ids)
    runs = dict.fromkeys(keys.for_task(task, v1.STAGE_SOLVE).run_id for task in wanted)
    tasks = {outcome.task.id: outcome.task for run in runs for outcome in await store.outcomes(run)}
    return {task: await store.episode(tasks[task]) for task in wanted}
