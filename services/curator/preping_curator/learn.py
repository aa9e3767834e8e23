"""From one admitted episode to its lesson: first what replay can establish, then what the reflector makes of it."""

import structlog

from preping import v1
from preping.config.run import PlaybookSettings
from preping.errors import RefusedError, TaskError
from preping.models.session import Models
from preping.playbook.operations import MAX_BULLET_CHARACTERS
from preping_curator import recipes
from preping_curator.findings import findings
from preping_curator.measuring import Replay
from preping_curator.reflect import reflect

log = structlog.get_logger()


async def learn(
    models: Models,
    replay: Replay,
    episode: v1.Episode,
    playbook: v1.Playbook,
    toolset: v1.Toolset,
    settings: PlaybookSettings,
) -> v1.Lesson:
    worked = not all(step.failed for step in episode.trajectory.steps)
    established = await _establish(replay, episode, toolset) if settings.recipes and worked else []
    lesson = await reflect(models.about(episode.task.id), episode, playbook, toolset.tools, established)
    lesson.operations.extend(v1.Operation(kind=v1.OPERATION_KIND_ADD, bullet=bullet) for bullet in established)
    for operation in lesson.operations:
        operation.bullet.sources.append(episode.task.id)
    return lesson


async def _establish(replay: Replay, episode: v1.Episode, toolset: v1.Toolset) -> list[v1.Bullet]:
    writers = {tool.name for tool in toolset.tools if not tool.read_only}
    try:
        if (reduction := await recipes.reduce(replay, episode, writers)) is None:
            return []
        bullets = [
            *await findings(replay, reduction, episode.task, toolset.tools),
            recipes.as_bullet(reduction, episode.task),
        ]
    except (RefusedError, TaskError) as error:
        log.info("no recipe", cause=str(error))
        return []
    return [bullet for bullet in bullets if len(bullet.content) <= MAX_BULLET_CHARACTERS]
