"""Which form of a resource a request wants, and whether its sender has that already."""

import hashlib
import re
from collections.abc import Sequence

from starlette.requests import Request
from starlette.responses import Response

# A shared cache must not answer in place of the token's check, and any version can be replaced or restored.
_CACHING = {"Cache-Control": "private, no-cache", "Vary": "Accept, Authorization"}
_QUALITY = re.compile(r";\s*q=([01](?:\.\d*)?)")


def preferred(request: Request, offered: Sequence[str]) -> str:
    """By quality, then by how exactly `Accept` names it. The first is the default."""
    qualities = {
        item.partition(";")[0].strip(): float(given[1]) if (given := _QUALITY.search(item)) else 1
        for item in ",".join(request.headers.getlist("accept")).lower().split(",")
    }

    def rank(media_type: str) -> tuple[float, int]:
        ranges = (media_type, f"{media_type.partition('/')[0]}/*", "*/*")
        return next(((qualities[each], -place) for place, each in enumerate(ranges) if each in qualities), (0, 0))

    return max((each for each in offered if rank(each)[0]), key=rank, default=offered[0])


def conditional(request: Request, response: Response, variant: bytes = b"") -> Response:
    """The response with an ETag, or 304. `variant` is whatever else than the body should change the tag."""
    # From the body and not the version's number, which a store that was emptied gives out again.
    etag = f'"{hashlib.sha256(variant + response.body).hexdigest()[:32]}"'
    held = ",".join(request.headers.getlist("if-none-match")).split(",")
    if {etag, "*"} & {each.strip().removeprefix("W/") for each in held}:
        response = Response(status_code=304)
    response.headers.update(_CACHING | {"ETag": etag})
    return response
