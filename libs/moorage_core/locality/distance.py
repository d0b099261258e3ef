"""How far apart two nodes are, and what it costs to move a byte between them."""

import numpy as np

from moorage_core.columns import Column
from moorage_core.fleet import NO_RACK, Nodes

DISTANCES = ("node", "rack", "cluster", "far")
# A byte's cost within a rack, between the racks of a cluster, and between clusters.
IN_RACK, IN_CLUSTER, FAR = 1, 2, 10
COSTS = np.array([0, IN_RACK, IN_CLUSTER, FAR], float)


def distances(nodes: Nodes, one: Column, other: Column) -> Column:
    """Indices into DISTANCES."""
    same_rack = (nodes.rack[one] == nodes.rack[other]) & (nodes.rack[one] != NO_RACK)
    return np.select([one == other, same_rack, nodes.cluster[one] == nodes.cluster[other]], [0, 1, 2], 3)


def sums_by(group: Column, place: Column, amounts: Column) -> Column:
    """For each entry, the sum over all entries with the same group and place."""
    pairs = np.unique(group.astype(np.int64) << 32 | place.astype(np.uint32), return_inverse=True)[1]
    sums: Column = np.bincount(pairs, amounts)[pairs]
    return sums


def reading_costs(nodes: Nodes, reader: Column, holder: Column, sizes: Column) -> Column:
    """[distance, chunk]: what reading all its chunks costs this chunk's reader, at that distance from it.

    That is exact for a node with none of the reader's chunks any nearer, and otherwise too high.
    """
    on_node = sums_by(reader, holder, sizes)
    on_rack = np.where(nodes.rack[holder] == NO_RACK, on_node, sums_by(reader, nodes.rack[holder], sizes))
    on_cluster = sums_by(reader, nodes.cluster[holder], sizes)
    far = FAR * np.bincount(reader, sizes)[reader]
    in_cluster = far - (FAR - IN_CLUSTER) * on_cluster
    in_rack = in_cluster - (IN_CLUSTER - IN_RACK) * on_rack
    return np.array([in_rack - IN_RACK * on_node, in_rack, in_cluster, far])
