"""The CPU that all processes of an installation use while it has nothing to do."""

import time
from collections.abc import Iterator

from ops.bench.figures import Sample, Target
from ops.bench.installations import with_host_executor
from ops.bench.options import Options
from ops.bench.usage import CLIENT, metered
from ops.bench.workload import await_success, distinct_jobs, submit_new

_SETTLE_SECONDS = 2


def measure(options: Options) -> Iterator[Sample]:
    seconds = options.size(20, quick=4)
    with with_host_executor() as (installation, client):
        # Whatever starts only with the first job must be counted too.
        await_success(client, *submit_new(client, distinct_jobs(1)))
        time.sleep(_SETTLE_SECONDS)
        with metered(installation, settle_seconds=0) as usage:
            time.sleep(seconds)
    percent = {name: 100 * used / usage.seconds for name, used in usage.cpu_seconds.items() if name != CLIENT}
    yield Sample(f"share of a core over {seconds} s", sum(percent.values()), "%", Target("<", 3))
    for name, share in percent.items():
        yield Sample(f"of which {name}", share, "%")
