"""Refusals. Each message names the cause and the remedy; each class has one gRPC status code."""

from typing import ClassVar


class MoorageError(Exception):
    """The operation failed."""

    code: ClassVar[str] = "UNKNOWN"


class InvalidInput(MoorageError):
    """The request is malformed. Nothing was stored."""

    code = "INVALID_ARGUMENT"


class NotFound(MoorageError):
    """The request names a job, queue or job set that does not exist."""

    code = "NOT_FOUND"


class AlreadyExists(MoorageError):
    """The name is taken."""

    code = "ALREADY_EXISTS"


class LimitExceeded(MoorageError):
    """The request passes a stated limit. Nothing was stored."""

    code = "RESOURCE_EXHAUSTED"


class Conflict(MoorageError):
    """The request is well formed, but cannot be honoured as things stand."""

    code = "FAILED_PRECONDITION"


class Superseded(MoorageError):
    """A newer stream speaks for this executor, or it was declared lost."""

    code = "ABORTED"


class LogGap(MoorageError):
    """What a reader needs next is no longer in the log."""

    code = "OUT_OF_RANGE"


class Unauthenticated(MoorageError):
    """The token is missing or wrong."""

    code = "UNAUTHENTICATED"


class PermissionDenied(MoorageError):
    """The caller is known, but may not do this."""

    code = "PERMISSION_DENIED"


class Unavailable(MoorageError):
    """A service could not be reached in time. Repeating the request is safe."""

    code = "UNAVAILABLE"


def error_for(code: str, message: str) -> MoorageError:
    kinds = {kind.code: kind for kind in MoorageError.__subclasses__()}
    return kinds.get(code, MoorageError)(message)


def quoted(text: str) -> str:
    """Users' text for a message: escaped, and short enough for a gRPC trailer."""
    return repr(text if len(text) <= 80 else text[:77] + "...")
