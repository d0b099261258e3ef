import numpy as np
import pytest

from ops.bench.shared_workloads import Batch, Runs, Size, Workload, misallocation

CPU = Size(1, 1)
# Queue a is owed three of the four CPUs for as long as it wants them.
WORKLOAD = Workload(4, CPU, {"a": 3, "b": 1}, [Batch("a", 6, CPU, 100), Batch("b", 2, CPU, 100)])


def runs(first, second):
    start = np.repeat([0, 100], 4)
    return Runs(np.array([*first, *second]), np.ones(8), start, start + 100, np.ones(8, bool))


def test_shares_by_weight_lack_nothing():
    assert misallocation(WORKLOAD, runs("aaab", "aaab")) == pytest.approx(0)


def test_a_queue_that_is_passed_over_lacks_its_share_while_it_waits():
    assert misallocation(WORKLOAD, runs("aaaa", "aabb")) == pytest.approx(1 / 4 / 2)
