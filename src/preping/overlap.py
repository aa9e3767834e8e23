"""What the user is told when two builds of one environment run at once."""

from collections.abc import Iterable

from preping import v1


def overlap_notice(run: v1.Run, active: Iterable[v1.Run]) -> str:
    """Empty if no other build is at work. A verification builds nothing."""
    others = [each.id for each in active if each.id != run.id and each.cause != "verify" and not each.stalled]
    if not others or run.cause == "verify":
        return ""
    return (
        f"Another build of {run.name} is already running: {', '.join(others)}. Each is paid for, and their "
        f"changes are merged as they finish. `preping cancel {run.id}` stops this one."
    )
