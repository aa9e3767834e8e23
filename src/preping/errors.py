"""Failures that are told to the user in one line, with no traceback. They keep their type across gRPC."""


class PrepingError(Exception):
    """A failure whose message names its cause and, where there is one, the fix."""

    status = "UNKNOWN"


class ConfigError(PrepingError):
    """The settings are wrong, so trying again cannot help."""

    status = "FAILED_PRECONDITION"


class InvalidRequestError(PrepingError):
    status = "INVALID_ARGUMENT"


class NotFoundError(PrepingError):
    status = "NOT_FOUND"


class RefusedError(PrepingError):
    """A rule, or the state of a run, forbids the request."""

    status = "FAILED_PRECONDITION"


class AuthenticationError(PrepingError):
    status = "UNAUTHENTICATED"


class AccessError(PrepingError):
    status = "PERMISSION_DENIED"


class UnavailableError(PrepingError):
    """One of Preping's own parts cannot be reached. The work is still due."""

    status = "UNAVAILABLE"


class StorageFullError(UnavailableError, PrepingError):  # Only direct subclasses keep their type across gRPC.
    """The storage has no room. Nothing of the write was made, and it can be repeated."""


class DamagedStoreError(PrepingError):
    status = "DATA_LOSS"


class TaskError(PrepingError):
    """A tool server or a model broke during one task. Other tasks may still succeed."""

    status = "UNAVAILABLE"


class BudgetSpentError(PrepingError):
    status = "RESOURCE_EXHAUSTED"


class LeaseLostError(PrepingError):
    """The work has passed to another holder, or its run has stopped."""

    status = "ABORTED"
    RUN_STOPPED = "The run has stopped."


def innermost(error: BaseException) -> BaseException:
    """The failure inside the groups that task groups wrap around it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
