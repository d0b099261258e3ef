"""What the kernels know of the nodes, and of where each shape fits.

A vector is a node's amount of each resource, followed by that of each GPU device.
"""

from moorage_core.round.heap import Heaps
from moorage_core.round.structs import (
    FlagGrid,
    Flags,
    FloatGrid,
    Floats,
    IndexGrid,
    Indices,
    IntGrid,
    Ints,
    Masks,
    Struct,
)


class Nodes(Struct):
    # From the state.
    capacity: IntGrid
    used: IntGrid
    device_used: IntGrid
    # The tree's column for its GPU model, or NONE.
    model: Indices

    # Vectors: what is unbooked; what leaving jobs add to that and claims take; and what, by `until`,
    # ending jobs add and a reservation takes.
    now: IntGrid
    soon: IntGrid
    later: IntGrid
    until: Ints
    # Index into Holders, and the round in which it was reserved.
    holder: Indices
    reserved_in: Ints
    reserved_for: Indices  # a row
    reserved: Indices  # a list
    reserved_count: int
    # Likewise, the outline of what was unbooked on each when it was reserved.
    reserved_outline: Indices
    favourites: Indices  # that list, of the round before
    favourite_count: int
    # Nodes whose vectors the next round must derive afresh.
    is_touched: Flags
    touched: Indices  # a list
    touched_count: int
    # The latest round that began with a claim on it.
    claimed_in: Ints

    # What any job may take: the resources, then the whole devices, then the largest share of one.
    free: IntGrid
    # A node's cost is base_cost plus unit_cost times what is free.
    unit_cost: Floats  # [resource]
    base_cost: Ints
    # The cost of weight 1.
    cost_unit: float
    # Measured load adds to that; see round/pricing.py. The weights are empty if it does not count.
    load_weights: Floats  # [resource]
    load_floor: float
    # The fraction expected in use with `load_booked` booked, and what each further unit adds.
    load: FloatGrid
    load_booked: IntGrid
    load_per_unit: FloatGrid
    spreads: bool
    key: Ints  # its cost, then its number
    order: Ints  # the keys, ascending
    # In that order, what is free, in outline. See round/outlines.py.
    outline: Indices
    # The nodes as a list, from the most recently changed on.
    changed: Ints
    newer: Indices
    older: Indices
    newest: int
    clock: int

    # Its jobs, as a list of rows.
    head: Indices
    tail: Indices
    leaving: Indices
    # The vector of what its leaving jobs hold.
    freeing: IntGrid
    # What its evictable jobs hold, and how cheap the cheapest is. Up to date unless `stale`.
    evictable: IntGrid
    cheapest: Floats
    stale: Flags
    by_cheapest: Ints


class Shapes(Struct):
    """As of `seen`, every node with a key below `floor` that fits the shape is on its shortlist."""

    demand: IntGrid  # as Nodes.free
    constraint: Indices
    allowed: FlagGrid  # [constraint, node]
    seen: Ints
    floor: Ints
    shortlist: IndexGrid  # by rising key
    listed: Indices
    # What this round has found out, if `noted_in` is this round: how many fit at most; the latest
    # reservation under which one fits, as of so many reservations; that no eviction could make room.
    noted_in: Ints
    most: Ints
    # Likewise within one domain of this level.
    most_together: Ints
    together_at: Indices
    window: Ints
    window_as_of: Ints
    barren: Flags
    # How far along Nodes.by_cheapest no eviction could make room.
    exhausted: Ints
    # How far along Search.freed no node will have room for it.
    spoken_for: Ints
    # The round in which no turn could help it any more, unless its jobs are short or may evict.
    dead_in: Ints
    # The value of Walk.headway when its looks last counted towards the budget.
    looked_in: Ints
    # By constraint. As of that clock, unless 0, what each of its nodes has free is under one of its ceilings.
    ceiling: IntGrid
    ceiling_as_of: Ints
    # How many nodes its shapes have looked at in vain since the ceiling was exact.
    missed: Ints
    # The nodes that it allows, and their count plus 1; NONE if they are many, and 0 until that is known.
    few: IndexGrid
    few_count: Ints
    # The round in which a unit of this kind last asked for a reservation.
    kind_asked_in: IntGrid  # [constraint, wants a GPU]


class Domains(Struct):
    """A level is a label, or a pair of them. A domain is the nodes that agree on it."""

    of_node: IndexGrid  # [level, node]; NONE without the label
    # The levels to try in turn. The last is ANYWHERE or the one that is required.
    levels: IndexGrid  # [topology, turn]
    turns: Indices  # [topology]
    copies: Ints  # [domain]
    free_copies: Ints  # [domain]
    ranking: Heaps


class Mix(Struct):
    """What round/mix.py has learned for the fragmentation cost. With no kinds, there is no such cost."""

    # The commonest shapes, by rising GPUs: their requests, their shares of the jobs, and per node a bit for
    # each that may go there.
    kinds: int
    request: IntGrid
    share: Floats
    welcome: Masks
    # Asked for with each thousandth of a GPU.
    cpu_per_gpu: float
    memory_per_gpu: float
    device_worth: Floats  # [thousandths free]
    # What a node's GPUs are worth on top, as some jobs can go to few others.
    scarcity: Floats
    # Each node's, as of its Nodes.changed.
    worth: Floats
    worth_as_of: Ints
    # The cost of a thousandth of a GPU lost; and the nodes compared before the search's stride doubles.
    weight: float
    breadth: int
