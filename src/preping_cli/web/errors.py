"""The status and the cause that a failure is answered with."""

import structlog
from starlette.requests import Request

from preping.errors import PrepingError

log = structlog.get_logger()

_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ABORTED": 409,
    "FAILED_PRECONDITION": 409,
    "RESOURCE_EXHAUSTED": 429,
    "UNAVAILABLE": 503,
}


def explained(request: Request, error: Exception) -> tuple[int, str]:
    """An unexpected one is logged, and not shown."""
    if isinstance(error, PrepingError):
        return _STATUSES.get(error.status, 500), str(error)
    log.error("request failed", path=request.scope["path"][:200], exc_info=error)
    return 500, "An internal error; the service's log has the cause."
