"""What tracing adds to the services' CPU time, for one large batch and for a storm of single submits."""

import os
from collections.abc import Iterator
from unittest import mock

from ops.bench.figures import Sample, Target, require
from ops.bench.installations import with_simulated_executors
from ops.bench.options import Options
from ops.bench.usage import CLIENT, metered
from ops.bench.workload import await_success, distinct_jobs, submit_new
from tests.metrics.collector import collecting


def measure(options: Options) -> Iterator[Sample]:
    sizes = options.size(50_000, quick=10_000), options.size(3_000, quick=1_000)
    for _ in range(options.repeats):
        plain = _cpu_seconds(*sizes)
        with collecting() as collector:
            settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "500"}
            with mock.patch.dict(os.environ, settings):
                traced = _cpu_seconds(*sizes)
        require(any(span.name == "round" for _, span in collector.spans), "Nothing was traced.")
        names = f"a batch of {sizes[0]:,}", f"{sizes[1]:,} single submits"
        for name, before, after, most in zip(names, plain, traced, (1.1, 1.25), strict=True):
            yield Sample(f"CPU with tracing over without: {name}", after / before, "x", Target("<=", most))
        yield Sample("spans in all", len(collector.spans))


def _cpu_seconds(batch: int, singles: int) -> list[float]:
    with with_simulated_executors(1, "--nodes=500") as (installation, client):
        await_success(client, *submit_new(client, distinct_jobs(1_000, "warm-up")))
        with metered(installation) as together:
            await_success(client, *submit_new(client, distinct_jobs(batch, "batch")))
        with metered(installation) as singly:
            await_success(client, *map(client.submit, distinct_jobs(singles, "single")))
    return [sum(usage.cpu_seconds.values()) - usage.cpu_seconds[CLIENT] for usage in (together, singly)]
