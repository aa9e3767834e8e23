"""The memory store's gRPC APIs, one to a module."""

from preping.errors import InvalidRequestError

_DEFAULT_PAGE, _MAX_PAGE = 100, 1000


def page_size(asked: int) -> int:
    if not 0 <= asked <= _MAX_PAGE:
        raise InvalidRequestError(f"page_size must be between 0 and {_MAX_PAGE}.")
    return asked or _DEFAULT_PAGE
