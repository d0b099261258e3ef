"""What a user asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from os import PathLike
from typing import Self, TypeAlias

from moorage.input_files import InputFile
from moorage.selection import JobReference
from moorage_wire import model_pb2 as model

# A number, or text such as "500m" or "1.5Gi".
Quantity = float | str
# Seconds, or text such as "90s" or "1h30m".
Duration = float | str | timedelta
# A number stands for its str().
ParameterValue = str | float | PathLike[str]
# Earlier jobs, or a spec of the same call to submit_many, itself or by its name.
Parent: TypeAlias = "JobReference | JobSpec | Gang"


@dataclass(slots=True)
class JobSpec:
    """One job, gang (`nodes`), array (`array`) or sweep (`grid`, `params`). It is checked at submission."""

    command: Sequence[str | PathLike[str]]
    """The program and its arguments. No shell reads them."""
    _: KW_ONLY
    name: str = ""
    queue: str = ""
    """Empty: "default"."""
    job_set: str = ""
    """A name under which jobs are listed, awaited and cancelled together."""
    labels: Mapping[str, str] | None = None
    """To find and count jobs by, such as {"project": "atlas"}. Whoever may watch the job sees them."""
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
    movable: bool = False
    """It may be stopped, with its grace, to start again on a node where room is held for it."""
    env: Mapping[str, str] | None = None
    working_directory: str | PathLike[str] | None = None
    """Unset: the caller's. The job starts in its sandbox if this is "", or does not exist on the host."""
    image: str = ""
    application: str = ""
    """NAME or NAME@VERSION: a saved environment. The spec's own settings win."""
    setup: str = ""
    """Shell lines that run first, in the shell that then becomes the command."""
    files: Sequence[InputFile | str | PathLike[str]] = ()
    """URLs and local paths, put into the sandbox before it starts."""
    upload: bool = False
    """Send the working directory along, and start in the copy."""
    ports: int = 0
    """How many free TCP ports it gets, as PORT0, PORT1 and so on."""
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
    on_member_failure: str = ""
    """Restart, fail, continue or complete the gang. Empty: restart if a retry is left, else fail."""
    on_member_success: str = ""
    """The same, when any member succeeds. Empty: continue."""
    on_rank0_success: str = ""
    """The same, when rank 0 succeeds."""
    array: range | None = None
    """The indices of independent tasks, each of which finds its own in MOORAGE_ARRAY_INDEX."""
    grid: Mapping[str, Sequence[ParameterValue]] | None = None
    """One task for each combination. "{NAME}" in the command and in `env` stands for a task's value."""
    params: Sequence[Mapping[str, ParameterValue]] | None = None
    """One task for each row; with `grid`, for each row and combination."""
    max_running: int | None = None
    """How many tasks may run at once."""
    max_failures: int | None = None
    """Once this many tasks have failed, those still queued are cancelled."""
    # Left out of repr(), which would otherwise spell out a whole pipeline.
    after_ok: "Parent | Sequence[Parent]" = field(default=(), repr=False)
    """It starts once all of these have succeeded, and is cancelled if one cannot."""
    after_any: "Parent | Sequence[Parent]" = field(default=(), repr=False)
    """It starts once all of these have ended."""
    after_failure: "Parent | Sequence[Parent]" = field(default=(), repr=False)
    """It starts once each of these has ended without success."""
    needs: "Parent | Sequence[Parent]" = field(default=(), repr=False)
    """As `after_ok`. Its ranks also share out the chunks that these declared, and run where those lie."""
    data: str | Sequence[str] = ()
    """Registered data sets, which it reads likewise."""
    prepare: "JobSpec | Sequence[str] | None" = None
    """A job or a command that assembles or repartitions those chunks first. This reads its chunks."""
    local_wait: Duration | None = None
    """How long a rank waits for the node with its chunks. Unset: 30 s."""
    allow_lost: bool = False
    """Otherwise a rank fails if one of its chunks is lost."""
    spread: bool = False
    """Ranks without chunks go round the nodes."""
    hold: bool = False
    """It waits until it is released."""
    retries: int = 0
    """Further attempts after failures. Lost nodes and preemption use up none."""
    retry_on: str | int | Sequence[str | int] = ()
    """Causes, such as "out-of-memory" and "time-limit", and exit codes. Empty: every failure."""
    backoff: Duration | None = None
    """Before the first retry. It doubles with each. Unset: 1 s."""
    grow_memory: float | None = None
    """After running out of memory, the request is multiplied by this."""
    retry_same_node: bool = False
    """Otherwise a retry avoids the node that it failed on, unless no other could hold it."""
    lost_retries: int | None = None
    """Further attempts after a lost node or a start timeout. Unset: 5."""
    key: str = ""
    """A second spec with this key in the same queue makes no job, and answers with the first."""


class Prepared(JobSpec):
    """A spec that an adapter has put in the API's own form. Its fields are only for show."""

    __slots__ = ("message",)
    message: model.JobSpec

    @classmethod
    def of(cls, message: model.JobSpec) -> Self:
        asked = message.scheduling
        spec = cls(message.command[:], queue=asked.queue, job_set=asked.job_set, image=message.image)
        spec.resources, spec.message = dict(asked.resources), message
        return spec


@dataclass(slots=True)
class Gang:
    """One gang whose members differ in command, resources or node rules. Ranks follow the specs' order.

    Each spec makes `nodes` members. What concerns the whole is taken from the first: name, key, queue,
    job set, priority, class, time limit, min_nodes, same, near, start_timeout, movable, hold, retries and
    gang rules. Each spec also gets the labels of those before it. The gang waits for the parents of all
    its specs.
    """

    specs: Sequence[JobSpec]
