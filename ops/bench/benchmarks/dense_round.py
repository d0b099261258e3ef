"""The benchmark `round` under the policy `dense`."""

from collections.abc import Iterator

from ops.bench.benchmarks.round import measure_under
from ops.bench.figures import Sample
from ops.bench.options import Options


def measure(options: Options) -> Iterator[Sample]:
    return (sample._replace(target=None) for sample in measure_under("dense", options))
