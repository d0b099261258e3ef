"""Queues as text: the whole tree, or one in full."""

from collections.abc import Mapping, Sequence

import click

from moorage import QueueReport, QueueStatus, Quota
from moorage_cli.amounts import describe_amount, describe_amounts
from moorage_cli.terminal import print_fields, print_table


def indented_names(queues: Sequence[QueueStatus] | Sequence[QueueReport]) -> dict[str, str]:
    """Each queue's name, moved in by its depth, with every parent right before its children."""
    known = {queue.name for queue in queues}
    children: dict[str, list[str]] = {}
    for queue in queues:
        children.setdefault(queue.parent if queue.parent in known else "", []).append(queue.name)
    names: dict[str, str] = {}

    def add(parent: str, indent: str) -> None:
        for name in children.get(parent, ()):
            names[name] = indent + name
            add(name, indent + "  ")

    add("", "")
    return names


def print_queues(queues: Sequence[QueueStatus]) -> None:
    names = indented_names(queues)
    print_table(
        (
            "QUEUE", "STATE", "POOL", "WEIGHT", "QUEUED", "LEASED", "RUNNING", "SHARE",
            "GUARANTEE", "DESERVED", "CAP", "HOLDS",
        ),
        (
            (
                names[one.name],
                _state(one),
                one.pool,
                f"{one.weight:g}",
                one.queued,
                one.leased,
                one.running,
                _share(one),
                *map(_typed, (one.guarantee, one.deserved, one.cap)),
                describe_amounts(one.allocated),
            )
            for one in queues
        ),
    )  # fmt: skip


def print_queue(queue: QueueStatus, known: Mapping[str, QueueStatus]) -> None:
    burst = f", saving up to {queue.start_burst:,}" if queue.start_burst else ""
    print_fields(
        [
            ("Queue", queue.name),
            ("State", _state(queue)),
            ("Parent", queue.parent),
            ("Children", ", ".join(queue.children)),
            ("Pool", queue.pool),
            ("Weight", f"{queue.weight:g}"),
            ("Class", queue.priority_class),
            ("Largest job", _typed(queue.largest_job)),
            ("Start rate", queue.start_rate and f"{queue.start_rate:g} a second{burst}"),
            ("Jobs", f"{queue.queued:,} queued, {queue.leased:,} leased, {queue.running:,} running"),
            ("Share", _share(queue)),
            ("Success", "" if queue.children else f"{queue.success:.0%} of its jobs, by estimate"),
            *(
                ("" if number else "Access", words)
                for number, words in enumerate(_permissions(queue, known) or ["only admins"])
            ),
        ]
    )
    quotas = queue.guarantee, queue.deserved, queue.cap
    if resources := sorted(set(queue.allocated).union(*quotas)):
        held = {**queue.allocated, "jobs": queue.leased + queue.running}
        click.echo()
        print_table(
            ("RESOURCE", "HOLDS", "GUARANTEE", "DESERVED", "CAP"),
            (
                (
                    name,
                    # Only `moorage report` counts GPUs by model.
                    describe_amount(name, held.get(name, None if name.startswith("gpu/") else 0)),
                    *(quota[name].quantity if name in quota else "" for quota in quotas),
                )
                for name in resources
            ),
        )


def _permissions(queue: QueueStatus, known: Mapping[str, QueueStatus], source: str = "") -> list[str]:
    above = _permissions(known[queue.parent], known, f" (from {queue.parent})") if queue.parent else []
    return [f"{permission}{source}" for permission in queue.permissions] + above


def _state(queue: QueueStatus) -> str:
    return "cordoned, draining" if queue.state == "cordoned" and queue.draining else queue.state


def _share(queue: QueueStatus) -> str:
    return f"{queue.dominant_share:.0%}"


def _typed(quotas: Mapping[str, Quota]) -> str:
    return ",".join(f"{name}={quota.quantity}" for name, quota in quotas.items())
