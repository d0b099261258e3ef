"""From a submit on an idle installation until the job's process reads the clock, beside Slurm's srun.

The SDK is timed from a call on a client that is connected. `moorage run` and `srun` are timed from before
their processes start, so they are the like pair.
"""

import time
from collections.abc import Callable, Iterator
from statistics import median

from moorage import JobSpec
from ops.bench import process_peers
from ops.bench.figures import RATIO, Sample, Skipped, Target
from ops.bench.installations import with_host_executor
from ops.bench.options import Options
from ops.bench.workload import await_success

# Long enough for every service to finish with the last job and go back to sleep.
_PAUSE_SECONDS = 0.2
_CLOCK = ("date", "+%s%N")
_TWICE = Target(">=", 2)


def measure(options: Options) -> Iterator[Sample]:
    runs = options.size(20, quick=5)
    with with_host_executor() as (installation, client):

        def through_sdk() -> int:
            await_success(client, job := client.submit(JobSpec(_CLOCK)))
            return int(b"".join(client.logs(job)))

        def through_cli() -> int:
            return int(installation.cli("run", "--", *_CLOCK).stdout)

        for _ in range(options.repeats):
            sdk, cli = (median(_milliseconds(way) for _ in range(runs)) for way in (through_sdk, through_cli))
            yield Sample("SDK submit to start", sdk, "ms", Target("<=", 10))
            yield Sample("`moorage run` to start", cli, "ms")
            if options.slurm:
                srun = 1e3 * median(process_peers.srun_seconds(options.slurm, runs, _PAUSE_SECONDS))
                yield Sample("`srun` to start", srun, "ms")
                yield Sample("Idle start from the SDK, over srun", srun / sdk, RATIO, _TWICE)
                yield Sample("Idle start from the command line, over srun", srun / cli, RATIO, _TWICE)
    if not options.slurm:
        raise Skipped("the comparison with srun. Give --slurm.")


def _milliseconds(read_clock_in_job: Callable[[], int]) -> float:
    time.sleep(_PAUSE_SECONDS)
    submitted_ns = time.time_ns()
    return (read_clock_in_job() - submitted_ns) / 1e6
