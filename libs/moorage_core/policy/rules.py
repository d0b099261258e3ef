"""What a policy comes down to. Plugins fill it in; `decide` and the round read it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from moorage_wire import model_pb2 as model

if TYPE_CHECKING:
    from moorage_core.columns import Column
    from moorage_core.state import State

DEFAULT_CLASS = "default"
SECOND_US = 1_000_000
# Volcano's names for them, in the order in which a waiting unit meets them.
ACTIONS = ("enqueue", "allocate", "preempt", "reclaim", "backfill", "optimise", "shuffle")


class LineOrder(NamedTuple):
    """One criterion for the order within a queue. The first that tells two lines apart decides."""

    # Keys are whole numbers, lower first, that differ by less than this.
    span: int
    # A key for each of `state.lines[lines]`. It is asked once per line, when the line first appears.
    # None stands for the SLA's criterion, which the round works out as time passes.
    keys: Callable[["State", slice], "Column"] | None


@dataclass
class Responsiveness:
    """Ordering by run times learned from finished jobs. See round/ordering.py."""

    first_come_after_us: int = 80 * 3600 * SECOND_US
    short_us: int = 30 * 60 * SECOND_US
    # How long a reservation's holder waits before no prediction is trusted any more.
    patience_us: int = 96 * 3600 * SECOND_US


@dataclass
class Fragmentation:
    """The cost of leaving GPUs that jobs like those seen cannot use. See round/fragmentation.py."""

    # Of one GPU, in the unit of the resources' weights.
    weight: float = 300.0
    scarcity: float = 2.0
    breadth: int = 64


@dataclass
class Optimisation:
    """See optimise/action.py."""

    budget_us: int = 200_000
    # Of moving a gigabyte within a rack, in the unit of the resources' weights.
    data_weight: float = 100.0


@dataclass
class Quarantine:
    """Of nodes that fail every job. See decide/verdicts.py."""

    enabled: bool = True
    # Of a pool's nodes, at once. Above 0, it is at least one node and never all.
    share: float = 0.1
    probe_after_us: int = 300 * SECOND_US


@dataclass
class Shuffling:
    """When jobs are moved, and the disruption budget. See docs/migration.md."""

    every_us: int = 5 * SECOND_US
    # How long a unit has waited before jobs are moved for it, and an attempt has run before it is moved.
    after_us: int = 60 * SECOND_US
    min_run_time_us: int = 600 * SECOND_US
    at_once: int = 100
    per_hour: int = 1000
    per_job: int = 5
    # For each member of the unit that gets the room.
    per_start: int = 16
    hot_nodes: bool = True


def default_classes() -> dict[str, model.PriorityClass]:
    classes = (
        model.PriorityClass(name=DEFAULT_CLASS, requeue=True),
        model.PriorityClass(name="preemptible", preemptible=True, requeue=True),
        model.PriorityClass(name="low", priority=-100, preemptible=True, requeue=True),
    )
    return {one.name: one for one in classes}


@dataclass
class Rules:
    """With no plugin: queues and jobs go oldest first, onto the first node that fits."""

    # Which of ACTIONS are on. Gates, quotas, predicates and whole gangs hold under any policy.
    actions: frozenset[str] = frozenset({"enqueue", "allocate"})
    # allocate: nothing passes a unit that could ever start but cannot now.
    strict: bool = False
    # backfill: how many units in a pool may hold a reservation, each for another kind of node; and the
    # longest time limit that may use reserved room while the reservation's start is unknown.
    reservations: int = 4
    horizon_us: int = 3600 * SECOND_US
    shuffling: Shuffling = field(default_factory=Shuffling)

    optimisation: Optimisation | None = None

    # Whose turn: by weighted dominant share; with past usage added to the share; and ahead of those,
    # queues that are below their stated guarantee or deserved amount.
    fair_share: bool = False
    half_life_us: int = 0
    entitled_first: bool = False
    # An idle guarantee is not lent.
    hold_guarantees: bool = False
    line_orders: list[LineOrder] = field(default_factory=list)
    # A unit that has waited this long goes first, and gets a reservation. 0: never.
    sla_us: int = 0
    responsiveness: Responsiveness | None = None

    # Where: per resource, the cost of leaving it free on the chosen node. Positive packs, negative
    # spreads. `other_weight` is for the resources not listed. Each is within +-10,000.
    resource_weights: dict[str, float] = field(default_factory=dict)
    other_weight: float = 0.0
    # Each gives a cost per node, in the weights' unit. They are asked again when the nodes change.
    node_costs: list[Callable[["State"], "Column"]] = field(default_factory=list)
    # The cost of a node whose CPUs, memory or GPUs are measured to be all in use, in the weights' unit;
    # and the fraction in use up to which it costs nothing.
    load_weights: tuple[float, float, float] = (0.0, 0.0, 0.0)
    load_floor: float = 0.0
    fragmentation: Fragmentation | None = None
    # For gangs that name no labels to be near on.
    near: tuple[str, ...] = ()

    # At whose expense: each marks those of `state.lines[lines]` that are never victims.
    shields: list[Callable[["State", slice], "Column"]] = field(default_factory=list)
    # No job is a victim before it has run this long, or its class's own minimum.
    cooldown_us: int = 0
    # Beyond a first claim, what is used and claimed stays within this multiple of a pool.
    overcommit: float = math.inf

    quarantine: Quarantine = field(default_factory=Quarantine)

    start_timeout_us: int = 0
    backoff_us: int = 60 * SECOND_US

    classes: dict[str, model.PriorityClass] = field(default_factory=default_classes)
    # For a class that is not for everyone: the queues, with their children, that may use it.
    class_queues: dict[str, frozenset[str]] = field(default_factory=dict)
    # Over the whole installation, in exact units. `cap` is as a queue's, and so may name "jobs".
    floating: dict[str, int] = field(default_factory=dict)
    cap: dict[str, int] = field(default_factory=dict)
    largest_job: dict[str, int] = field(default_factory=dict)
    start_rate: float = 0.0
    start_burst: int = 0
    unfinished_jobs_per_user: int = 0
