"""How a run begins: its draft, its gate, and whether its result may go live by itself."""

import hashlib
import secrets
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from preping import credentials, episodes, v1
from preping.config.file import Config
from preping.config.run import RunSettings
from preping.errors import NotFoundError, UnavailableError
from preping.playbook.operations import ids_in, new_id, twin_of
from preping.playbook.size import is_locked
from preping.runtime.access import CALLER, Right, require
from preping.runtime.bus import Bus, Message, Topic
from preping_memory_store import audit
from preping_memory_store.playbooks import review, versions
from preping_memory_store.runs import trial
from preping_memory_store.runs.ledger import Ledger, index_entry
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Transaction
from preping_memory_store.use import backlog

_STRICT = 5


@dataclass(frozen=True)
class Plan:
    config: Config
    settings: RunSettings
    cause: str
    fresh: bool = False
    base_version: int = 0
    submitted: Sequence[v1.Episode] = ()
    # The ids of rules that have stopped holding. The run withdraws them, and experiments on their tools alone.
    failing: Collection[str] = ()


def run_id_for(name: str, request_id: str = "") -> str:
    return hashlib.sha256(f"{name} {request_id or secrets.token_hex()}".encode()).hexdigest()[:10]


def cleaned(episode: v1.Episode) -> v1.Episode:
    episodes.check(episode)
    return episodes.masked(episode, credentials.hide)


async def start(transaction: Transaction, run_id: str, plan: Plan) -> v1.Run:
    from preping.models.prices import require_prices  # The price table is slow to load, and most commands skip it.

    name, settings = plan.config.name, plan.settings
    require_prices(plan.config.model, settings.practice)
    head = await versions.read_head(transaction, name)
    draft = await _first_draft(transaction, plan, head.live)
    run = v1.Run(
        id=run_id,
        name=name,
        cause=plan.cause,
        settings=settings.to_struct(),
        gate=settings.gate.policy(),
        base_version=draft.version,
        live_at_start=head.live,
        bullets=len(draft.bullets),
        submitted=bool(plan.submitted),
        changed=plan.fresh or draft.version != head.live,
        hold=_reason_to_hold(plan) or (draft.hold if draft.version in (*head.held, *head.rejected) else ""),
    )
    for bullet in [bullet for bullet in draft.bullets if bullet.id in plan.failing]:
        run.withdrawn.append(bullet.content)
        run.focus.extend(tool for tool in bullet.tools if tool not in run.focus)
        draft.bullets.remove(bullet)
    # The trial decides whether a draft is held. Where every one is, it tells the reviewer how the draft did.
    for_review = plan.config.review == "always" and settings.gate.enabled and not plan.submitted
    if settings.playbook.trial and head.bullets and not plan.failing and (for_review or not run.hold):
        run.trial.against, run.trial.size = head.live, trial.size_for(settings.practice)
    await _open(transaction, run)
    transaction.put(layout.draft(run_id), draft)
    transaction.put((layout.RUNS, run_id), index_entry(run))
    transaction.put((layout.LATEST, name), index_entry(run))
    if run.submitted:
        transaction.put(layout.submitted(run_id), v1.Submitted(episodes=plan.submitted))
    else:
        transaction.put((layout.BUILDS, name), index_entry(run))
        await _offer_leads(transaction, run_id, plan)
    return run


async def start_verification(transaction: Transaction, run_id: str, config: Config, version: int) -> v1.Run:
    """It changes nothing, so it is not listed among the builds."""
    version = version or (await versions.read_head(transaction, config.name)).live
    if not version:
        raise NotFoundError(f"No playbook named {config.name!r} is live.")
    await versions.read(transaction, config.name, version)
    settings = config.run_settings().to_struct()
    run = v1.Run(id=run_id, name=config.name, cause="verify", base_version=version, settings=settings)
    await _open(transaction, run)
    transaction.put((layout.VERIFICATIONS, run_id), index_entry(run))
    return run


async def _open(transaction: Transaction, run: v1.Run) -> None:
    run.create_time.GetCurrentTime()
    ledger = Ledger(transaction, run, [])
    await ledger.set_state(v1.RUN_STATE_RUNNING)
    ledger.save()
    await audit.record(transaction, run.name, "start_run", run.cause, version=run.base_version, run_id=run.id)


async def _offer_leads(transaction: Transaction, run_id: str, plan: Plan) -> None:
    """A repair takes none, since their hold would keep a broken rule live."""
    if plan.failing or not plan.settings.practice.experiments:
        return
    if leads := await backlog.recurring(transaction, plan.config):
        hold = "" if plan.config.review == "never" else "its experiments followed leads from real use"
        transaction.put(layout.offered(run_id), v1.Offered(leads=leads, hold=hold))


async def notify(bus: Bus, run_id: str) -> None:
    with suppress(UnavailableError):  # The sweep will find it.
        await bus.publish(Topic.TRIGGERS, Message(v1.Key(run_id=run_id).SerializeToString()))


async def _first_draft(transaction: Transaction, plan: Plan, live: int) -> v1.Playbook:
    draft = await versions.read_or_blank(transaction, plan.config.name, plan.base_version or live)
    if plan.fresh:
        # What a person decided is not practice, and so is not undone.
        own, pending = (filter(is_locked, bullets) for bullets in (draft.bullets, draft.pending))
        draft = v1.Playbook(
            name=draft.name,
            bullets=own,
            pending=pending,
            banned=draft.banned,
            retracted=draft.retracted,
            tools=draft.tools,
            withdrawn=[each for each in draft.withdrawn if is_locked(each.bullet)],
        )
    known = {bullet.content for bullet in draft.banned}
    draft.banned.extend(each for each in await review.banned(transaction, draft.name) if each.content not in known)
    for lender in plan.settings.playbook.borrow_from:
        if lender not in plan.config.playbook.borrow_from:
            require(CALLER.get(), Right.READ, lender)
        if not (version := (await versions.read_head(transaction, lender)).live):
            raise NotFoundError(f"playbook.borrow_from names {lender[:80]!r}, which has no live playbook.")
        for bullet in (await versions.read(transaction, lender, version)).bullets:
            if not bullet.tools and not twin_of(bullet, [*draft.bullets, *draft.banned]):
                copy = v1.Bullet(section=bullet.section, content=bullet.content, origin=v1.ORIGIN_BORROWED)
                copy.id = new_id(ids_in(draft), copy)
                draft.bullets.append(copy)
    draft.by_tool |= bool(plan.settings.practice.experiments)
    draft.experiment |= not plan.settings.gate.enabled
    return draft


def _reason_to_hold(plan: Plan) -> str:
    gate, review = plan.settings.gate, plan.config.review
    if not gate.enabled:
        return "it is an experiment, learned with no gate"
    if review != "auto":
        return "every version is reviewed first" if review == "always" else ""
    if gate.min_feasibility < _STRICT or gate.check_quotes < plan.config.gate.check_quotes:
        return "it was learned under a weaker gate"
    return "it was learned from submitted episodes" if plan.submitted else ""
