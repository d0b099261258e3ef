"""moorage simulate: from flags to a workload and the policies to try on it."""

import gc
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from moorage_cli.terminal import json_option, say
from moorage_core import limits
from moorage_core.errors import InvalidInput
from moorage_core.quantities import parse_duration

if TYPE_CHECKING:
    from moorage_cli.simulation.source import Source
    from moorage_wire.api_pb2 import ApplyPolicyRequest

_FILE = click.Path(path_type=Path)
_INPUTS = ("scenario", "swf", "openb_pods", "philly", "history")
# Each of these means something only beside the other.
_NEEDS = {
    "processors": "swf",
    "openb_nodes": "openb_pods",
    "openb_pods": "openb_nodes",
    "inflate": "openb_pods",
    "nodes": "philly",
    "gpus_per_node": "philly",
    "since": "history",
}
_TRACES = {".swf": "--swf", ".csv": "--philly or --openb-pods"}
_PICTURES = (".png", ".svg")
# A scenario's jobs are listed unasked, up to this many.
_JOBS_LISTED = 100


def _seconds(_: click.Context, option: click.Parameter, text: str) -> float:
    return parse_duration(text if text[-1:].isalpha() else f"{text}s", option.opts[0])


@click.command()
@click.argument("scenario", type=_FILE, required=False)
@click.option("--swf", type=_FILE, help="A log in the Standard Workload Format.")
@click.option("--processors", type=click.IntRange(1, 10**9), metavar="N", help="Instead of its MaxProcs.")
@click.option("--openb-nodes", type=_FILE, help="A node list of Alibaba's openb trace.")
@click.option("--openb-pods", type=_FILE, help="A pod list for those nodes.")
@click.option(
    "--inflate",
    type=click.FloatRange(0.01, 10),
    metavar="1.3",
    help="Pack shuffled pods until they have asked for this many times the GPUs, instead of replaying them.",
)
@click.option("--philly", type=_FILE, help="Jobs of Microsoft's Philly trace.")
@click.option("--nodes", type=click.IntRange(1, limits.NODES_PER_EXECUTOR), metavar="N", help="For those.")
@click.option(
    "--gpus-per-node", type=click.IntRange(1, limits.GPUS_PER_NODE), default=8, metavar="8", help="Likewise."
)
@click.option("--history", is_flag=True, help="This installation's own jobs, beside what really happened.")
@click.option("--since", default="7d", metavar="7d", help="How far back that goes.")
@click.option(
    "--policy",
    "policies",
    multiple=True,
    metavar="NAME_OR_FILE",
    help="Repeat it to compare. Unset: the scenario's or the installation's, or else default.",
)
@click.option(
    "--jitter", default="0", callback=_seconds, metavar="SECONDS", help="Delay submits by up to this."
)
@click.option("--seed", type=click.IntRange(0), default=1, metavar="1", help="For --jitter and --inflate.")
@click.option("--runs", type=click.IntRange(1, 1000), default=1, metavar="N", help="Medians over N seeds.")
@click.option("--movable", is_flag=True, help="Let every job be moved, under a policy with `shuffle`.")
@click.option("--jobs", "list_jobs", is_flag=True, help="Also list what became of each job.")
@click.option("--plot", type=_FILE, help="Draw utilisation, waits and shares into a .png or .svg file.")
@json_option
@click.pass_context
def simulate(context: click.Context, /, **flags: Any) -> None:
    """Try policies on a scenario file, a trace or your own history.

    The scheduler's own code decides, on a virtual clock. Nothing is started or changed.

    \b
      moorage simulate ops/scenarios/starvation.yaml
      moorage simulate --swf KTH-SP2.swf.gz --policy easy --policy responsive --plot waits.png
      moorage simulate --history --since 30d --policy new-policy.yaml
    """
    _check(flags, {name for name in flags if context.get_parameter_source(name) != ParameterSource.DEFAULT})
    # Numba, the workload and the outcome are many objects that all last. Collections would walk them in vain.
    gc.set_threshold(1_000_000)
    policies = _policies(flags["policies"])
    source = _source(flags)
    if flags["movable"]:
        source = replace(source, workload=source.workload.movable())
    for note in source.notes:
        say(note)
    # Only now, so that `moorage --help` does not wait for Numba.
    from moorage_cli.simulation.experiment import Experiment

    policies = policies or ([source.policy] if source.policy else _policies(["default"]))
    seeds = range(flags["seed"], flags["seed"] + flags["runs"])
    experiment = Experiment(source, policies, seeds, flags["as_json"], flags["plot"])
    if flags["inflate"]:
        experiment.pack(flags["inflate"])
    else:
        few = bool(flags["scenario"]) and len(source.workload.arrivals) <= _JOBS_LISTED
        experiment.replay(flags["jitter"], flags["list_jobs"] or few)


def _check(flags: dict[str, Any], given: set[str]) -> None:
    for name, other in _NEEDS.items():
        if name in given and other not in given:
            raise InvalidInput(f"--{name} goes with --{other}. Give both or neither.".replace("_", "-"))
    if len(given.intersection(_INPUTS)) != 1:
        raise InvalidInput("Give one workload: a scenario file, --swf, --openb-pods, --philly or --history.")
    if flags["scenario"] and (flag := _TRACES.get(Path(flags["scenario"].name.removesuffix(".gz")).suffix)):
        raise InvalidInput(f"{flags['scenario']} is named like a trace, not a scenario. Give it with {flag}.")
    if flags["inflate"] and math.isnan(flags["inflate"]):
        raise InvalidInput("--inflate: that is not a number. Write it like 1.3.")
    if flags["inflate"] and (flags["jitter"] or flags["list_jobs"]):
        raise InvalidInput("--inflate packs pods without times. Leave out --jitter and --jobs.")
    if flags["runs"] > 1 and not (flags["jitter"] or flags["inflate"]):
        raise InvalidInput("--runs: every run would be the same. Add --jitter 60.")
    if plot := flags["plot"]:
        if plot.suffix.lower() not in _PICTURES:
            raise InvalidInput(f"--plot: cannot draw {plot.name!r}. End its name with .png or .svg.")
        if not plot.parent.is_dir():
            raise InvalidInput(f"--plot: there is no folder {plot.parent}. Create it first.")


def _policies(names: Sequence[str]) -> list["ApplyPolicyRequest"]:
    from moorage_cli.policy_source import read_policy
    from moorage_wire.api_pb2 import ApplyPolicyRequest

    policies = {policy.origin: policy for policy in map(read_policy, names)}
    if len(policies) < len(names):
        raise InvalidInput("--policy: two have the same name. Give each once, or rename the file.")
    for policy in policies.values():
        policy.rules()
    return [ApplyPolicyRequest(source=policy.source, origin=name) for name, policy in policies.items()]


def _source(flags: dict[str, Any]) -> "Source":
    if flags["swf"]:
        from moorage_cli.simulation.swf import read_swf

        return read_swf(flags["swf"], flags["processors"])
    if flags["openb_pods"]:
        from moorage_cli.simulation.openb import read_openb

        return read_openb(flags["openb_nodes"], flags["openb_pods"], timed=not flags["inflate"])
    if flags["philly"]:
        from moorage_cli.simulation.philly import read_philly

        return read_philly(flags["philly"], flags["nodes"], flags["gpus_per_node"])
    if flags["scenario"]:
        from moorage_cli.simulation.scenario import read_scenario

        return read_scenario(flags["scenario"])
    from moorage_cli.connecting import connect
    from moorage_cli.simulation.history import read_history

    since_seconds = parse_duration(flags["since"], "--since")
    with connect() as client:
        return read_history(client, since_seconds)
