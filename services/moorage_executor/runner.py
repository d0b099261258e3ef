"""What the lease stream needs from each kind of executor."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from moorage_executor.ledger import Key
from moorage_wire.executor_pb2 import Leases, OutputReply, OutputRequest


class Runner(Protocol):
    """Runs attempts, and tells the ledger when each starts and ends."""

    simulated: bool
    # How many leases may be on their way to it at once.
    credit_window: int
    # Identifies its record of what it started, and the log which that record belongs to.
    instance: str
    incarnation: str

    def start(self, leases: Leases, fresh: Iterable[tuple[Key, int]]) -> None:
        """Starts the attempts in `fresh`, each given with its entry in the columns of `leases`."""

    def stop(self, keys: Sequence[Key]) -> None:
        """Stops attempts that the ledger holds as live."""

    def forget(self, keys: Sequence[Key]) -> None:
        """The ends of these attempts are in the log."""

    async def read_output(self, request: OutputRequest) -> OutputReply:
        """The reply, but for its id."""

    async def join(self, incarnation: str) -> None:
        """Stops and forgets every attempt, then belongs to `incarnation`."""
