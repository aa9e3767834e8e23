"""The web console. Its pages make the calls that the command line makes, as the person who is signed in."""

from starlette.routing import BaseRoute

from preping_cli.web.console import assets, builds, connect, fleet, log, review, rules, runs, tokens, versions
from preping_cli.web.console.rendering import error_page, render

ROUTES: list[BaseRoute] = [
    route
    for module in (assets, fleet, rules, versions, review, log, connect, builds, runs, tokens)
    for route in module.ROUTES
]

__all__ = ["ROUTES", "error_page", "render"]
