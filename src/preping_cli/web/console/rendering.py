"""Turns a template into a response."""

from http import HTTPStatus

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

TEMPLATES = Environment(
    loader=ChoiceLoader([PackageLoader(__package__), PackageLoader("preping_cli.web", ".")]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)


def render(request: Request, template: str, status_code: int = 200, **values: object) -> Response:
    """`template` is in templates/, or a path from `preping_cli.web`."""
    person = {"identity": getattr(request.state, "identity", None), "csrf": getattr(request.state, "csrf", "")}
    return HTMLResponse(TEMPLATES.get_template(template).render({"request": request} | person | values), status_code)


def error_page(request: Request, status: int, cause: str) -> Response:
    return render(request, "error.html", status, title=HTTPStatus(status).phrase, cause=cause)
