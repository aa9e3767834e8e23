"""The style sheet, the script and the icon."""

from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

ROUTES = [Mount("/static", StaticFiles(packages=[(__package__, "static")]))]
