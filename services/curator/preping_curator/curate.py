"""Step 5 of the method, second half: turn a batch of lessons into small changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from preping import v1
from preping.config.run import PlaybookSettings
from preping.experiments.scope import Scope
from preping.models.prompting import DOCS_SHARE, PLAYBOOK_SHARE
from preping.models.session import Models
from preping.playbook import operations
from preping.playbook.samples import as_recipe
from preping.playbook.size import is_locked, within
from preping.tools import documented, in_detail
from preping_curator.changes import Change, Curation, as_operation, ask, docs_of
from preping_curator.reflect import PROMPTS


@dataclass(frozen=True)
class Batch:
    playbook: v1.Playbook
    # By task id.
    lessons: Mapping[str, v1.Lesson]
    survey: v1.Survey
    settings: PlaybookSettings
    # Set where rules are tested. `waiting` are those of earlier batches, which are not in the playbook yet.
    scope: Scope | None = None
    waiting: Sequence[str] = ()

    @property
    def settled(self) -> list[v1.Operation]:
        """The changes that need no curator."""
        return [operation for lesson in self.lessons.values() for operation in lesson.operations]


def batch_size(models: Models) -> int:
    """As many lessons as the context holds with every key insight whole."""
    return max(1, min(25, models["curator"].context // 4000))


async def curate(models: Models, batch: Batch) -> Curation:
    playbook, _ = operations.apply(batch.playbook, batch.settled, batch.settings)
    curation = accept(await _ask(models, playbook, batch, []), playbook, batch)
    if batch.settings.merge and (conflicts := _conflicts(curation, playbook)):
        curation = accept(await _ask(models, playbook, batch, conflicts), playbook, batch)
    return curation


def accept(changes: Sequence[Change], playbook: v1.Playbook, batch: Batch) -> Curation:
    drafted = [_operation(change, batch) for change in changes]
    valid = [each for each in drafted if each and operations.is_valid(each, playbook, batch.settings)]
    return Curation(batch.settled + valid, dropped=len(changes) - len(valid))


async def _ask(
    models: Models, playbook: v1.Playbook, batch: Batch, conflicts: list[tuple[str, str]]
) -> Sequence[Change]:
    context, toolset = models["curator"].context, batch.survey.toolset
    shown = within(playbook, int(context * PLAYBOOK_SHARE)).bullets
    used = [tool for lesson in batch.lessons.values() for tool in lesson.tools]
    prompt = PROMPTS.chat(
        "curator",
        bullets=shown,
        left_out=len(playbook.bullets) - len(shown),
        lessons=batch.lessons,
        detailed=in_detail(used, toolset.tools),
        tools=documented(used, toolset.tools, int(context * DOCS_SHARE)) if batch.scope else docs_of(used, toolset),
        survey=batch.survey,
        scope=batch.scope,
        waiting=batch.waiting,
        add_only=batch.settings.add_only,
        locked=[bullet.id for bullet in shown if is_locked(bullet)],
        banned=playbook.banned,
        tentative=[bullet for bullet in playbook.pending if bullet.doubt == operations.TENTATIVE],
        conflicts=conflicts,
    )
    return await ask(models.about(*batch.lessons), prompt, batch.scope, add_only=batch.settings.add_only)


def _operation(change: Change, batch: Batch) -> v1.Operation | None:
    copied_from = [task for task, lesson in batch.lessons.items() if lesson.reflection.key_insight == change.content]
    change.sources = change.sources or (copied_from if change.content else [])
    operation = as_operation(change, batch.lessons, batch.survey.toolset)
    if operation and (bullet := operation.bullet).section == v1.SECTION_CODE_SNIPPETS:
        replays = (batch.lessons[task].replay for task in bullet.sources)
        if steps := next(
            (each for each in replays if each and all(step.tool in bullet.content for step in each)), None
        ):
            bullet.recipe.CopyFrom(as_recipe(steps))
    return operation


def _conflicts(curation: Curation, playbook: v1.Playbook) -> list[tuple[str, str]]:
    """Each addition that seems to say the opposite of a bullet that would stay, with that bullet."""
    rewritten = {each.bullet.id for each in curation.operations if each.kind in operations.REWRITES}
    standing, found = [bullet for bullet in playbook.bullets if bullet.id not in rewritten], []
    for added in (each.bullet for each in curation.operations if each.kind == v1.OPERATION_KIND_ADD):
        if opposite := operations.opposite_of(added, standing):
            found.append((added.content, opposite.content))
        standing.append(added)
    return found
