"""A steady load on an installation with short retention, to see that memory and disk level off."""

import asyncio
import itertools
import signal
import statistics
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import click
import psutil

from moorage import Client, JobSpec
from moorage_cli.local.private_postgres import PrivatePostgres
from moorage_ingester.pruning import TABLES
from moorage_platform.bus import EVENTS, SNAPSHOTS, SPECS, Bus
from moorage_platform.database import open_connection
from ops.bench.roles import JOBS, roles
from tests.support.installation import Installation
from tests.system.inside import ask_nats, environment_of

_MIB = 1 << 20
_SAMPLE_SECONDS = 10
_JOBS_PER_SUBMIT = 10
# Growth below either of these is noise.
_SHARE, _LEAST = {"MiB": 0.02, "rows": 0.1}, {"MiB": 1.5, "rows": 50.0}
_RETAINED = ("LOG_RETENTION", "FINISHED_JOB", "HISTORY", "SANDBOX")


@click.command()
@click.option("--minutes", default=20.0, show_default=True)
@click.option("--rate", default=20.0, show_default=True, help="Jobs per second, each a real process.")
@click.option("--retention", default=60, show_default=True, metavar="SECONDS", help="Of everything.")
def main(minutes: float, rate: float, retention: int) -> None:
    """Run jobs steadily. Exits with 1 if anything is larger in the last quarter than in the third."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    settings = {f"MOORAGE_{name}_SECONDS": str(retention) for name in _RETAINED}
    settings["MOORAGE_SNAPSHOT_SECONDS"] = str(retention / 4)
    samples: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    with Installation() as installation:
        installation.up("--cpu=16", env=settings)
        with Client(home=installation.home) as client:
            began, sampled_at = time.monotonic(), 0.0
            for number in itertools.count():
                if (elapsed := time.monotonic() - began) > 60 * minutes:
                    break
                _one_step(client, number)
                if elapsed > sampled_at + _SAMPLE_SECONDS:
                    sampled_at = elapsed
                    for key, value in _measure(installation).items():
                        samples[key].append(value)
                time.sleep(max(0.0, began + (number + 1) * _JOBS_PER_SUBMIT / rate - time.monotonic()))
    click.echo(f"{number * _JOBS_PER_SUBMIT:,} jobs in {minutes:g} minutes. The mean of each quarter:")
    growing = [key for key, values in samples.items() if _report(*key, values)]
    sys.exit(1 if growing else 0)


def _one_step(client: Client, number: int) -> None:
    """Names, keys and sets never repeat, so that whatever is kept for each of them shows."""
    job_set = f"set-{number}"
    specs = [
        JobSpec(["echo", job_set], name=f"job-{number}-{n}", key=f"key-{number}-{n}", job_set=job_set)
        for n in range(_JOBS_PER_SUBMIT - 2)
    ]
    failing = JobSpec(["false"], job_set=job_set, retries=1, backoff=0.001)
    *_, held = client.submit_many([*specs, failing, JobSpec(["true"], job_set=job_set, hold=True)])
    client.cancel(held)
    client.wait(job_set=job_set)
    client.jobs(job_set=job_set)


def _measure(installation: Installation) -> dict[tuple[str, str], float]:
    found: defaultdict[tuple[str, str], float] = defaultdict(float)
    for process, role in roles(installation).items():
        with suppress(psutil.Error):
            if role != JOBS:
                memory = process.memory_info()
                found[f"memory of {role}", "MiB"] += (memory.rss - memory.shared) / _MIB
    home = installation.home
    folders = {path.name: path for path in home.glob("nats/jetstream/*/streams/MOORAGE_*")}
    folders |= {"PostgreSQL's tables": home / "postgres/data/base", "the executor": home / "executor"}
    for name, folder in folders.items():
        found[f"disk of {name}", "MiB"] = _disk_use(folder) / _MIB
    found |= ask_nats(environment_of(installation, "api"), _count_messages)
    return found | asyncio.run(_count_rows(home))


async def _count_messages(bus: Bus) -> dict[tuple[str, str], float]:
    return {(name, "rows"): (await bus.stream_state(name)).messages for name in (EVENTS, SPECS, SNAPSHOTS)}


def _disk_use(folder: Path) -> int:
    total = 0
    with suppress(OSError):
        for path in folder.rglob("*"):
            with suppress(OSError):
                total += 512 * path.lstat().st_blocks
    return total


async def _count_rows(home: Path) -> dict[tuple[str, str], float]:
    postgres = PrivatePostgres(home / "postgres")
    connection = await open_connection(postgres.url())
    rows = {(name, "rows"): await connection.fetchval(f"SELECT count(*) FROM {name}") for name in TABLES}
    await connection.close()
    postgres.close()
    return rows


def _report(name: str, unit: str, values: list[float]) -> bool:
    """Whether it still grows."""
    size = len(values) / 4
    means = [statistics.fmean(values[int(n * size) : int((n + 1) * size)] or [0]) for n in range(4)]
    grows = means[3] - means[2] > max(_SHARE[unit] * means[2], _LEAST[unit])
    figures = "".join(f"{mean:10,.1f}" for mean in means)
    click.echo(f"  {name:30}{figures} {unit:5} {'GROWS' if grows else 'level'}")
    return grows


if __name__ == "__main__":
    main(prog_name="just soak")
