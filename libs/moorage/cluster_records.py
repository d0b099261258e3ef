"""What the clients return about queues, nodes, the policy and scheduling.

Amounts count CPUs, GPUs, and bytes or units of everything else.
"""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from moorage.access_records import Permission
from moorage.records import State

Cordon = Literal["", "cordoned", "draining", "drained"]


class Quota(Struct, frozen=True):
    quantity: str
    """As it was typed."""
    amount: int | float
    """A whole amount is an int, and exact however large."""


class Queue(Struct, frozen=True):
    name: str
    weight: float
    parent: str = ""
    pool: str = ""
    """As it was set. Empty: its parent's, or else "default"."""
    state: str = "open"
    """The first that holds of removed (it goes once empty), cordoned, draining and open."""
    guarantee: dict[str, Quota] = {}
    deserved: dict[str, Quota] = {}
    cap: dict[str, Quota] = {}
    largest_job: dict[str, Quota] = {}
    start_rate: float | None = None
    start_burst: int | None = None
    priority_class: str = ""
    cordoned: bool = False
    draining: bool = False
    permissions: tuple[Permission, ...] = ()
    """Its own. Those of the queues above it hold too."""


class QueueStatus(Queue, frozen=True, kw_only=True):
    """A parent's figures include its children's."""

    children: tuple[str, ...]
    queued: int
    leased: int
    running: int
    allocated: dict[str, float]
    dominant_share: float
    success: float
    """The estimated chance that one of its own jobs succeeds on a sound node."""


class ExecutorStatus(Struct, frozen=True):
    name: str
    state: str
    cordon: Cordon
    nodes: int
    jobs: int
    capacity: dict[str, float]
    allocated: dict[str, float]


class NodeStatus(Struct, frozen=True):
    name: str
    executor: str
    state: str
    """Its executor's."""
    cordon: Cordon
    """Its own or its executor's, whichever is stricter."""
    jobs: int
    capacity: dict[str, float]
    allocated: dict[str, float]
    labels: dict[str, str]
    taints: dict[str, str]
    address: str
    load: dict[str, float]
    """The smoothed fraction in use of each resource that has a recent sample."""
    hot: bool
    """It is overloaded by use that nobody booked."""
    health: str
    """sound, suspect, on-trial, quarantined or probing."""
    success: float
    """The estimated chance that it does its part for a job."""
    probe_at: datetime | None
    """In quarantine: when it will be given a job again."""


class CordonChange(Struct, frozen=True):
    nodes: int
    stopping: int
    """Jobs on those nodes that are being stopped."""
    running: int
    """Jobs on those nodes that go on."""


class Status(Struct, frozen=True):
    user: str
    incarnation: str
    leader: str
    epoch: int
    position: int
    policy_revision: int
    policy_error: str
    """Why the latest policy was refused, until one is accepted."""
    capacity: dict[str, float]
    allocated: dict[str, float]
    queues: tuple[QueueStatus, ...]
    """Each parent comes right before its children."""
    executors: tuple[ExecutorStatus, ...]
    alerts: tuple[str, ...]


class Policy(Struct, frozen=True):
    revision: int
    """0: the shipped default, as none was ever applied."""
    source: str
    origin: str
    actor: str
    applied_at: datetime | None


class Move(Struct, frozen=True):
    job: int
    queue: str
    node: str
    after_preemption: bool
    """Of a start: it must wait for preemptions or moves."""
    claimant: int | None
    """Of a preemption: the job that it serves."""


class Migration(Struct, frozen=True):
    job: int
    queue: str
    source: str
    destination: str
    reason: str


class PolicyChange(Struct, frozen=True):
    revision: int
    """The one in force afterwards."""
    changed: bool
    """False for a dry run, and for the text that was in force already."""
    starts: int
    """From here on, of a dry run: what the next round would do. The lists hold the first thousand."""
    preemptions: int
    would_start: tuple[Move, ...]
    would_preempt: tuple[Move, ...]
    moves: int
    would_move: tuple[Migration, ...]


class RuledOut(Struct, frozen=True):
    cause: str
    nodes: int


class Holder(Struct, frozen=True):
    queue: str
    user: str
    jobs: int
    allocated: dict[str, float]


class Why(Struct, frozen=True):
    """All after `reason` is filled only for a job that is queued."""

    id: int | str
    state: State
    reason: str
    held_by: str = ""
    """What holds it, as a word for programs."""
    nodes: int = 0
    """In its pool. Each counts in `ruled_out` at most once, for the first cause."""
    ruled_out: tuple[RuledOut, ...] = ()
    place_in_queue: int | None = None
    queue_length: int | None = None
    holders: tuple[Holder, ...] = ()
    """Who holds what it is short of, the largest first."""
    estimated_start: datetime | None = None
    estimate_basis: str = ""
    remedy: str = ""
    """The smallest change that would start it now, if one is known."""


class Reservation(Struct, frozen=True):
    job: int
    queue: str
    nodes: int
    start: datetime | None
    """None while it waits for jobs without a time limit."""


class RoundReport(Struct, frozen=True):
    position: int
    time: datetime | None
    policy_revision: int
    seconds: float
    action_seconds: dict[str, float]
    placed: int
    optimised: int
    """Of those placed, the ones for which the optimise action found another node."""
    preempted: int
    claims: int
    """Jobs for which room is being freed."""
    moving: int
    """With the next, what counts against the budget for moves."""
    moved_last_hour: int
    reservations: tuple[Reservation, ...]
    cut_short: bool
    """It stopped at its budget, and another follows."""


class QueueReport(Struct, frozen=True):
    """A parent's figures include its children's."""

    name: str
    parent: str
    pool: str
    state: str
    queued: int
    running: int
    used: dict[str, float]
    demand: dict[str, float]
    """Used and waited for."""
    guarantee: dict[str, float]
    deserved: dict[str, float]
    """As stated, or else its part by weight and demand."""
    cap: dict[str, float]
    share: float
    past_share: float
    held_by: dict[str, int]
    """Queued jobs by what holds them."""


class Report(Struct, frozen=True):
    round: RoundReport
    """The latest."""
    queues: tuple[QueueReport, ...]
