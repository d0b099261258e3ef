"""The command line of `just faults`."""

import shutil
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

import click

from ops.bench.stored_log import read_log
from ops.faults.cluster import Cluster, replicated
from ops.faults.disks import enter_own_mounts
from ops.faults.faults import Faults
from ops.faults.load import JOB_SET, Load
from ops.faults.verdict import Mark, findings, job_records

_RECOVERY_SECONDS = 180
_SHOWN = 5


@click.command()
@click.option("--faults", "count", default=200, show_default=True, type=click.IntRange(0), metavar="N")
@click.option("--seed", default=1, show_default=True, help="Chooses the faults, but not their timing.")
@click.option("--rate", default=5.0, show_default=True, help="Submits per second.")
@click.option("--only", multiple=True, metavar="FAULT", help="Such as freeze_leader.  [default: all]")
@click.option("--logs", type=click.Path(file_okay=False, path_type=Path), help="Keep every log here.")
def main(count: int, seed: int, rate: float, only: tuple[str, ...], logs: Path | None) -> None:
    """Strike a replicated installation with faults while real jobs run, then check every promise.

    Only root gets the small disks that a full disk needs. Exits with 1 if a promise was broken.
    """
    if not (own_disks := enter_own_mounts()):
        click.echo("No disk will be filled, since this user may not mount one.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    random = Random(seed)
    with replicated(own_disks, MOORAGE_SNAPSHOT_SECONDS="20") as cluster:
        click.echo(f"Running in {cluster.folder}")
        try:
            with Load(cluster, Random(seed), rate) as load:
                _strike(cluster, load, Faults(cluster, load, random, own_disks), random, count, only)
                broken = _judge(cluster, load)
        finally:
            if logs:
                shutil.copytree(cluster.installation.home / "logs", logs, dirs_exist_ok=True)
    for promise, breaches in broken.items():
        click.echo(f"{len(breaches):5} {promise}" + "".join(f"\n        {one}" for one in breaches[:_SHOWN]))
    sys.exit(1 if any(broken.values()) else 0)


def _strike(
    cluster: Cluster, load: Load, faults: Faults, random: Random, count: int, only: tuple[str, ...]
) -> None:
    weights = {
        fault: weight for fault, weight in faults.weights.items() if not only or fault.__name__ in only
    }
    if unknown := set(only) - {fault.__name__ for fault in weights}:
        known = ", ".join(fault.__name__ for fault in faults.weights)
        raise click.BadParameter(f"there is no {min(unknown)}. Choose from {known}.", param_hint="--only")
    chosen = random.choices(list(weights), list(weights.values()), k=count)
    for number, fault in enumerate(chosen, 1):
        click.echo(f"{time.strftime('%H:%M:%S')} {number:4} {fault.__name__} ", nl=False)
        click.echo(fault(), nl=False)
        mended, probe = time.monotonic(), load.probe()
        cluster.wait(probe.done, _RECOVERY_SECONDS)
        probe.result()
        click.echo(f": a new job had run {time.monotonic() - mended:.1f} s later")
    tally = Counter(fault.__name__ for fault in chosen)
    click.echo(f"{count} faults: " + ", ".join(f"{times} {name}" for name, times in tally.most_common()))


def _judge(cluster: Cluster, load: Load) -> dict[str, list[str]]:
    cluster.await_whole()
    with suppress(TimeoutError):  # The jobs that have not ended are then named below.
        cluster.wait((finished := load.finish()).done, _RECOVERY_SECONDS)
        finished.result()
    commits = cluster.ask_nats(read_log)
    last = max(position for position, _, _ in job_records(commits))
    with cluster.client() as client, suppress(TimeoutError):
        listed: dict[int, str] = {job.id: job.state for job in client.jobs(job_set=JOB_SET)}
        final = [event.id for event in client.events(start=last) if event.job][-1]
        for seen in load.told.watched.values():
            cluster.wait(lambda: any(event.id == final for event in seen[::-1]), _RECOVERY_SECONDS)  # noqa: B023
    marks = list(map(Mark.read, load.marks.read_text().splitlines()))
    click.echo(f"{len(listed)} jobs, {len(commits)} commits, {commits[-1].epoch} leaders")
    for crash in cluster.crashes:
        click.echo(f"Restarted: {crash}")
    tracebacks = [one.name for one in cluster.members.values() if b"Traceback" in one.log.read_bytes()]
    return findings(load.told, marks, commits, listed) | {"logs with a traceback": tracebacks}


if __name__ == "__main__":
    main(prog_name="just faults")
