"""What the templates of the report and of the console may apply to a value."""

from collections.abc import Callable
from typing import Any

from preping import spending
from preping.gate import fate_name
from preping.text import clip, shorten
from preping.tools import render_call
from preping_cli.checks import spelt_out
from preping_cli.output import dollars, local_time, percent

FILTERS: dict[str, Callable[..., Any]] = {
    "call": render_call,
    "clip": clip,
    "shorten": shorten,
    "percent": percent,
    "cost": spending.cost,
    "dollars": dollars,
    "fate": fate_name,
    "time": local_time,
    "spelt_out": spelt_out,
}
