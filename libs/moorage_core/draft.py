"""A commit in the making. Each event is applied as it is added, so later decisions see it."""

from moorage_core import limits
from moorage_core.apply import apply_event, begin_commit, end_commit
from moorage_core.names import SCHEDULER as SCHEDULER
from moorage_core.rights import Rights
from moorage_core.state import State
from moorage_wire import log_pb2 as log


def empty_commit(state: State, epoch: int, now_us: int) -> log.Commit:
    # The log's time never runs backwards, whatever a new leader's clock says.
    return log.Commit(format=limits.FORMAT_VERSION, epoch=epoch, time_us=max(now_us, state.time_us))


def announcement(state: State, leader: str, now_us: int) -> log.Commit:
    """A new leader's first commit. Apply it only once it is stored."""
    commit = empty_commit(state, state.epoch + 1, now_us)
    commit.events.add(actor=SCHEDULER, leader_elected=log.LeaderElected(leader=leader))
    return commit


class Draft:
    def __init__(self, state: State, now_us: int, backoff_us: int = 0) -> None:
        self.state = state
        # The policy's wait after a start timeout.
        self.backoff_us = backoff_us
        self.commit = empty_commit(state, state.epoch, now_us)
        self.size = 0
        self._receipts: dict[bytes, bytes] = {}
        # Of the command being decided.
        self.actor = SCHEDULER
        self.traceparent = ""
        self.rights = Rights.unlimited(SCHEDULER, state.queues)
        begin_commit(state, self.commit)

    def emit(self, event: log.Event) -> None:
        event.actor, event.traceparent = self.actor, self.traceparent
        self.size += event.ByteSize()
        assert self.size < limits.NATS_PAYLOAD_BYTES - limits.KIB, "a decision overran the commit's budget"
        self.commit.events.append(event)
        apply_event(self.state, event)

    def receipt(self, command_id: bytes) -> bytes | None:
        """The reply that the command has had before."""
        stored = self.state.receipts.get(command_id)
        return stored[1] if stored else self._receipts.get(command_id)

    def add_receipt(self, command_id: bytes, reply: bytes) -> None:
        self._receipts[command_id] = reply
        self.size += len(command_id) + len(reply)
        self.commit.receipts.add(command_id=command_id, reply=reply)

    def seal(self) -> bytes:
        end_commit(self.state, self.commit)
        return self.commit.SerializeToString()
