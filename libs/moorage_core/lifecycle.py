"""A job's states, the moves between them, and the words for how it ended."""

import signal

from moorage_wire import health_pb2 as health
from moorage_wire import model_pb2 as model
from moorage_wire.model_pb2 import CANCELLED, FAILED, LEASED, PREEMPTED, QUEUED, RUNNING, SUCCEEDED

FINAL_STATES = (SUCCEEDED, FAILED, CANCELLED, PREEMPTED)
NO_EXIT_CODE = -1
# The ways in which an attempt fails by itself.
FAILURES = (
    model.CAUSE_EXITED,
    model.CAUSE_SIGNALLED,
    model.CAUSE_START_FAILED,
    model.CAUSE_TIME_LIMIT,
    model.CAUSE_EXIT_UNKNOWN,
    model.CAUSE_OUT_OF_MEMORY,
)
HANDED_BACK = (model.CAUSE_RETURNED, model.CAUSE_UNPLACED)
MOVED = (model.CAUSE_MOVED_FOR_ROOM, model.CAUSE_MOVED_OFF_DRAINING_NODE, model.CAUSE_MOVED_OFF_HOT_NODE)

# Every move that the log may record. Late and repeated reports never reach it.
MOVES: dict[model.JobState, tuple[model.JobState, ...]] = {
    QUEUED: (LEASED, CANCELLED, FAILED),
    LEASED: (RUNNING, QUEUED, *FINAL_STATES),
    RUNNING: (QUEUED, *FINAL_STATES),
    # By `moorage retry`, or when its gang starts again.
    **dict.fromkeys(FINAL_STATES, (QUEUED,)),
}

STATE_NAMES: dict[int, str] = {number: name.lower() for name, number in model.JobState.items() if number}
HEALTH_NAMES: dict[int, str] = {
    number: name.removeprefix("HEALTH_").lower().replace("_", "-") for name, number in health.Health.items()
}

_CAUSE_WORDS: dict[int, str] = {
    model.CAUSE_START_FAILED: "could not start",
    model.CAUSE_TIME_LIMIT: "ran past its time limit",
    model.CAUSE_EXIT_UNKNOWN: "ended while nothing was watching, so its exit status is unknown",
    model.CAUSE_STOPPED: "stopped by its executor",
    model.CAUSE_CANCELLED: "cancelled",
    model.CAUSE_NODE_LOST: "its node was lost",
    model.CAUSE_GANG_FAILED: "another member of its gang failed",
    model.CAUSE_GANG_RESTART: "its gang starts again",
    model.CAUSE_PREEMPTED: "preempted",
    model.CAUSE_DRAINED: "its node was drained",
    model.CAUSE_MOVED_FOR_ROOM: "moved",
    model.CAUSE_MOVED_OFF_DRAINING_NODE: "moved off a draining node",
    model.CAUSE_MOVED_OFF_HOT_NODE: "moved off a hot node",
    model.CAUSE_START_TIMEOUT: "its gang did not start in time",
    model.CAUSE_NOT_NEEDED: "not needed: its gang ended without it",
    model.CAUSE_OUT_OF_MEMORY: "ran out of memory",
    model.CAUSE_DEPENDENCY: "can never run, as a dependency was not met",
    model.CAUSE_FAILURE_LIMIT: "its sweep reached its limit of failures",
    model.CAUSE_BAD_CHUNKS: "its chunks cannot be recorded",
    model.CAUSE_STEP_FAILED: "the step that prepares its input failed",
    model.CAUSE_NO_INPUT: "cannot have its input",
    model.CAUSE_RETURNED: "could not start, and was handed back",
    model.CAUSE_UNPLACED: "its node could not take it",
    model.CAUSE_EVICTED: "its pod was removed",
    model.CAUSE_REJECTED: "rejected",
}
_SIGNAL_NAMES = {128 + number: number.name for number in signal.Signals}


def state_without_start(cause: int) -> model.JobState:
    """Of the queued jobs that a Cancelled event ends."""
    return FAILED if cause in (model.CAUSE_STEP_FAILED, model.CAUSE_NO_INPUT) else CANCELLED


def describe_end(cause: int, exit_code: int | None, detail: str = "") -> str:
    """Why an attempt ended or is being stopped. Empty for a plain success."""
    if cause == model.CAUSE_EXITED:
        words = f"exited with code {exit_code}" if exit_code else ""
    elif cause == model.CAUSE_SIGNALLED:
        words = f"killed by {_SIGNAL_NAMES.get(exit_code or 0, 'a signal')}"
    else:
        words = _CAUSE_WORDS.get(cause, "")
    return ": ".join(part for part in (words, detail) if part)


def for_claimant(job: int) -> str:
    """The detail of a preemption, or of a move for room."""
    return f"to make room for job {job}"


def queue_state_name(queue: model.Queue) -> str:
    return next((name for name in ("removed", "cordoned", "draining") if getattr(queue, name)), "open")
