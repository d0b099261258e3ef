"""Real /bin/true processes beside Slurm, on equal slots: 8, and the 1,000 at which Slurm is quickest.

Slurm runs one array, keeps no output and no accounting, and is cut off after a while. Moorage runs distinct
jobs, syncs its log and gives each job output files.
"""

import time
from collections.abc import Iterator

from ops.bench import process_peers
from ops.bench.figures import RATIO, Sample, Skipped, Target
from ops.bench.installations import with_host_executor
from ops.bench.options import Options
from ops.bench.workload import await_success, distinct_jobs, submit_new

# For each number of slots, the seconds that Slurm gets. It needs a while to reach its pace on many.
_SLURM_SECONDS = {8: 8, 1_000: 20}
_SLURM_JOBS = 1_000


def measure(options: Options) -> Iterator[Sample]:
    if not options.slurm:
        raise Skipped("the comparison with Slurm. Give --slurm.")
    count = options.size(5_000, quick=500)
    for slots, seconds in _SLURM_SECONDS.items():
        with with_host_executor(f"--cpu={slots}") as (_installation, client):
            await_success(client, *submit_new(client, distinct_jobs(1, "first")))
            for repeat in range(options.repeats):
                started = time.perf_counter()
                await_success(client, *submit_new(client, distinct_jobs(count, f"repeat-{repeat}")))
                rate, bare = count / (time.perf_counter() - started), process_peers.xargs_rate(count, slots)
                theirs = process_peers.slurm_rate(
                    options.slurm, options.size(_SLURM_JOBS, 40), slots, seconds
                )
                yield Sample(f"{slots:,} slots: Moorage", rate, "/s")
                yield Sample(f"{slots:,} slots: Slurm", theirs, "/s")
                yield Sample(
                    f"Short processes on {slots:,} slots, over Slurm", rate / theirs, RATIO, Target(">=", 10)
                )
                yield Sample(f"{slots:,} slots: share of xargs' rate", 100 * rate / bare, "%")
