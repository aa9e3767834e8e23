"""The console's cookies."""

from dataclasses import dataclass
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from preping_cli.web.site import site_of


@dataclass(frozen=True)
class Cookie:
    purpose: str

    def read(self, request: Request) -> str:
        return request.cookies.get(self._name(request), "")

    def write(self, request: Request, response: Response, value: str, seconds: int | None = None) -> None:
        response.set_cookie(self._name(request), value, seconds, **_attributes(request))

    def clear(self, request: Request, response: Response) -> None:
        response.delete_cookie(self._name(request), **_attributes(request))

    def _name(self, request: Request) -> str:
        # A host's ports share their cookies. The prefix keeps a sibling domain from setting this one.
        port = request.headers.get("host", "").rpartition(":")[2]
        prefix, suffix = "__Host-" * _is_secure(request), f"_{port}" * (port.isascii() and port.isdecimal())
        return f"{prefix}preping_{self.purpose}{suffix}"


# The secret that the store issued.
SESSION = Cookie("session")
# Ties the sign-in form to the browser that asked for it.
VISITOR = Cookie("visitor")
# A sign-in that is under way at the OIDC provider. Since the browser holds it, any replica can finish it.
ATTEMPT = Cookie("attempt")


def _is_secure(request: Request) -> bool:
    return request.scope["scheme"] == "https" or site_of(request).url.startswith("https:")


def _attributes(request: Request) -> dict[str, Any]:
    return {"httponly": True, "samesite": "lax", "secure": _is_secure(request)}
