"""What a run came to."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from preping import spending, v1
from preping.diagnostics import Diagnostics
from preping.plain import to_plain
from preping.playbook.render import render
from preping.playbook.size import within
from preping.text import count_tokens, shorten
from preping_cli.output import dollars, percent, say, say_table, tell


def run_as_json(run: v1.Run) -> dict[str, Any]:
    return {**to_plain(run), "diagnostics": asdict(Diagnostics.of(run))}


def tell_tools(toolset: v1.Toolset) -> None:
    tell(f"Practising with {len(toolset.tools)} of {len(toolset.tools) + len(toolset.withheld)} tools.")
    for reason in dict.fromkeys(tool.reason for tool in toolset.withheld):
        names = ", ".join(tool.name for tool in toolset.withheld if tool.reason == reason)
        tell(f"Left out: {shorten(names, 400)} ({reason}).", "yellow")


def warn_if_over_budget(base: v1.Playbook, max_tokens: int) -> None:
    if (lost := len(base.bullets) - len(within(base, max_tokens).bullets)) > 0:
        tell(
            f"{lost:,} of the {len(base.bullets):,} bullets in version {base.version} do not fit playbook.max_tokens "
            f"({max_tokens:,}), and the new version will leave them out. To keep them, press Ctrl-C and build with "
            f"--set playbook.max_tokens={count_tokens(render(base)) + max_tokens}.",
            "yellow",
        )


def describe_reset(reset: v1.Reset.ValueType) -> str:
    return {
        v1.RESET_UNSPECIFIED: "No write is repeated until one has been seen to be gone in a new episode.",
        v1.RESET_DECLARED: "The configuration says that episodes do not share data. A build checks that.",
        v1.RESET_OBSERVED: "A write was gone in the next episode.",
        v1.RESET_LEAKS: "This environment does not reset: a write outlived its episode, so none is repeated.",
    }[reset]


def say_summary(run: v1.Run) -> None:
    figures, totals = Diagnostics.of(run), run.totals
    fates = ", ".join(f"{count} {fate}" for fate, count in sorted(totals.fates.items()) if count) or "none"
    unused = [tool for tool in run.tools if tool not in totals.calls]
    minutes, seconds = divmod(run.update_time.seconds - run.create_time.seconds, 60)
    headline = f"{run.name} version {run.version}: {run.bullets} bullets in {minutes} min {seconds} s."
    say(f"\n{headline} {run.reason}".rstrip())
    rows = [
        ("tasks", fates + (f"; {totals.duplicates} repeats dropped" if totals.duplicates else "")),
        ("admission rate", percent(figures.admission_rate)),
        ("infeasible rate", percent(figures.infeasible_rate)),
        ("unique tools", f"{figures.unique_tools} of {len(run.tools)}"),
        ("unused tools", shorten(", ".join(unused), 200) or "none"),
        ("tool entropy", f"{figures.tool_entropy_bits:.2f} bits"),
        ("steps per trajectory", f"{figures.steps_per_trajectory or 0:.1f}"),
        ("cost", dollars(figures.cost) + (" (set model.price)" if figures.cost is None else "")),
    ]
    if (trial := run.trial).iteration:
        scores = (
            f"{trial.draft_passed} of {trial.compared} passed, against {trial.live_passed} for version {trial.against}"
        )
        rows.append(("trial", f"{scores}; its share of the cost is {dollars(spending.cost(trial.usage))}"))
    rows += _study_rows(run)
    if run.reset in (v1.RESET_OBSERVED, v1.RESET_LEAKS):
        rows.append(("resets", describe_reset(run.reset)))
    if run.crowded_out:
        kept_in = f"version {run.base_version} still has them"
        rows.append(("left out", f"{run.crowded_out:,} earlier bullets did not fit playbook.max_tokens; {kept_in}"))
    say_table(("", ""), rows)
    if run.withdrawn:
        say(f"\nWithdrawn ({len(run.withdrawn)}):" + "".join(f"\n- {shorten(each, 160)}" for each in run.withdrawn))
    say("")
    say_usage(totals.usage)
    if totals.rules.get("untested"):
        say(f"\nUntested rules are not served. `preping show {run.name} --ids` lists them.")
    if not (figures.admitted or run.bullets):
        say("\nNo task was admitted. Try a stronger model, or describe the data in environment.notes.")
    if run.hold:
        say(f"\nSee what changed:    preping review {run.name}")
        say(f"See the evidence:    preping report {run.id}")
        say(f"Serve it anyway:     preping promote {run.name} {run.version}")
        return
    say(f"\nRead it:             preping show {run.name}")
    say(f"See the evidence:    preping report {run.name}")
    say(f"Give it to an agent: preping export {run.name} --out PLAYBOOK.md")
    say("Practise more:       run the same build again; it goes on from this version")


def say_usage(usage: Sequence[v1.Usage]) -> None:
    def row(line: v1.Usage) -> tuple[object, ...]:
        sent, written = (f"{'~' * line.estimated}{count}" for count in (line.input_tokens, line.output_tokens))
        return line.role, line.model, line.requests, sent, line.cached_tokens, written, dollars(spending.cost([line]))

    say_table(("role", "model", "requests", "input tokens", "cached", "output tokens", "cost"), map(row, usage))
    if any(line.estimated for line in usage):
        say("~ marks an estimate from the length of the text.")


def _study_rows(run: v1.Run) -> list[tuple[str, str]]:
    rows = []
    if run.studies:
        rules = ", ".join(f"{count} {ending.replace('_', ' ')}" for ending, count in sorted(run.totals.rules.items()))
        rows += [("experiments", str(run.totals.experiments)), ("candidate rules", rules or "none")]
    if levelled := sum(study.levelled_off for study in run.studies):
        rows.append(("studies stopped early", f"{levelled}, after a round that found nothing new"))
    if run.leads:
        rows.append(("leads looked into", str(len(run.leads))))
    if run.unexplored:
        rows.append(("not experimented on", f"{shorten(', '.join(run.unexplored), 200)} ({run.unexplored_reason})"))
    rows += [(f"study {study.number}", f"broke: {study.error}") for study in run.studies if study.error]
    return rows + [("left behind", thing) for thing in run.left_behind]
