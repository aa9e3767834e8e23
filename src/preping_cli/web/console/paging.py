"""One page of a long list."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Generic, TypeVar

from starlette.requests import Request

from preping_cli.web.console.inputs import number

T = TypeVar("T")

SIZE = 50


@dataclass(frozen=True)
class Page(Generic[T]):
    rows: Sequence[T]
    number: int
    last: int
    total: int


def page_of(request: Request, rows: Sequence[T]) -> Page[T]:
    """A list may have shrunk since a link was shared, so a page past its end is the last."""
    last = max(1, ceil(len(rows) / SIZE))
    own = min(max(1, number(request.query_params, "page")), last)
    return Page(rows[(own - 1) * SIZE : own * SIZE], own, last, len(rows))
