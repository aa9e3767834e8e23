"""The way to the sign-in page, and back."""

import re
from urllib.parse import quote, urlencode, urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

SIGN_IN = "/sign-in"

# Browsers read a backslash as a slash, and drop tabs and line ends.
_LOCAL_PATH = re.compile(r"/(?!/)[^\\\x00-\x1f\x7f]{0,2000}")


def local_path(path: object) -> str:
    """Anything that could lead to another site becomes the first page."""
    return path if isinstance(path, str) and _LOCAL_PATH.fullmatch(path) else "/"


def to_sign_in(wanted: str = "/", **query: str) -> Response:
    query |= {"next": wanted} if local_path(wanted) != "/" else {}
    return RedirectResponse(f"{SIGN_IN}?{urlencode(query)}".removesuffix("?"), 303)


def page_of(request: Request) -> str:
    """A form cannot be sent again by a redirect, so it stands for the page that it was on."""
    if request.method in ("GET", "HEAD"):
        return f"{quote(request.scope['path'])}?{request.scope['query_string'].decode('latin-1')}".removesuffix("?")
    try:
        return urlsplit(request.headers.get("referer", ""))._replace(scheme="", netloc="").geturl()
    except ValueError:
        return "/"
