"""Accepts a form only from the console's own pages."""

import hmac

from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request

from preping.errors import AccessError
from preping_cli.web.site import site_of

# A review has a decision and a reason for each change.
_MAX_FIELDS = 25_000


def csrf_for(secret: str) -> str:
    """A page may show it, since it does not give the secret away."""
    return hmac.new(secret.encode(), b"csrf", "sha256").hexdigest()


async def checked_form(request: Request, secret: str, max_bytes: int) -> FormData:
    """The request keeps the form, so `request.form()` gives it again."""
    _check_origin(request)
    if "transfer-encoding" in request.headers:
        raise HTTPException(411, "A form needs a Content-Length.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise HTTPException(413, f"This form may have at most {max_bytes:,} bytes.")
    form = await request.form(max_files=0, max_fields=_MAX_FIELDS)
    if not (secret and hmac.compare_digest(str(form.get("csrf", "")).encode(), csrf_for(secret).encode())):
        raise AccessError("The form is out of date, or came from another site. Reload the page and try again.")
    return form


def _check_origin(request: Request) -> None:
    """Browsers always name the origin of a form. Other clients need not."""
    origin, host = request.headers.get("origin"), request.headers.get("host", "")
    if origin is not None and origin not in (f"{request.scope['scheme']}://{host}", site_of(request).url or None):
        raise AccessError(
            f"The form came from another site, {origin[:80]!r}. If that is this console, set PREPING_CONSOLE_URL to it."
        )
