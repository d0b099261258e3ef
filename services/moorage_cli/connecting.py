"""The SDK's client, as commands use it."""

import math
import time

from moorage import Client, Unavailable
from moorage_cli.terminal import say

# For answers that are worth having only if they come at once.
BRIEF_PATIENCE_SECONDS = 2.0
_QUIET_SECONDS = 30.0


class OutageNotice:
    """Says that the command is being kept waiting; once, however many of its calls are."""

    def __init__(self) -> None:
        self._said_at = -math.inf

    def __call__(self, error: Unavailable) -> None:
        if time.monotonic() - self._said_at > _QUIET_SECONDS:
            self._said_at = time.monotonic()
            say(f"Still trying. {error}")


def connect() -> Client:
    return Client(on_outage=OutageNotice())
