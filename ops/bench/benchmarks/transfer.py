"""A job's output and one of its files on their way to a client: speed, CPU and memory."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from moorage import JobSpec
from ops.bench.figures import Sample, Target, require
from ops.bench.installations import with_host_executor
from ops.bench.options import Options
from ops.bench.usage import metered
from tests.support.installation import Installation

_MB = 1_000_000
_ON_THE_WAY = ("api", "executor", "executor-api", "nats")
_SAMPLE_SECONDS = 0.05


def measure(options: Options) -> Iterator[Sample]:
    size = options.size(900, quick=200) * _MB
    with with_host_executor() as (installation, client), tempfile.TemporaryDirectory() as folder:
        command = ["sh", "-c", f"head -c {size} /dev/urandom | tee data"]
        job = client.run(JobSpec(command, working_directory="")).id
        target = Path(folder, "data")
        transfers: dict[str, Callable[[], int]] = {
            "logs": lambda: sum(map(len, client.logs(job))),
            "files get": lambda: client.download(job, "data", target).bytes,
        }
        for _ in range(options.repeats):
            for name, transfer in transfers.items():
                with _memory_growth(installation) as growth, metered(installation, settle_seconds=0) as usage:
                    moved = transfer()
                require(moved == size, f"{name} moved {moved:,} of {size:,} bytes.")
                target.unlink(missing_ok=True)
                megabytes = size // _MB
                yield Sample(f"{name}: {megabytes} MB", megabytes / usage.seconds, "MB/s", Target(">=", 100))
                yield Sample(f"{name}: CPU per MB", 1e3 * sum(usage.cpu_seconds.values()) / megabytes, "ms")
                yield Sample(f"{name}: peak memory added", max(growth) / _MB, "MB", Target("<", 150))


@contextmanager
def _memory_growth(installation: Installation) -> Iterator[list[int]]:
    """Samples of how far the client and the services on the way have grown, together."""
    processes = [psutil.Process(), *(psutil.Process(installation.pid(name)) for name in _ON_THE_WAY)]
    before, growth, done = _resident(processes), [0], threading.Event()

    def sample() -> None:
        with suppress(psutil.Error):
            while not done.wait(_SAMPLE_SECONDS):
                growth.append(_resident(processes) - before)

    threading.Thread(target=sample).start()
    try:
        yield growth
    finally:
        done.set()


def _resident(processes: list[psutil.Process]) -> int:
    return sum(process.memory_info().rss for process in processes)
