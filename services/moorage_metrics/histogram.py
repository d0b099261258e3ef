"""A Prometheus histogram that takes its samples an array at a time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.utils import floatToGoString

# From a lone job's start to a week in the queue.
JOB_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2, 10, 60, 300, 1800, 3600, 4 * 3600, 86_400, 7 * 86_400)
STEP_SECONDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Histogram:
    def __init__(self, name: str, documentation: str, bounds: Sequence[float]) -> None:
        self._name, self._documentation = name, documentation
        self._bounds = np.array([*bounds, np.inf])
        self._counts = np.zeros(self._bounds.size, np.int64)
        self._sum = 0.0

    def observe(self, seconds: ArrayLike) -> None:
        # Differences between two machines' clocks can be negative.
        samples = np.maximum(np.asarray(seconds, float), 0.0)
        self._counts += np.bincount(self._bounds.searchsorted(samples), minlength=self._counts.size)
        self._sum += float(samples.sum())

    def family(self) -> HistogramMetricFamily:
        buckets = list(zip(map(floatToGoString, self._bounds), self._counts.cumsum().tolist(), strict=True))
        return HistogramMetricFamily(self._name, self._documentation, buckets, self._sum)
