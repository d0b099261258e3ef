"""From an SDK submit on an idle installation until the job's process reads the clock."""

import time
from collections.abc import Iterator

from moorage import JobSpec
from ops.bench.figures import Sample, Target
from ops.bench.installations import with_host_executor
from ops.bench.options import Options
from ops.bench.workload import await_success

# Long enough for every service to finish with the last job and go back to sleep.
_PAUSE_SECONDS = 0.2


def measure(options: Options) -> Iterator[Sample]:
    with with_host_executor() as (_installation, client):
        for _ in range(options.size(50, quick=10)):
            time.sleep(_PAUSE_SECONDS)
            submitted_ns = time.time_ns()
            job = client.submit(JobSpec(["date", "+%s%N"]))
            await_success(client, job)
            started_ns = int(b"".join(client.logs(job)))
            yield Sample("submit to start", (started_ns - submitted_ns) / 1e6, "ms", Target("<=", 10))
