"""What can hold a queued job, and the turns of phrase that the sentences share."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from moorage_core.columns import Column
from moorage_core.quantities import format_duration
from moorage_core.round.trial import NONE

_JOBS_NAMED = 5


class HeldBy(Enum):
    """Programs rely on these words."""

    NEXT_ROUND = "next-round"
    PAUSE = "pause"
    HOLD = "hold"
    DEPENDENCY = "dependency"
    MEMBERS = "members"
    MAX_RUNNING = "max-running"
    CORDON = "cordon"
    BACK_OFF = "back-off"
    GANG_STOPPING = "gang-stopping"
    GANG_NOT_STARTED = "gang-not-started"
    VICTIMS = "victims"
    RATE = "rate"
    CAP = "cap"
    CAP_KEPT = "cap-kept"
    FIRST_COME = "first-come"
    NO_NODES = "no-nodes"
    NO_SUITABLE_NODE = "no-suitable-node"
    TOPOLOGY = "topology"
    PORTS = "ports"
    JOB_LIMIT = "job-limit"
    RESOURCES = "resources"
    CLAIM = "claim"
    RESERVATION = "reservation"
    LOCAL_SLOT = "local-slot"


class Hold(NamedTuple):
    by: HeldBy
    reason: str
    # The node of the queue tree whose cordon, rate or cap it is; and for a cap, its column.
    owner: int = NONE
    column: int = NONE


NEXT_ROUND = Hold(HeldBy.NEXT_ROUND, "waiting for the next round")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def name_jobs(numbers: Sequence[int] | Column) -> str:
    named, others = ", ".join(map(str, numbers[:_JOBS_NAMED])), len(numbers) - _JOBS_NAMED
    return f"job{'' if len(numbers) == 1 else 's'} {named}" + (f" and {others} more" if others > 0 else "")


def span(microseconds: int) -> str:
    """In whole seconds, rounded up."""
    return format_duration(max(0, -(-microseconds // 1_000_000)))
