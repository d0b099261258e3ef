"""moorage node, and those commands of moorage executor that act on a running one."""

from collections.abc import Iterable, Mapping, Sequence

import click

from moorage import CordonChange, ExecutorStatus, NodeStatus
from moorage_cli.amounts import describe_use
from moorage_cli.connecting import connect
from moorage_cli.terminal import counted, json_option, local_time, print_json, print_outcome, print_table, say

_TRUSTED = 0.9

_nodes_argument = click.argument("nodes", metavar="NODE...", nargs=-1, required=True)
_owner_option = click.option("--executor", metavar="NAME", default="", help="If several have such a node.")
_force_option = click.option("--force", is_flag=True, help="Stop and requeue all jobs, preemptible or not.")


@click.group()
def node() -> None:
    """List nodes, and take them out of service."""


@node.command("list")
@click.option("--executor", metavar="NAME", default="", help="Only this executor's nodes.")
@json_option
def list_nodes(executor: str, as_json: bool) -> None:
    """List nodes, with their labels, what is booked and their measured load."""
    with connect() as client:
        nodes = client.nodes(executor=executor)
    if as_json:
        print_json(nodes)
    elif nodes:
        print_table(
            ("NODE", "EXECUTOR", "STATE", "JOBS", "IN USE", "LOAD", "HEALTH", "TAINTS", "LABELS"),
            (
                (
                    one.name,
                    one.executor,
                    describe_state(one),
                    one.jobs,
                    describe_use(one.allocated, one.capacity),
                    _load(one),
                    _health(one),
                    _pairs(one.taints),
                    _pairs(one.labels),
                )
                for one in nodes
            ),
        )
    else:
        say("No nodes. `moorage executor list` lists the executors.")


@node.command("cordon")
@_nodes_argument
@_owner_option
@json_option
def cordon_nodes(nodes: Sequence[str], executor: str, as_json: bool) -> None:
    """Start no jobs on these nodes. Running ones go on."""
    with connect() as client:
        _print_change("Cordoned", client.cordon_nodes(*nodes, executor=executor), as_json)


@node.command("uncordon")
@_nodes_argument
@_owner_option
@json_option
def uncordon_nodes(nodes: Sequence[str], executor: str, as_json: bool) -> None:
    """End a cordon or a drain."""
    with connect() as client:
        _print_change("Opened", client.uncordon_nodes(*nodes, executor=executor), as_json)


@node.command("drain")
@_nodes_argument
@_owner_option
@_force_option
@json_option
def drain_nodes(nodes: Sequence[str], executor: str, force: bool, as_json: bool) -> None:
    """Cordon these nodes, and requeue their preemptible jobs.

    Movable jobs move as room allows, and others finish. `moorage node list` shows a node as drained once it
    is empty.
    """
    with connect() as client:
        _print_change("Draining", client.drain_nodes(*nodes, executor=executor, force=force), as_json)


@node.command("release")
@_nodes_argument
@_owner_option
@json_option
def release_nodes(nodes: Sequence[str], executor: str, as_json: bool) -> None:
    """End their quarantine without waiting for a probe."""
    with connect() as client:
        released = client.release_nodes(*nodes, executor=executor)
    words = f"Released {', '.join(released)}." if released else "None of them was in quarantine or suspect."
    print_outcome({"released": released}, words, as_json)


@click.command("list")
@json_option
def list_executors(as_json: bool) -> None:
    """List executors, with what is in use."""
    with connect() as client:
        executors = client.executors()
    if as_json:
        print_json(executors)
    elif executors:
        print_executors(executors)
    else:
        say("No executors yet. Start one with `moorage executor host`.")


@click.command("cordon")
@click.argument("name")
@json_option
def cordon_executor(name: str, as_json: bool) -> None:
    """Start no jobs on any node that it has or gets."""
    with connect() as client:
        _print_change("Cordoned", client.cordon_executor(name), as_json)


@click.command("uncordon")
@click.argument("name")
@json_option
def uncordon_executor(name: str, as_json: bool) -> None:
    """Open all of its nodes."""
    with connect() as client:
        _print_change("Opened", client.uncordon_executor(name), as_json)


@click.command("drain")
@click.argument("name")
@_force_option
@json_option
def drain_executor(name: str, force: bool, as_json: bool) -> None:
    """Cordon it, and requeue its preemptible jobs. Movable ones move, and others finish."""
    with connect() as client:
        _print_change("Draining", client.drain_executor(name, force=force), as_json)


@click.command("forget")
@click.argument("name")
@json_option
def forget_executor(name: str, as_json: bool) -> None:
    """Declare a silent executor lost at once, and requeue its jobs."""
    with connect() as client:
        lost = client.forget_executor(name)
    print_outcome(lost, f"Executor {name} counts as lost, and its jobs as having lost their node.", as_json)


EXECUTOR_COMMANDS = (list_executors, cordon_executor, uncordon_executor, drain_executor, forget_executor)


def print_executors(executors: Iterable[ExecutorStatus]) -> None:
    print_table(
        ("EXECUTOR", "STATE", "NODES", "JOBS", "IN USE"),
        (
            (one.name, describe_state(one), one.nodes, one.jobs, describe_use(one.allocated, one.capacity))
            for one in executors
        ),
    )


def describe_state(one: ExecutorStatus | NodeStatus) -> str:
    is_out = isinstance(one, NodeStatus) and one.health in ("quarantined", "probing")
    words = "" if one.state == "ready" else one.state, one.cordon, "quarantined" * is_out
    return ", ".join(filter(None, words)) or one.state


def _health(one: NodeStatus) -> str:
    """Nothing, while there is nothing to tell."""
    if one.health == "sound" and one.success > _TRUSTED:
        return ""
    stage = f"probe at {local_time(one.probe_at)}" if one.probe_at else one.health
    return f"{one.success:.0%} success, {stage}"


def _load(one: NodeStatus) -> str:
    return ", ".join(f"{name} {fraction:.0%}" for name, fraction in one.load.items()) + " (hot)" * one.hot


def _pairs(pairs: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" if value else key for key, value in pairs.items())


def _print_change(verb: str, change: CordonChange, as_json: bool) -> None:
    words = f"{verb} {counted(change.nodes, 'node')}."
    if change.stopping:
        words += f" Stopping {counted(change.stopping, 'job')}."
    if change.running:
        words += f" {counted(change.running, 'job')} there will go on"
        words += "; any that is movable moves as room allows." if verb == "Draining" else "."
    print_outcome(change, words, as_json)
