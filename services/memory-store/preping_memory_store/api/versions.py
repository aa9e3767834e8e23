"""VersionService: what a playbook's owner does to it."""

from datetime import UTC

from preping import v1
from preping.config.file import NAME, NAME_RULE
from preping.errors import InvalidRequestError, NotFoundError, RefusedError
from preping.playbook.editing import edit
from preping.runtime.address import MAX_MESSAGE_BYTES
from preping.text import shorten
from preping.tools import check_steps
from preping_memory_store import audit
from preping_memory_store.playbooks import review, versions
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Database, Transaction

MAX_CHANGES = 10_000
# A playbook is served as text and as structure in one message, which takes twice this.
MAX_BYTES = MAX_MESSAGE_BYTES // 2

_ADDS = (v1.EDIT_KIND_ADD, v1.EDIT_KIND_IMPORT)
# How far back the log is searched for what another reviewer did.
_RECENT_EVENTS = 50

Expecting = v1.PromoteRequest | v1.RollbackRequest | v1.EditRequest | v1.ReviewRequest


class Versions(v1.VersionServiceServicer):
    def __init__(self, database: Database) -> None:
        self._database = database

    async def ListVersions(self, request: v1.ListVersionsRequest, context: object) -> v1.ListVersionsResponse:
        head = await _head(self._database.reader(), request.name)
        numbers = range(head.latest, 0, -1)
        stored = await self._database.many([layout.summary(head.name, number) for number in numbers], v1.VersionSummary)
        known = {summary.version: summary for summary in stored}
        # Format 1 kept no summaries.
        for number in (number for number in numbers if number not in known):
            known[number] = versions.summary_of(await versions.read(self._database.reader(), head.name, number))
        return v1.ListVersionsResponse(head=head, versions=[known[number] for number in numbers])

    async def GetVersion(self, request: v1.GetVersionRequest, context: object) -> v1.GetVersionResponse:
        head = await _head(reader := self._database.reader(), request.name)
        versions.require_readable(head, number := request.version or head.live or head.latest)
        return v1.GetVersionResponse(playbook=await versions.read(reader, head.name, number))

    async def Promote(self, request: v1.PromoteRequest, context: object) -> v1.PromoteResponse:
        async def promote(transaction: Transaction) -> v1.PlaybookHead:
            head = await self._as_expected(await _head(transaction, request.name), request)
            chosen = await versions.read(transaction, head.name, request.version or head.latest)
            if chosen.version in head.rejected:
                raise await self._overtaken(
                    head, f"Version {chosen.version} of {head.name} was rejected.", chosen.version
                )
            if chosen.version in head.held:
                await review.promote(transaction, head, chosen)
            elif chosen.version != head.live:
                await versions.make_live(transaction, head.name, chosen.version)
                await audit.record(transaction, head.name, "promote", version=chosen.version)
            return await versions.read_head(transaction, head.name)

        return v1.PromoteResponse(head=await self._database.change(request.name, promote))

    async def Rollback(self, request: v1.RollbackRequest, context: object) -> v1.RollbackResponse:
        async def roll_back(transaction: Transaction) -> v1.PlaybookHead:
            before = await self._as_expected(await _head(transaction, request.name), request)
            await versions.roll_back(transaction, request.name)
            head = await versions.read_head(transaction, request.name)
            await audit.record(transaction, head.name, "rollback", f"from version {before.live}", version=head.live)
            return head

        return v1.RollbackResponse(head=await self._database.change(request.name, roll_back))

    async def Edit(self, request: v1.EditRequest, context: object) -> v1.EditResponse:
        if not NAME.fullmatch(request.name):
            raise InvalidRequestError(f"For a playbook's name, {NAME_RULE}.")
        if not 0 < len(request.changes) <= MAX_CHANGES:
            raise InvalidRequestError(f"An edit has 1 to {MAX_CHANGES:,} changes.")
        for change in request.changes:
            check_steps(change.bullet.recipe.steps)
        action = "import" if any(change.kind == v1.EDIT_KIND_IMPORT for change in request.changes) else "edit"

        async def apply(transaction: Transaction) -> v1.EditResponse:
            head = await self._as_expected(await versions.read_head(transaction, request.name), request)
            if not head.live and (head.held or head.archived):
                raise RefusedError(f"Edits apply to the live version, and {head.name} has none. Promote one first.")
            playbook = await versions.read_or_blank(transaction, head.name, head.live)
            before = playbook.SerializeToString()
            edit(playbook, request.changes)
            if (after := playbook.SerializeToString()) != before:
                if len(after) > MAX_BYTES and any(change.kind in _ADDS for change in request.changes):
                    raise RefusedError(f"That would take {head.name} past the limit of {MAX_BYTES // 2**20} MiB.")
                playbook.note, playbook.hold = shorten(request.note, 200) or "edited", ""
                number = await versions.add(transaction, playbook)
                await audit.record(transaction, head.name, action, playbook.note, version=number)
            return v1.EditResponse(playbook=playbook, previous=head.live)

        return await self._database.change(request.name, apply)

    async def GetReview(self, request: v1.GetReviewRequest, context: object) -> v1.GetReviewResponse:
        head = await _head(reader := self._database.reader(), request.name)
        held = await self._held(reader, head, request.version)
        changes = await review.changes_in(reader, head, held)
        return v1.GetReviewResponse(head=head, version=versions.summary_of(held), run_id=held.run_id, changes=changes)

    async def Review(self, request: v1.ReviewRequest, context: object) -> v1.ReviewResponse:
        async def decide(transaction: Transaction) -> v1.PlaybookHead:
            head = await self._as_expected(await _head(transaction, request.name), request)
            await review.decide(transaction, head, await self._held(transaction, head, request.version), request)
            return await versions.read_head(transaction, head.name)

        return v1.ReviewResponse(head=await self._database.change(request.name, decide))

    async def _held(self, transaction: Transaction, head: v1.PlaybookHead, number: int) -> v1.Playbook:
        if not (number or head.held):
            raise NotFoundError(f"No version of {head.name} awaits review.")
        version = await versions.read(transaction, head.name, number or head.held[-1])
        if version.version not in head.held:
            raise await self._overtaken(head, f"Version {number} of {head.name} does not await review.", number)
        return version

    async def _as_expected(self, head: v1.PlaybookHead, request: Expecting) -> v1.PlaybookHead:
        expects = isinstance(request, v1.ReviewRequest) or request.HasField("expected_live")
        if expects and request.expected_live != head.live:
            fact = f"Version {head.live} of {head.name} is live now, and not {request.expected_live}."
            raise await self._overtaken(head, fact, head.live)
        return head

    async def _overtaken(self, head: v1.PlaybookHead, fact: str, number: int) -> RefusedError:
        """With who last did something to that version."""
        events = await audit.read(self._database, head.name, _RECENT_EVENTS)
        if event := next(
            (each for each in events if each.version == number and not each.action.endswith("_run")), None
        ):
            when = f"{event.time.ToDatetime(UTC):%Y-%m-%d %H:%M} UTC"
            fact += f" The last change was '{event.action}' by {event.actor} at {when}. {shorten(event.detail, 300)}"
        return RefusedError(fact.strip())


async def _head(transaction: Transaction, name: str) -> v1.PlaybookHead:
    if not (head := await versions.read_head(transaction, name)).latest:
        raise NotFoundError(f"There is no playbook named {name[:80]!r}. `preping playbooks` lists them.")
    return head
