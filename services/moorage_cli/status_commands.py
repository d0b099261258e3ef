"""moorage status."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

import click
from msgspec.structs import asdict

from moorage import Client, NodeStatus, Status, Unavailable
from moorage_cli.amounts import describe_use
from moorage_cli.connecting import BRIEF_PATIENCE_SECONDS
from moorage_cli.fleet_commands import print_executors
from moorage_cli.local import processes
from moorage_cli.queue_tables import print_queues
from moorage_cli.terminal import json_option, print_fields, print_json
from moorage_platform.home import Home

_NODES_NAMED = 5


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show addresses, processes, capacity, the policy, cordons, queues and executors."""
    url = os.environ.get("MOORAGE_URL")
    # The local processes are what someone needs most when the services do not answer.
    report: Status | None = None
    closed: list[NodeStatus] = []
    outage: Unavailable | None = None
    try:
        with Client(patience=BRIEF_PATIENCE_SECONDS) as client:
            report = client.status()
            closed = client.nodes(cordoned=True)
    except Unavailable as error:
        # The SDK's advice, to check `moorage status`, would lead in a circle.
        advice = "Check it where it runs." if url else f"See the logs in {Home.find().path / 'logs'}."
        outage = Unavailable(str(error).replace("Check `moorage status` where it runs.", advice))

    home = None if url else Home.find()
    endpoints = {"grpc": url} if url else {}
    if home:
        with suppress(Unavailable):
            endpoints = home.endpoints()
    running = processes(home) if home else []

    if as_json:
        document: dict[str, object] = {
            "home": home and str(home.path),
            "endpoints": endpoints,
            "processes": running,
        }
        document["cordons"] = [
            {"node": one.name, "executor": one.executor, "cordon": one.cordon} for one in closed
        ]
        print_json(document | (asdict(report) if report else {"error": str(outage)}))
    elif endpoints or running:
        _print_status(home, endpoints, [f"{one['name']} {one['pid']}" for one in running], report, closed)
    if outage:
        raise outage


def _print_status(
    home: Home | None,
    endpoints: Mapping[str, str],
    running: Sequence[str],
    report: Status | None,
    closed: Sequence[NodeStatus],
) -> None:
    fields: list[tuple[str, object]] = [
        ("Home", home and home.path),
        ("API", endpoints.get("grpc")),
        ("Executor API", endpoints.get("executor_grpc")),
        ("HTTP", endpoints.get("http")),
        ("Metrics", endpoints.get("metrics")),
        *(
            ("" if start else "Processes", ", ".join(running[start : start + 4]))
            for start in range(0, len(running), 4)
        ),
    ]
    if report is None:
        print_fields(fields)
        return
    in_use = describe_use(report.allocated, report.capacity)
    print_fields(
        [
            *fields,
            ("You are", report.user),
            ("Leader", f"{report.leader} (epoch {report.epoch}, log position {report.position})"),
            ("Policy", _describe_policy(report)),
            *(
                ("" if number else "Policy refused", line)
                for number, line in enumerate(report.policy_error.splitlines())
            ),
            ("In use", in_use or "nothing: no executor can take work, so jobs will wait"),
            *_describe_cordons(closed),
            *(("Alert", alert) for alert in report.alerts),
        ]
    )
    if report.queues:
        click.echo()
        print_queues(report.queues)
    if report.executors:
        click.echo()
        print_executors(report.executors)


def _describe_policy(report: Status) -> str:
    return f"revision {report.policy_revision}" if report.policy_revision else "the shipped default"


def _describe_cordons(nodes: Sequence[NodeStatus]) -> list[tuple[str, object]]:
    fields: list[tuple[str, object]] = []
    for cordon in ("cordoned", "draining", "drained"):
        names = [node.name for node in nodes if node.cordon == cordon]
        more = f" and {len(names) - _NODES_NAMED:,} more" if len(names) > _NODES_NAMED else ""
        fields.append((cordon.capitalize(), ", ".join(names[:_NODES_NAMED]) + more))
    return fields
