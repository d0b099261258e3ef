"""The flow network for jobs of one shape, and the placement that its cheapest flow stands for.

A job flows to a node with its chunks, to their rack or their cluster, or to anywhere, and from there down
to a node and one of its slots. Jobs without chunks are all alike, and start from anywhere.
"""

from typing import NamedTuple

import numpy as np

from moorage_core.columns import I8, Column
from moorage_core.fleet import NO_RACK, Nodes
from moorage_core.locality.distance import reading_costs

# Costs become whole numbers up to this. The solver multiplies them by the number of vertices, and more.
_RESOLUTION = 1 << 30


class Slots(NamedTuple):
    """Room for one job each, by node. No slot costs less than the one before it on its node."""

    node: Column
    price: Column


class Reads(NamedTuple):
    """One entry per chunk. `cost` is that of moving it within a rack."""

    job: Column
    holder: Column
    cost: Column


def cheapest_placement(nodes: Nodes, jobs: int, slots: Slots, reads: Reads) -> Column:
    """A node for each job, at the least sum of prices and reading costs. There must be enough slots."""
    places = _places(nodes)
    readers, reader_of = np.unique(reads.job, return_inverse=True)
    reader, target, cost = _wishes(nodes, places, reads._replace(job=reader_of))
    root = int(places[-1, 0])
    takers = np.bincount(target, minlength=root + 1)
    takers[root] = jobs
    slots = _worth_having(slots, places, takers)
    if not readers.size:
        return slots.node

    # Vertices are the places, then the sink, then the readers.
    sink, used = root + 1, np.unique(slots.node)
    is_reachable = np.zeros(sink, bool)
    is_reachable[places[:, used]] = True
    reader, target, cost = (column[is_reachable[target]] for column in (reader, target, cost))
    above, below = np.divmod(np.unique(places[1:, used] * sink + places[:-1, used]), sink)
    above, below = above[above != below], below[above != below]
    runs = np.flatnonzero((np.diff(slots.node, prepend=-1) != 0) | (np.diff(slots.price, prepend=0) != 0))
    supply = np.concatenate((np.zeros(root, I8), [jobs - readers.size, -jobs], np.ones(readers.size, I8)))
    flow = _solve(
        supply,
        tail=np.concatenate((sink + 1 + reader, slots.node[runs], above)),
        head=np.concatenate((target, np.full(runs.size, sink), below)),
        capacity=np.concatenate(
            (np.ones(reader.size, I8), np.diff(runs, append=slots.node.size), np.full(above.size, jobs))
        ),
        cost=np.concatenate((cost, slots.price[runs] - slots.price.min(), np.zeros(above.size))),
    )
    chosen, bound_for = flow[: reader.size] > 0, np.full(jobs, root)
    bound_for[readers[reader[chosen]]] = target[chosen]
    return _match(places, bound_for, np.repeat(slots.node[runs], flow[reader.size :][: runs.size]))


def rank_within(groups: Column) -> Column:
    """For each entry, how many before it are of the same group."""
    order = groups.argsort(kind="stable")
    ordered, ranks = groups[order], np.empty(groups.size, I8)
    ranks[order] = np.arange(groups.size) - ordered.searchsorted(ordered)
    return ranks


def _places(nodes: Nodes) -> Column:
    """[distance, node]: the vertices of the node, its rack, its cluster and anywhere."""
    own, clusters_from = np.arange(nodes.size), nodes.size + len(nodes.racks)
    rack = np.where(nodes.rack == NO_RACK, own, nodes.size + nodes.rack)
    cluster = clusters_from + nodes.cluster
    if (cluster == cluster[0]).all():
        return np.array([own, rack, *np.full((2, nodes.size), clusters_from)], I8)
    return np.array([own, rack, cluster, np.full(nodes.size, clusters_from + len(nodes.clusters))], I8)


def _wishes(nodes: Nodes, places: Column, reads: Reads) -> tuple[Column, Column, Column]:
    """Each arc's reader, vertex and cost. Where two levels are one vertex, the nearer counts."""
    vertices = int(places[-1, 0]) + 1
    pairs, first = np.unique(reads.job * vertices + places[:, reads.holder], return_index=True)
    reader, target = np.divmod(pairs, vertices)
    cost = reading_costs(nodes, *reads).reshape(-1)[first]
    # What a reader pays wherever it goes would only use up resolution.
    least = np.full(reads.job.max(initial=0) + 1, np.inf)
    np.minimum.at(least, reader, cost)
    return reader, target, cost - least[reader]


def _worth_having(slots: Slots, places: Column, takers: Column) -> Slots:
    """In each place, only as many of the cheapest as there are jobs with a reason to go there."""
    order = slots.price.argsort(kind="stable")
    kept = np.zeros(order.size, bool)
    for vertex in places[:, slots.node[order]]:
        wanted = np.flatnonzero(takers[vertex])
        kept[order[wanted[rank_within(vertex[wanted]) < takers[vertex[wanted]]]]] = True
    return Slots(slots.node[kept].astype(I8), slots.price[kept])


def _solve(supply: Column, tail: Column, head: Column, capacity: Column, cost: Column) -> Column:
    """By LEMON's cost scaling, whose time depends little on what the costs are."""
    from pylmcf.pylmcf_cpp import lmcf_cost_scaling  # Here, so that only a policy that optimises loads it.

    vertices, ends = np.unique(np.concatenate((tail, head)), return_inverse=True)
    tail, head = ends.reshape(2, -1)
    order, flow = (tail * vertices.size + head).argsort(kind="stable"), np.empty(tail.size, I8)
    whole = np.rint(cost * (_RESOLUTION / (cost.max() or 1.0)))
    flow[order] = lmcf_cost_scaling(
        supply[vertices], *(column[order].astype(I8) for column in (tail, head, capacity, whole))
    )
    return flow


def _match(places: Column, bound_for: Column, taken: Column) -> Column:
    """Deals the slots that are `taken` out to the jobs, the choosiest first. Within a place, any will do."""
    placement, waiting = np.empty(bound_for.size, I8), np.arange(bound_for.size)
    for vertex_of in places:
        offered, jobs = vertex_of[taken], waiting[np.isin(bound_for[waiting], vertex_of)]
        wanted = np.bincount(bound_for[jobs], minlength=places[-1, 0] + 1)
        given = rank_within(offered) < wanted[offered]
        placement[jobs[bound_for[jobs].argsort(kind="stable")]] = taken[given][
            offered[given].argsort(kind="stable")
        ]
        taken, waiting = taken[~given], np.setdiff1d(waiting, jobs, assume_unique=True)
    return placement
