"""Registers an executor's new stream, reconciles what it holds, follows its nodes, and gives it up."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from moorage_core import limits
from moorage_core.columns import I8, as_dict
from moorage_core.decide.endings import end_as_lost
from moorage_core.decide.reports import current_attempts, speaking_executor
from moorage_core.draft import Draft
from moorage_core.errors import AlreadyExists, Conflict, InvalidInput, LimitExceeded, Superseded, Unavailable
from moorage_core.fleet import Executor
from moorage_core.names import check_identifier, check_text
from moorage_core.overview import measured
from moorage_core.quantities import GPU, MILLI, MODEL_PREFIX
from moorage_core.resources import PORT_PREFIX
from moorage_core.state import State
from moorage_wire import commands_pb2 as commands
from moorage_wire import executor_pb2 as protocol
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

# Keeps every sum of capacities within int64.
_TOTAL_AMOUNT = 1 << 62


def register(draft: Draft, hello: protocol.Hello, is_connected: Callable[[str], bool]) -> commands.Registered:
    state = draft.state
    executor = state.nodes.executors.get(hello.executor) or Executor(-1, hello.executor)
    _check_hello(state, executor, hello)
    replaced = executor.instance != hello.instance
    if replaced and executor.state != log.EXECUTOR_LOST and is_connected(executor.name):
        raise AlreadyExists(
            f"Another executor named {executor.name!r} is connected. Give this one another --name."
        )
    # What it lists as held is out of date, so running jobs would be taken for lost.
    if not replaced and hello.sent_us < executor.hello_us and is_connected(executor.name):
        raise Superseded(f"Executor {executor.name!r} has opened a newer stream. Connect again.")

    job, attempt, ended = np.array([hello.held.job[:], hello.held.attempt[:], hello.held.ended[:]], I8)
    own = state.rows_on(executor)
    if replaced or executor.state == log.EXECUTOR_LOST:
        current, gone = np.zeros(0, I8), own
    else:
        # A lease that it never recorded never started, and is sent again.
        current, held = current_attempts(state, executor, job, attempt)
        gone = np.setdiff1d(own[state.jobs.state[own] == model.RUNNING], held)
    if not end_as_lost(draft, gone):
        # The one refusal that follows events: they stand, and the next try goes on from them.
        raise Unavailable(
            f"The earlier work of executor {executor.name!r} is still being given up. Try again."
        )

    stale = ended == 0
    stale[current] = False
    change = log.ExecutorChanged(
        executor=executor.name,
        state=log.EXECUTOR_CLEARING if stale.any() else log.EXECUTOR_READY,
        session=executor.session + 1,
        instance=hello.instance,
        simulated=hello.simulated,
        hello_us=hello.sent_us,
        loss_seconds=hello.loss_seconds,
    )
    offered = {node.name for node in hello.nodes}
    _add_node_changes(change, state, executor, hello.nodes, (n for n in executor.nodes if n not in offered))
    draft.emit(log.Event(executor_changed=change))
    stops = protocol.Stops(job=job[stale].tolist(), attempt=attempt[stale].tolist())
    return commands.Registered(session=change.session, stale=stops)


def change_nodes(draft: Draft, order: commands.ChangeNodes) -> None:
    """Stops nothing: what runs on a node that shrinks or goes is booked until its end is reported."""
    state, changes = draft.state, order.changes
    executor = speaking_executor(state, order.executor, order.session)
    names, removed = {node.name for node in changes.offered}, set(changes.removed)
    if not names.isdisjoint(removed):
        raise InvalidInput("nodes: one is both offered and removed. Name each once.")
    before = {name for name, number in executor.nodes.items() if state.nodes.offered[number]}
    _check_nodes(state, executor, changes.offered, len((before | names) - removed), executor.simulated)
    change = executor.as_change()
    _add_node_changes(change, state, executor, changes.offered, sorted(removed & before))
    if change.nodes:
        draft.emit(log.Event(executor_changed=change))


def lose(draft: Draft, order: commands.LoseExecutor) -> None:
    executor = draft.state.nodes.executors[order.executor]
    if executor.session != order.session:
        return  # It has connected since the timer fired.
    if executor.state != log.EXECUTOR_LOST:
        event = log.Event(executor_changed=executor.as_change())
        event.executor_changed.state = log.EXECUTOR_LOST
        event.executor_changed.session += 1
        draft.emit(event)
    end_as_lost(draft, draft.state.rows_on(executor))


def _add_node_changes(
    change: log.ExecutorChanged,
    state: State,
    executor: Executor,
    offered: Sequence[model.Node],
    removed: Iterable[str],
) -> None:
    nodes, next_number = state.nodes, state.nodes.size
    for node in _differing(state, executor, offered):
        number = executor.nodes.get(node.name, next_number)
        change.nodes.add(number=number, node=node)
        next_number += number == next_number
    for name in removed:
        if nodes.offered[executor.nodes[name]]:
            change.nodes.add(number=executor.nodes[name], node=model.Node(name=name), removed=True)


def _differing(state: State, executor: Executor, offered: Sequence[model.Node]) -> Iterator[model.Node]:
    nodes = state.nodes
    for node in offered:
        number = executor.nodes.get(node.name)
        if number is None or not nodes.offered[number] or nodes.described[number] != node:
            yield node


def _check_hello(state: State, executor: Executor, hello: protocol.Hello) -> None:
    check_identifier(hello.executor, "executor")
    check_identifier(hello.instance, "instance")
    if not len(hello.held.job) == len(hello.held.attempt) == len(hello.held.ended):
        raise InvalidInput("held: send lists of equal length.")
    _check_nodes(state, executor, hello.nodes, len(hello.nodes), hello.simulated)


def _check_nodes(
    state: State, executor: Executor, nodes: Sequence[model.Node], count: int, simulated: bool
) -> None:
    """`count` is how many the executor would offer in all."""
    names = {node.name for node in nodes}
    if len(names) < len(nodes):
        raise InvalidInput("nodes: two have the same name. Give each its own.")
    if (
        count > limits.NODES_PER_EXECUTOR
        or state.nodes.size + len(names - executor.nodes.keys()) > limits.NODES
    ):
        raise LimitExceeded(
            "nodes: too many. "
            f"The limits are {limits.NODES_PER_EXECUTOR} per executor and {limits.NODES} in all."
        )
    totals = dict(
        zip(
            state.resources.keys,
            measured(state, np.einsum("nr->r", state.nodes.capacity)).tolist(),
            strict=True,
        )
    )
    totals = {name: total for name, total in totals.items() if not name.startswith(PORT_PREFIX)}
    for node in _differing(state, executor, nodes):
        check_node(node, totals)
    if len(totals) > limits.RESOURCE_NAMES:
        raise LimitExceeded(f"capacity: an installation has at most {limits.RESOURCE_NAMES} resource names.")
    if max(totals.values()) > _TOTAL_AMOUNT:
        raise LimitExceeded(
            "capacity: a resource's total over all nodes is too large. Count it in larger units."
        )
    if simulated and not all(node.taints for node in nodes):
        for other in state.nodes.executors.values():
            if not other.simulated and other.state != log.EXECUTOR_LOST:
                raise Conflict(
                    f"Executor {other.name!r} runs real jobs here, and simulated nodes would take them "
                    "and only "
                    "pretend. Add --taint simulated, or use an installation started with `moorage up "
                    "--no-executor`."
                )


def check_node(node: model.Node, totals: dict[str, int]) -> None:
    check_identifier(node.name, "nodes.name")
    if node.address or node.closed:
        check_text(node.address, f"{node.name}.address", 2 * limits.NAME_LENGTH)
        check_text(node.closed, f"{node.name}.closed")
    for field, pairs in (("labels", node.labels), ("taints", node.taints)):
        for key, value in as_dict(pairs).items():
            _check_label(field, key, value)
    capacity = as_dict(node.capacity)
    for name, amount in capacity.items():
        if name not in totals:
            check_identifier(name, "capacity")
            if name.startswith((PORT_PREFIX, MODEL_PREFIX)):
                raise InvalidInput(f"{node.name}.capacity: the name {name!r} is reserved. Choose another.")
        if not 0 <= amount <= limits.AMOUNT:
            raise InvalidInput(
                f"{node.name}.capacity.{name}: {amount} is out of range. Give 0 to {limits.AMOUNT}."
            )
        totals[name] = totals.get(name, 0) + amount
    gpus, part = divmod(capacity.get(GPU, 0), MILLI)
    if part or gpus > limits.GPUS_PER_NODE:
        raise InvalidInput(
            f"{node.name}.capacity.gpu: offer whole GPUs, at most {limits.GPUS_PER_NODE} per node."
        )


@lru_cache(maxsize=1024)
def _check_label(field: str, key: str, value: str) -> None:
    check_identifier(key, field)
    check_text(value, f"{field}.{key}", 2 * limits.NAME_LENGTH)
