"""From a parent's last act until its dependant's process reads the clock, on an idle installation."""

from collections.abc import Iterator

from moorage import JobSpec
from ops.bench.figures import Sample, Target
from ops.bench.installations import with_host_executor
from ops.bench.options import Options
from ops.bench.workload import await_success

# The parent lasts long enough for every service to finish with its start and go back to sleep.
_PARENT = ["sh", "-c", "sleep 0.2; exec date +%s%N"]


def measure(options: Options) -> Iterator[Sample]:
    with with_host_executor() as (_installation, client):
        for _ in range(options.size(50, quick=10)):
            parent = JobSpec(_PARENT)
            jobs = client.submit_many([parent, JobSpec(["date", "+%s%N"], after_ok=parent)])
            await_success(client, *jobs)
            exited_ns, started_ns = (int(b"".join(client.logs(job))) for job in jobs)
            yield Sample("parent's exit to start", (started_ns - exited_ns) / 1e6, "ms", Target("<=", 20))
