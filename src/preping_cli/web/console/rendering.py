"""Turns a template into a response."""

from functools import partial
from http import HTTPStatus
from urllib.parse import quote, urlencode

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from preping import v1
from preping.errors import AccessError, InvalidRequestError, NotFoundError, PrepingError, RefusedError
from preping.runtime.access import Right, may
from preping.text import printable
from preping_cli import checks
from preping_cli.report import filters as shared
from preping_cli.web.console import filters
from preping_cli.web.errors import explained

# After these, a form is shown again with what was typed.
REFUSALS = (InvalidRequestError, NotFoundError, RefusedError)
# Evidence may have expired, or may belong to a version that the person cannot read yet.
OUT_OF_REACH = (NotFoundError, AccessError)

# A link names one of these, so that it cannot put its own words on a page.
_DONE = {
    "add": "The rule is added, and agents get it now.",
    "reword": "The new wording is live.",
    "pin": "The rule is pinned.",
    "unpin": "The rule is no longer pinned.",
    "approve": "The rule is approved.",
    "retire": "The rule is retired. No build adds it again.",
    "rollback": "Rolled back. Agents get the earlier version now.",
    "promote": "Promoted. Agents get this version now.",
    "reject": "The version is set aside. What agents get has not changed.",
    "revoke": "The token is revoked, and its sessions have ended.",
}

TEMPLATES = Environment(
    loader=ChoiceLoader(
        [PackageLoader(__package__), PackageLoader("preping_cli.report", "."), PackageLoader("preping_cli.web", ".")]
    ),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    # A direction mark or a hidden character could make a rule read as another.
    finalize=lambda value: printable(value) if type(value) is str else value,
)
TEMPLATES.filters |= shared.FILTERS | filters.FILTERS
TEMPLATES.globals |= {"v1": v1, "Right": Right, "EVIDENCE": checks.EVIDENCE, "ORIGINS": checks.ORIGINS}


def render(request: Request, template: str, status_code: int = 200, **values: object) -> Response:
    """`template` is in templates/, or a path from `preping_cli.web`."""
    identity = getattr(request.state, "identity", None)
    common = {
        "request": request,
        "identity": identity,
        "csrf": getattr(request.state, "csrf", ""),
        "may": partial(may, identity or v1.Identity()),
        "here": partial(_here, request),
        "done": _DONE.get(request.query_params.get("done", ""), "") if request.method != "POST" else "",
        "problem": "",
    }
    return HTMLResponse(TEMPLATES.get_template(template).render(common | values), status_code)


def render_form(request: Request, template: str, error: PrepingError | None, **values: object) -> Response:
    """A page whose form may have been refused."""
    status, problem = explained(request, error) if error else (200, "")
    return render(request, template, status, problem=problem, **values)


def error_page(request: Request, status: int, cause: str) -> Response:
    return render(request, "error.html", status, title=HTTPStatus(status).phrase, status=status, cause=cause)


def redirect(*segments: str, done: str = "") -> Response:
    path = "".join(f"/{quote(segment, safe='')}" for segment in segments)
    return RedirectResponse(f"{path}?done={done}" if done else path, 303)


def _here(request: Request, **changes: object) -> str:
    """This page's address with another query. It goes back to the first page, unless it names one."""
    query = {**request.query_params, "done": "", "page": "", **changes}
    kept = urlencode({key: value for key, value in query.items() if value})
    return f"{quote(request.scope['path'])}?{kept}".removesuffix("?")
