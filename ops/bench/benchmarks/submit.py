"""Distinct jobs through the SDK, from building their specs until the read model shows them."""

from collections.abc import Iterator

from ops.bench.figures import Sample, Target, require
from ops.bench.installations import without_executor
from ops.bench.options import Options
from ops.bench.usage import metered
from ops.bench.workload import distinct_jobs, submit_new


def measure(options: Options) -> Iterator[Sample]:
    count = options.size(100_000, quick=20_000)
    with without_executor() as (installation, client):
        for repeat in range(options.repeats):
            with metered(installation) as usage:
                last = submit_new(client, distinct_jobs(count, f"repeat-{repeat}"))[-1]
                # The read model follows the log in order, so the last job stands for all.
                [newest] = client.jobs(limit=1)
            require(newest.id == last.first, "The read model does not show the last job.")
            yield Sample(
                f"{count:,} jobs submitted and visible", count / usage.seconds, "/s", Target(">=", 20_000)
            )
            yield from usage.per_job(count)
