"""How a call can go wrong, other than by raising."""

from moorage_core.errors import MoorageError


class JobFailed(MoorageError):
    """A call's job ended without an outcome that can be read: it was killed, say, or could not start."""

    code = "JOB_FAILED"

    job = 0


class RemoteTraceback(Exception):
    """The `__cause__` of what a function raised. Its text is the traceback from the job."""
