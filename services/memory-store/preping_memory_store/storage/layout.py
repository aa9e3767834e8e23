"""Where everything is stored. A change here is a change of format, and needs a migration."""

from preping import keys, v1
from preping.errors import ConfigError, DamagedStoreError
from preping_memory_store.storage import Storage
from preping_memory_store.storage.watchers import Cell

FORMAT_VERSION = 2
FORMAT: Cell = ("meta", "format")
RESTORING: Cell = ("meta", "restoring")  # until a restore has ended: the digest of its backup

RUNS = "runs"  # run id: a Run with only its id, name and start, for listing
ACTIVE = "active"  # the same, while it is running
LATEST = "latest"  # name: the same, for its latest run
TOTALS = "totals"  # name: Totals over all its runs
HEADS = "playbooks"  # name: PlaybookHead
BUILDS = "builds"  # name: as LATEST, for its latest run that practised
VERIFICATIONS = "verifications"  # as RUNS, for those that only verify
EXPIRED = "expired"  # run id: a mark that its records have expired
REGISTRATIONS = "registrations"  # name: Registration
APPOINTMENTS = "appointments"  # name: Appointment
EVENTS = "events"  # hash of an event's source and id: when it was seen
POSITIONS = "positions"  # registry URL: Position
DAYS = "days"  # UTC date: Day
FEEDBACK = "feedback"  # name: Feedback
SUBMISSIONS = "submissions"  # hash of a submission's id: when it was seen
DEMAND = "demand"  # name: Demand
USE = "use"  # name: Use
LEADS = "leads"  # name: Backlog
REJECTED = "rejected"  # name: a Playbook with only the bullets that reviewers have banned
VERIFIED = "verified"  # name: LastVerification
CREDENTIALS = "credentials"  # hash of a secret: Credential
TOKENS = "tokens"  # a named token's name: the same
ENVIRONMENT_LEASES = "environment-leases"  # name: Lease
LAST_EVENTS = "last-events"  # name, or nothing for tokens and sign-ins: the latest Event of its audit log

# The kinds of bucket that point to others, before those that they point to.
POINTERS_FIRST = (
    (LAST_EVENTS, EVENTS, POSITIONS, SUBMISSIONS),
    (APPOINTMENTS, DAYS, FEEDBACK, ACTIVE, LATEST, BUILDS),
    (RUNS, VERIFICATIONS),
    ("run",),
    (HEADS,),
)


def run(run_id: str) -> Cell:
    return f"run/{run_id}", "run"


def iteration(run_id: str, number: int) -> Cell:
    return f"run/{run_id}", f"iteration/{number}"


def spending(run_id: str, iteration: int) -> Cell:
    return f"run/{run_id}", f"spending/{max(1, iteration)}"


def draft(run_id: str) -> Cell:
    return f"run/{run_id}", "draft"


def reservations(run_id: str) -> Cell:
    return f"run/{run_id}", "reservations"


def submitted(run_id: str) -> Cell:
    return f"run/{run_id}", "submitted"


def offered(run_id: str) -> Cell:
    return f"run/{run_id}", "offered"


def waiting(name: str, episode_id: str) -> Cell:
    return f"waiting/{name}", episode_id


def records(run_id: str) -> str:
    return f"records/{run_id}"


def record(key: v1.Key) -> Cell:
    return records(key.run_id), _place(key)


def leases(run_id: str) -> str:
    return f"leases/{run_id}"


def lease(key: v1.Key, name: str) -> Cell:
    return (ENVIRONMENT_LEASES, name) if key == keys.environment(key.run_id) else (leases(key.run_id), _place(key))


def charges(run_id: str) -> str:
    return f"charges/{run_id}"


def versions(name: str) -> str:
    return f"playbook/{name}"


def version(name: str, number: int) -> Cell:
    return versions(name), str(number)


def summary(name: str, number: int) -> Cell:
    return f"summaries/{name}", str(number)


def event(name: str, number: int) -> Cell:
    return f"log/{name}", str(number)


async def check_format(storage: Storage) -> None:
    """It writes only to a new or an older store, so that a full one opens."""
    while (found := await storage.read(FORMAT)) != (own := b"%d" % FORMAT_VERSION):
        if found is not None and not found.isdigit():
            raise DamagedStoreError(
                "The store is damaged: it has no format. Run `preping restore BACKUP` on an empty one."
            )
        require_known(int(found or 0))
        # Format 2 only adds, so nothing is converted. The mark keeps out a release that would serve checks to agents.
        await storage.commit({FORMAT: found}, {FORMAT: own})


def require_known(found: int) -> None:
    if found > FORMAT_VERSION:
        raise ConfigError(
            f"This data has format {found}, and this release reads up to {FORMAT_VERSION}. Upgrade Preping."
        )


def _place(key: v1.Key) -> str:
    if key.study:
        return f"study/{key.study}" + (f"/{key.step}" if key.stage else "")
    return f"{key.iteration}/{key.task}/{keys.stage_name(key.stage)}"
