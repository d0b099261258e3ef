"""What a user asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from os import PathLike

# A number, or text such as "500m" or "1.5Gi".
Quantity = float | str
# Seconds, or text such as "90s" or "1h30m".
Duration = float | str | timedelta


@dataclass(slots=True)
class JobSpec:
    """One job, one gang (`nodes`) or one array (`array`). It is checked when it is submitted."""

    command: Sequence[str | PathLike[str]]
    """The program and its arguments. No shell reads them."""
    _: KW_ONLY
    name: str = ""
    queue: str = ""
    """Empty: "default"."""
    job_set: str = ""
    """A label by which jobs are listed, awaited and cancelled together."""
    cpu: Quantity | None = None
    """Unset: 1."""
    memory: Quantity | None = None
    gpus: Quantity | None = None
    """Whole devices, a fraction of one, or a model and a count such as "h100:8"."""
    resources: Mapping[str, Quantity] | None = None
    """Any other resources that nodes offer."""
    selectors: Sequence[str] | Mapping[str, str | Sequence[str]] = ()
    """Node labels: rules such as "zone=a,b", "zone!=c", "ssd", "!spot" and "cores>8", or {"zone": "a"}."""
    affinity: Sequence[str | Sequence[str]] = ()
    """Alternatives, of which a node must match one. Each is a list of rules, or rules between spaces."""
    tolerations: Sequence[str] | Mapping[str, str | None] = ()
    """Node taints to accept: "spot" for any value, "team=vision" for one, or the same as a mapping."""
    host_ports: Sequence[int] = ()
    """No two jobs with the same port share a node."""
    priority: int = 0
    """Within a queue, higher goes first."""
    priority_class: str = ""
    """One of the policy's classes, which say who may preempt whom. Empty: the queue's, or "default"."""
    time_limit: Duration | None = None
    grace: Duration | None = None
    """Between TERM and KILL. Unset: 10 s."""
    env: Mapping[str, str] | None = None
    working_directory: str | PathLike[str] | None = None
    """Unset: the caller's. The job starts in its sandbox if this is "", or does not exist on the host."""
    image: str = ""
    nodes: int = 1
    """The size of a gang, whose members start together or not at all. Each gets the resources above."""
    min_nodes: int | None = None
    """The first ranks, which a gang cannot do without. The others start as room allows. Unset: all."""
    same: str = ""
    """A node label, such as "rack", whose value all members must share."""
    near: str | Sequence[str] = ()
    """Node labels, tightest first, whose value the members share if they can."""
    start_timeout: Duration | None = None
    """A gang with a member that has not started by then is queued again. Unset: the policy's."""
    array: range | None = None
    """The indices of independent tasks, each of which finds its own in MOORAGE_ARRAY_INDEX."""
    key: str = ""
    """A second spec with this key in the same queue makes no job, and answers with the first."""


@dataclass(slots=True)
class Gang:
    """One gang whose members differ in command, resources or node rules. Ranks follow the specs' order.

    Each spec makes `nodes` members. What concerns the whole is taken from the first: name, key, queue,
    job set, priority, class, time limit, min_nodes, same, near and start_timeout.
    """

    specs: Sequence[JobSpec]
