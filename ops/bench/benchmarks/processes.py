"""Real /bin/true processes on 8 slots, from building the jobs to the last end, beside xargs and HyperQueue.

Moorage syncs its log and gives each job output files. HyperQueue keeps no journal here. The contenders take
turns within each repeat, so that each ratio compares like load with like.
"""

from collections.abc import Iterator

from ops.bench import process_peers
from ops.bench.figures import RATIO, Sample, Skipped, Target
from ops.bench.installations import with_host_executor
from ops.bench.options import Options
from ops.bench.usage import metered
from ops.bench.workload import await_success, distinct_jobs, submit_new

_SLOTS = 8
_HYPERQUEUE_MODES = {
    "without output files": (False, Target(">", 1)),
    "with output files": (True, Target(">=", 2)),
}


def measure(options: Options) -> Iterator[Sample]:
    count = options.size(5_000, quick=500)
    with with_host_executor(f"--cpu={_SLOTS}") as (installation, client):
        await_success(client, *submit_new(client, distinct_jobs(1, "first")))
        for repeat in range(options.repeats):
            position = client.status().position
            with metered(installation) as usage:
                await_success(client, *submit_new(client, distinct_jobs(count, f"repeat-{repeat}")))
            rate, bare = count / usage.seconds, process_peers.xargs_rate(count, _SLOTS)
            yield Sample(f"Moorage, {count:,} jobs", rate, "/s")
            yield Sample(f"xargs -P{_SLOTS} -n1", bare, "/s")
            yield Sample("share of xargs' rate", 100 * rate / bare, "%")
            if options.hyperqueue:
                for mode, (keeps_output, target) in _HYPERQUEUE_MODES.items():
                    theirs = process_peers.hyperqueue_rate(options.hyperqueue, count, _SLOTS, keeps_output)
                    yield Sample(f"HyperQueue {mode}", theirs, "/s")
                    yield Sample(f"Short processes, over HyperQueue {mode}", rate / theirs, RATIO, target)
            yield Sample("jobs per commit", count / (client.status().position - position))
            yield from usage.per_job(count)
    if not options.hyperqueue:
        raise Skipped("the comparison with HyperQueue, which is the target. Give --hyperqueue.")
