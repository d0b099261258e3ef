"""Everything that the round's kernels work on. They change only this, never the state.

A unit is what is placed as one: a lone job, a gang's minimum, or one surplus member. It is known by
its first row. A vector is a node's amount of each resource, followed by that of each GPU device.
"""

from moorage_core.round.batch_books import Batch
from moorage_core.round.input_books import InputBooks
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

NONE = -1
NEVER = (1 << 63) - 1
# As a topology level: no label to share.
ANYWHERE = -2

# The actions, numbered as in policy.rules.ACTIONS.
ENQUEUE, ALLOCATE, PREEMPT, RECLAIM, BACKFILL = range(5)

# Rows.mark: which list a row is in. A LEAVING job is on its node, and being stopped.
NOWHERE, WAITING, SLEEPING, CLAIMING, RUNNING, LEAVING = range(6)

# Lines.verdict: why its head stayed behind, if `served_in` is the latest round. CAP_KEPT: the room under
# the cap is kept for a job ahead of it. TOO_LARGE: it passes a cap by itself. THROTTLED: its array has as
# many running as it may.
UNSEEN, CORDONED, RATE, CAP, CAP_KEPT, NO_ROOM, TOO_LARGE, RESERVED, THROTTLED = range(9)

# Plan.claim_status.
OLD_CLAIM, NEW_CLAIM, REDEEMED, DROPPED = range(4)


class Heaps(Struct):
    """Binary min-heaps that lie side by side, ordered by rank and then by age."""

    start: Ints  # [heap]
    size: Ints  # [heap]
    rank: Floats  # [entry]
    age: Indices  # [entry]
    item: Indices  # [entry]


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
    favourites: Indices  # that list, of the round before
    favourite_count: int
    # Nodes whose vectors the next round must derive afresh.
    is_touched: Flags
    touched: Indices  # a list
    touched_count: int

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
    window: Ints
    window_as_of: Ints
    barren: Flags
    # How far along Nodes.by_cheapest no eviction could make room.
    exhausted: Ints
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


class Domains(Struct):
    """A level is a label, or a pair of them. A domain is the nodes that agree on it."""

    of_node: IndexGrid  # [level, node]; NONE without the label
    # The levels to try in turn. The last is ANYWHERE or the one that is required.
    levels: IndexGrid  # [topology, turn]
    turns: Indices  # [topology]
    copies: Ints  # [domain]
    free_copies: Ints  # [domain]
    ranking: Heaps


class Unit(Struct):
    """The one being served."""

    row: int
    line: int
    queue: int
    size: int
    # When it would have ended, as far as reservations are concerned.
    ends_us: int
    need: Ints  # [tree column]
    # The GPUs of each model that its members have taken so far.
    taken: Ints  # [tree column]
    # What goes with the victim that is being judged for it.
    forfeit: Ints  # [tree column]
    # Runs of members with one shape, the largest shape first.
    role_row: Indices
    role_size: Indices
    role_shape: Indices
    roles: int
    # Where its members must be.
    level: int
    domain: int
    # How far a scan of the nodes has got.
    last_node: int
    scanned: int


class Holders(Struct):
    """The units with a reservation. It outlasts the round only once it has cost another job its start."""

    row: Indices
    start_us: Ints
    nodes: Indices
    # One of them.
    node: Indices
    lasting: Flags
    # It came from the round before, and so lasts in any case.
    kept: Flags
    count: int
    # Those that lasted from the round before, until they are served.
    earlier: Indices
    earlier_count: int
    # Counts reservations across rounds.
    made: int


class Plan(Struct):
    """The tail of each list is the undo log of the unit being tried."""

    budget: int
    row: Indices
    node: Indices
    devices: Masks
    size: int
    claim_row: Indices
    claim_node: Indices
    claim_devices: Masks
    claim_status: Bytes
    claims: int
    old_claims: int
    # NONE for one that was reprieved. Those with the same leader go together.
    victim_row: Indices
    victim_leader: Indices
    victim_loss: Floats
    victim_claimant: Indices
    victims: int


class Search(Struct):
    """Scratch space."""

    vector: Ints
    nodes: Heaps
    rows: Heaps


class Settings(Struct):
    preempt: bool
    reclaim: bool
    backfill: bool
    strict: bool
    reservations: int
    horizon_us: int
    fair_share: bool
    entitled_first: bool
    overcommit: float
    sla_us: int
    # What being overdue takes off a line's precedence.
    overdue_boost: float
    responsive: bool
    # The fields of Responsiveness, in order.
    responsiveness: Floats


class Walk(Struct):
    """Where the round has got to. It returns to Python whenever the action changes, to be timed."""

    number: int
    now_us: int
    # When time alone could next let something start.
    wake_us: int
    level: int
    gathered: bool
    # Some queue's turn is put off until the others of this class have had theirs; and that time has come.
    deferred: bool
    lending: bool
    entitled_in: int
    # The line being served and the action that it is due, or NONE.
    line: int
    due: int
    from_holders: bool
    stopped: bool
    cut_short: bool
    # Something was held back by what this round's own decisions may have changed.
    contested: bool
    # Even with no decision made, the next pass would see things differently.
    learned: bool
    lowest_victim_level: int
    has_borrowers: bool
    # Nodes priced for victims in this round. Past its budget, lines take turns, in passes.
    priced: int
    # Nodes looked at in this round, for what later rounds will remember.
    looked: int
    # Counts the rounds that placed something or came to their end.
    headway: int
    claims_before: int
    search_pass: int
    searched: bool
    # The row that has waited longest, as the round began.
    oldest: int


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


class Trial(Struct):
    nodes: Nodes
    shapes: Shapes
    lines: Lines
    rows: Rows
    tree: Tree
    turns: Heaps  # one per node of the tree, of its children or its lines
    domains: Domains
    unit: Unit
    inputs: InputBooks
    batch: Batch
    holders: Holders
    plan: Plan
    search: Search
    settings: Settings
    walk: Walk
    mix: Mix
    # How many resources there are.
    width: int
