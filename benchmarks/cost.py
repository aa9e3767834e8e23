"""What builds cost in tokens, side by side. The first is the baseline.

    python -m benchmarks.cost FILE[:USEFUL] ...

Each file is the output of `preping build --json`. USEFUL is how many of its rules were judged true and new to the docs.
"""

import json
import sys
from pathlib import Path

from preping_cli.output import say_table


def figures(argument: str) -> dict[str, float]:
    file, _, useful = argument.partition(":")
    totals = json.loads(Path(file).read_text())["totals"]
    (solver,) = (line for line in totals["usage"] if line["role"] == "solver")
    tokens = sum(int(line["input_tokens"]) + int(line["output_tokens"]) for line in totals["usage"])
    return {
        "tasks": sum(map(int, totals["fates"].values())),
        "solved": int(totals["fates"].get("solved", 0)),
        "solver's requests": int(solver["requests"]),
        "solver's input": int(solver["input_tokens"]),
        "solver's input for each request": int(solver["input_tokens"]) / int(solver["requests"]),
        "all tokens": tokens,
    } | ({"tokens for each useful rule": tokens / int(useful)} if useful else {})


def main(arguments: list[str]) -> None:
    baseline, *others = map(figures, arguments)
    rows = [
        (name, f"{base:,.0f}", *(f"{own[name]:,.0f} ({own[name] / base:.2f} times)" for own in others))
        for name, base in baseline.items()
        if base and all(name in own for own in others)
    ]
    say_table(("", *arguments), rows)


if __name__ == "__main__":
    main(sys.argv[1:])
