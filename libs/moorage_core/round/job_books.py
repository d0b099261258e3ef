"""What the kernels know of the jobs, their lines and their queues."""

from moorage_core.round.structs import (
    Bytes,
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


class Lines(Struct):
    # The arrays may go on past this.
    count: int
    # From the state.
    queue: Indices
    user: Indices
    shape: Indices
    gang_size: Indices
    unit_size: Indices
    mixed: Flags
    surplus: Flags
    topology: Indices
    time_limit_us: Ints
    max_running: Ints
    limit: Indices
    avoided: IndexGrid
    # From the policy. Levels number the class priorities, from 0 up.
    level: Indices
    levels: int
    precedence: Floats
    evictable: Flags
    cooldown_us: Ints

    # Its waiting units, as a list of rows, oldest first.
    head: Indices
    tail: Indices
    waiting: Indices
    # The row that last joined it out of order.
    hint: Indices
    # Its jobs on nodes, less those that are leaving.
    running: Indices
    # The lines with waiting units, and each one's place among them.
    active: Indices
    active_at: Indices
    active_count: int
    # 1 if the empty nodes could hold its unit, -1 if not, 0 if that is not yet known.
    possible: Indices
    # Likewise, whether the nodes that it does not avoid could.
    avoids: Indices
    # By `limit`: the jobs on nodes, those with a claim, and the round in which the latter were counted.
    limit_used: IntGrid
    served_in: Ints
    # The pass of victim searches in which it last had one.
    searched_in: Ints
    verdict: Bytes
    # For a verdict about a cap or a rate: the tree's node and column, and the row that it is kept for.
    blame: IndexGrid
    # Whatever round/ordering.py learns, per line and per user.
    learned: FloatGrid
    user_learned: FloatGrid


class Rows(Struct):
    # The arrays may go on past this.
    count: int
    # From the state.
    line: Indices
    member: Indices
    group_size: Indices
    state: Bytes
    cause: Bytes
    gates: Bytes
    leased_node: Indices
    leased_devices: Masks
    since_us: Ints
    leased_us: Ints
    # The rows that changed since the last round, ascending; and how many rows there were.
    changed: Ints
    changed_count: int
    followed: int

    mark: Bytes
    ahead: Indices
    behind: Indices
    # The line that counts it, which an event may since have changed.
    listed: Indices
    # Where it is, also if this round has put it there.
    node: Indices
    devices: Masks
    # The units that back off, as one list.
    sleepers_head: Indices
    sleepers_tail: Indices
    next_waking_us: int
    evictable_count: int


class Tree(Struct):
    """Its nodes are the queues, the pools, and last the root. Its columns are resources, then GPU models."""

    parent: Indices
    depth: Indices
    pool: Indices
    upward: Indices  # every node, children first
    first_child: Indices
    next_sibling: Indices
    # How many children and lines it has.
    entries: Ints
    # It or an ancestor is cordoned; has a cap or a rate.
    closed: Flags
    limited: Flags
    weight: Floats
    scale: FloatGrid
    total: FloatGrid
    cap: IntGrid
    guarantee: IntGrid
    # The larger of its guarantee and its stated deserved amount, and whether the latter is stated.
    promise: IntGrid
    stated: FlagGrid
    promised: Flags
    rate: Floats
    burst: Floats
    tokens: Floats
    refilled_us: int

    # From the state, per queue; and each model column's place in `own_gpus`.
    own_used: IntGrid
    own_past: FloatGrid
    own_gpus: IntGrid
    models: Indices

    # What leaving jobs hold, including children's. It and Nodes.freeing are unknown in a new tree.
    freeing: IntGrid
    knows_freeing: bool

    # Worked out in each round, including children's.
    used: IntGrid
    past: FloatGrid
    # What claims add to `used` and leaving jobs take off; the claims alone.
    soon: IntGrid
    claimed: IntGrid
    # `soon`, as the search for the present claim began.
    soon_before: IntGrid
    # In that search, the reluctance to evict the first of its jobs that was looked at; 0 if none was.
    reluctance: Floats
    # The row for which the room under a cap is kept, or NONE.
    kept_for: IndexGrid
    demand: FloatGrid
    deserved: FloatGrid
    evictable: Ints
    oldest: Indices
    misses: Ints
    reservations: Indices
