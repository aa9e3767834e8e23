"""The web console. Its pages make the calls that the command line makes, as the person who is signed in."""

from starlette.routing import BaseRoute

from preping_cli.web.console import assets
from preping_cli.web.console.rendering import error_page, render

ROUTES: list[BaseRoute] = [*assets.ROUTES]

__all__ = ["ROUTES", "error_page", "render"]
