"""The bytes that a gang reads from other nodes, against Vineyard's rule, on skewed and unequal chunks.

That rule lays the chunks end to end by host name, cuts them into runs of equal count, and sends each rank
to the host in the middle of its run. It is given every node that it asks for, whatever the node's size.
The largest share shows that locality is not bought by giving some ranks most of the work.
"""

from collections.abc import Iterator

import numpy as np

from moorage_core.columns import Column
from moorage_core.jobs import holds_node
from moorage_core.warmup import warm_up
from ops.bench import data_workloads as data
from ops.bench.figures import Sample, Target, require
from ops.bench.options import Options
from ops.bench.stepping import timed_step

# Nodes, chunks and ranks. A node holds eight ranks.
_CASES = ((4, 24, 4), (8, 64, 8), (16, 128, 16), (16, 400, 32), (64, 1000, 64), (32, 256, 8))
_SKEW = 1.0


def measure(options: Options) -> Iterator[Sample]:
    warm_up()
    all_ours = all_theirs = 0.0
    for nodes, chunks, ranks in _CASES:
        seeds = range(options.size(20, quick=3))
        ours, theirs, our_share, their_share, least = np.mean(
            [_compare(seed, nodes, chunks, ranks) for seed in seeds], axis=0
        )
        all_ours, all_theirs = all_ours + ours, all_theirs + theirs
        case = f"{nodes} nodes, {chunks} chunks, {ranks} ranks"
        yield Sample(f"{case}: remote", 100 * ours, "%")
        yield Sample(f"{case}: remote by Vineyard's rule", 100 * theirs, "%")
        yield Sample(f"{case}: remote under any rule, at least", 100 * least, "%")
        yield Sample(f"{case}: largest share over the mean", our_share)
        yield Sample(f"{case}: the same by Vineyard's rule", their_share)
    yield Sample(
        "remote bytes over Vineyard's", all_ours / all_theirs, target=Target("<=", 0.5, guarantee=True)
    )
    for _ in range(options.repeats):
        yield from _time_largest(options.size(10_000, quick=1_000))


def vineyard(holders: Column, ranks: int) -> tuple[Column, Column]:
    """For each chunk, its rank and that rank's node."""
    order, run = holders.argsort(kind="stable"), -(-holders.size // ranks)
    middles = run * np.arange(ranks) + (run + 1) // 2
    targets = holders[order[np.where(middles > holders.size, 0, middles - 1)]]
    rank = order.argsort() // run
    return rank, targets[rank]


def _compare(seed: int, nodes: int, chunks: int, ranks: int) -> tuple[float, ...]:
    holders, sizes = data.skewed_chunks(np.random.default_rng(seed), nodes, chunks, _SKEW)
    leader = data.fleet(nodes, cpus=8, per_rack=8)
    state, total = leader.state, sizes.sum()
    timed_step(
        leader, data.registration("set", holders, sizes), data.submission([data.reader("set", gang=ranks)])
    )
    require(holds_node(state.jobs.state).all(), "The gang did not start.")
    rows, held_on, read = data.inputs_of(state)
    require(read.sum() == total, "The ranks were not given every chunk once.")
    rank, targets = vineyard(holders, ranks)
    return (
        data.traffic(state, state.jobs.node[rows], held_on, read)[0] / total,
        data.traffic(state, targets, holders, sizes)[0] / total,
        np.bincount(rows, read).max() * ranks / total,
        np.bincount(rank, sizes).max() * ranks / total,
        # With fewer ranks than holders, the smallest holders have none.
        np.sort(np.bincount(holders, sizes))[:-ranks].sum() / total,
    )


def _time_largest(ranks: int) -> Iterator[Sample]:
    leader = data.fleet(ranks, cpus=8, per_rack=40)
    registration = data.registration(
        "set", *data.skewed_chunks(np.random.default_rng(0), ranks, 10 * ranks, _SKEW)
    )
    case = f"{10 * ranks} chunks"
    yield Sample(f"{case}: register", timed_step(leader, registration).seconds, "s")
    step = timed_step(leader, data.submission([data.reader("set", tasks=ranks)]))
    require(step.placed == ranks, "Not every task started.")
    yield Sample(f"{case}: share out among {ranks} tasks, and place them", step.seconds, "s")
