"""Saves and deletes the retry settings that queues give to their jobs."""

from moorage_core import limits
from moorage_core.draft import Draft
from moorage_core.errors import Conflict, LimitExceeded, NotFound, quoted
from moorage_core.names import check_identifier
from moorage_core.state import State
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model


def existing_policy(state: State, name: str) -> model.RetryPolicy:
    if name not in state.retry_policies:
        raise NotFound(f"There is no retry policy {quoted(name)}. Create it first.")
    return state.retry_policies[name]


def save(draft: Draft, policy: model.RetryPolicy, must_exist: bool) -> None:
    policies = draft.state.retry_policies
    check_identifier(policy.name, "name")
    if must_exist:
        existing_policy(draft.state, policy.name)
    if policy.ByteSize() > limits.RETRY_POLICY_BYTES or len({policy.name, *policies}) > limits.RETRY_POLICIES:
        raise LimitExceeded(
            f"There may be {limits.RETRY_POLICIES} retry policies of {limits.RETRY_POLICY_BYTES} bytes each. "
            "Delete one, or give this one fewer rules."
        )
    draft.emit(log.Event(retry_policy_saved=policy))


def delete(draft: Draft, name: str) -> None:
    for queue in draft.state.queues.saved.values():
        if name in queue.profile.retry_policies:
            raise Conflict(f"Queue {queue.name!r} uses retry policy {quoted(name)}. Update the queue first.")
    if name in draft.state.retry_policies:
        draft.emit(log.Event(retry_policy_deleted=name))


def look_up(state: State, name: str) -> commands.RetryPolicies:
    """All of them, if no name is given."""
    names = [name] if name else sorted(state.retry_policies)
    return commands.RetryPolicies(policies=[existing_policy(state, one) for one in names])
