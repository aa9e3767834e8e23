"""Planned calls in words, for `explain`, the report and the export for a server's author."""

from collections.abc import Sequence

from preping import v1
from preping.experiments.assertions import describe
from preping.text import shorten

EVIDENCE = {
    v1.EVIDENCE_KIND_UNSPECIFIED: "It has faced no check and no refuter.",
    v1.EVIDENCE_KIND_CHECKED: "Its check held, and a refuter let it stand.",
    v1.EVIDENCE_KIND_OBSERVED: "A refuter let it stand, but it has no check.",
}
ORIGINS = {
    v1.ORIGIN_LEARNED: "Learned in a build.",
    v1.ORIGIN_EDITED: "Written by a person.",
    v1.ORIGIN_IMPORTED: "Imported from a file.",
    v1.ORIGIN_BORROWED: "Borrowed from another playbook.",
}


def spelt_out(calls: Sequence[v1.PlannedCall]) -> list[str]:
    return [
        f"{place}{f' ({call.label})' * bool(call.label)}. " + "\n   ".join(_lines(call))
        for place, call in enumerate(calls, start=1)
    ]


def _lines(call: v1.PlannedCall) -> list[str]:
    """The call, what it gave, and each assertion."""
    gave = [f"{'error' if call.step.failed else 'gave'}: {shorten(call.step.result, 300)}"] * call.HasField("step")
    claims = [
        f"{'shows' if each.held else 'expected'}: {describe(each)}"
        + f" (found {shorten(each.found, 120)})" * bool(each.found)
        for each in call.expect
    ]
    return [f"{call.tool} {call.arguments_json or '{}'}{' (repeated until it holds)' * call.repeat}", *gave, *claims]
