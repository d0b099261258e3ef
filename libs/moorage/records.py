"""What the clients return. The field names are also the keys of the CLI's JSON."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from moorage.input_files import InputFile
from moorage_core.errors import MoorageError
from moorage_core.references import format_range

State = Literal["queued", "leased", "running", "succeeded", "failed", "cancelled", "preempted"]


class Submission(Struct, frozen=True, gc=False):
    """The jobs that one spec or gang made: `first`, `first + 1`, and so on."""

    first: int
    count: int
    duplicate: bool
    """The spec's key was known, and these are the earlier jobs."""

    @property
    def id(self) -> str:
        """What people type: 42, or 42-57 for a gang or an array."""
        return format_range(self.first, self.count)

    @property
    def jobs(self) -> range:
        return range(self.first, self.first + self.count)


class Outcome(Struct, frozen=True):
    job: int
    state: State
    exit_code: int | None
    reason: str
    cause: str


class Progress(Struct, frozen=True):
    total: int = 0
    succeeded: int = 0
    failed: int = 0
    cancelled: int = 0
    preempted: int = 0
    unsuccessful: tuple[Outcome, ...] = ()
    """The first hundred jobs that ended without success."""
    not_needed: int = 0
    """Surplus members whose gang ended without them. They are in no other count but the total."""

    @property
    def ended(self) -> int:
        return self.succeeded + self.failed + self.cancelled + self.preempted + self.not_needed

    @property
    def ok(self) -> bool:
        """Every job that was needed has succeeded."""
        return self.succeeded + self.not_needed == self.total

    @property
    def culprit(self) -> Outcome | None:
        """The first job that did not succeed, passing over those that only went down with their gang."""
        return min(self.unsuccessful, key=lambda outcome: outcome.cause == "gang-failed", default=None)


class WaitTimeout(MoorageError, TimeoutError):
    """The time ran out before the jobs ended. They go on."""

    code = "WAIT_TIMEOUT"

    progress: Progress | None = None
    """The last that was heard, if anything."""


class Cancellation(Struct, frozen=True):
    cancelled: int = 0
    """Jobs that were queued, and have ended."""
    stopping: int = 0
    """Jobs that will end when their executor confirms the stop."""
    already_ended: int = 0


class Change(Struct, frozen=True):
    changed: int = 0
    unchanged: int = 0
    """Selected, but in no state for this change, or so already."""


class Request(Struct, frozen=True):
    """A job's spec, as it was stored."""

    command: tuple[str, ...]
    resources: dict[str, str]
    selectors: tuple[str, ...]
    affinity: tuple[tuple[str, ...], ...]
    tolerations: tuple[str, ...]
    host_ports: tuple[int, ...]
    priority: int
    priority_class: str
    """The one that it got, also if it named none."""
    time_limit_s: float | None
    grace_s: float | None
    movable: bool
    env: dict[str, str]
    working_directory: str
    image: str
    nodes: int
    min_nodes: int | None
    same: str
    near: tuple[str, ...]
    start_timeout_s: float | None
    array_start: int | None
    key: str
    max_running: int | None
    max_failures: int | None
    after_ok: tuple[str, ...]
    """With the next two, the first hundred parents."""
    after_any: tuple[str, ...]
    after_failure: tuple[str, ...]
    needs: tuple[str, ...]
    """Its producers, or the step that prepares its input."""
    data: tuple[str, ...]
    local_wait_s: float | None
    allow_lost: bool
    spread: bool
    retries: int
    retry_on: tuple[str, ...]
    backoff_s: float | None
    grow_memory: float | None
    retry_same_node: bool
    lost_retries: int | None
    on_member_failure: str
    on_member_success: str
    on_rank0_success: str
    application: str
    setup: str
    files: tuple[InputFile, ...]
    ports: int


class Used(Struct, frozen=True):
    """What an attempt that has ended used. None: its executor did not measure that."""

    cpu_s: float | None
    peak_memory: int | None
    """In bytes."""
    gpu_s: float | None
    """The time for which its GPUs were busy, summed over them."""


class Load(Struct, frozen=True):
    """What a running job uses now, smoothed."""

    amounts: dict[str, float]
    """In the units of `requests`. A resource that is not measured is absent."""
    gpus_idle_s: float | None
    """For how long its GPUs have been seen idle. None if they are busy or not measured."""


class Attempt(Struct, frozen=True):
    job: int
    number: int
    executor: str
    node: str
    gpus: tuple[int, ...]
    leased_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    exit_code: int | None
    reason: str
    cause: str
    requests: dict[str, float]
    """In CPUs, GPUs, and bytes or units of everything else."""
    time_limit_s: float | None
    used: Used | None


class Job(Struct, frozen=True):
    id: int
    name: str
    state: State
    queue: str
    job_set: str
    user: str
    reason: str
    """Why it waits, is being stopped, or ended as it did."""
    cause: str
    """The same in one word for programs, such as "exited" or "time-limit". Empty while it has none."""
    exit_code: int | None
    command: str
    """The start of its command line."""
    attempt: int
    node: str
    submitted_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    group: str
    """The id of the gang or array that it belongs to, or its own."""
    rank: int
    """Its position in that group."""
    spec: Request | None
    """Filled by `job`, not by `jobs`; so is `attempts`."""
    attempts: tuple[Attempt, ...]
    requests: dict[str, float]
    """As they are now, whereas `spec` is as submitted. So are `priority` and `time_limit_s`."""
    priority: int
    priority_class: str
    time_limit_s: float | None
    held: bool
    parameters: dict[str, str]
    """Of a sweep's task. They are filled in in `command`, but not in `spec`."""
    used: Used | None
    """By its latest attempt."""
    load: Load | None = None
    """While it runs. Filled by `job`, and by `jobs` with `details` or `gpus_idle_for`."""
    spec_withheld: bool = False
    """You may watch it but not read it, so `spec` is without variables, set-up, files, directory and key."""
    labels: dict[str, str] = {}
    group_counts: dict[State, int] = {}
    """In a folded list, of a gang or an array: all of its jobs by state."""


class JobGroup(Struct, frozen=True):
    """A gang, an array or any other range of jobs, seen as one."""

    id: str
    name: str
    state: State
    """That of its most advanced unfinished job; once all have ended, the worst."""
    queue: str
    job_set: str
    user: str
    reason: str
    exit_code: int | None
    size: int
    counts: dict[State, int]
    not_needed: int
    """Surplus members that never had to run. They are not in `counts`."""
    spec: Request | None
    members: tuple[Job, ...]
    """The first hundred."""
    attempts: tuple[Attempt, ...]
    """Those of `members`."""


class JobCount(Struct, frozen=True):
    """The matching jobs of one queue, set, user, state or value of a label."""

    value: str | None
    """None for those with no set or no such label, and for the total."""
    jobs: int
    counts: dict[State, int]


class Event(Struct, frozen=True, omit_defaults=True):
    id: str
    """Pass it as `start` to go on after this record."""
    time: datetime | None
    type: str
    actor: str = ""
    job: int | None = None
    attempt: int | None = None
    queue: str = ""
    job_set: str = ""
    executor: str = ""
    node: str = ""
    gpus: tuple[int, ...] = ()
    exit_code: int | None = None
    reason: str = ""
