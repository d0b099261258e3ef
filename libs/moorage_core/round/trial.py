"""Everything that the round's kernels work on. They change only this, never the state.

A unit is what is placed as one: a lone job, a gang's minimum, or one surplus member. It is known by
its first row.
"""

from moorage_core.round.batch_books import Batch
from moorage_core.round.heap import Heaps
from moorage_core.round.input_books import InputBooks
from moorage_core.round.job_books import Lines, Rows, Tree
from moorage_core.round.node_books import Domains, Mix, Nodes, Shapes
from moorage_core.round.structs import (
    Bytes,
    Flags,
    Floats,
    Indices,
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
# many running as it may. LOCAL_WAIT: it waits for the node that has its data.
UNSEEN, CORDONED, RATE, CAP, CAP_KEPT, NO_ROOM, TOO_LARGE, RESERVED, THROTTLED, LOCAL_WAIT = range(10)

# Plan.claim_status.
OLD_CLAIM, NEW_CLAIM, REDEEMED, DROPPED = range(4)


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
    # The nodes that jobs are leaving, each listed again when it gets further victims.
    freed: Indices
    freed_count: int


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
    # Other work for the unit being served, reckoned in looks. It is added to them only if the unit gets
    # room, or the next round would begin with the same vain work and never get further.
    effort: int
    decided_before: int
    claims_before: int
    search_pass: int
    searched: bool
    # The row that has waited longest, as the round began.
    oldest: int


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
