"""What the keeper and its executor tell each other, and what the journal stores: lines of JSON."""

from typing import Literal

from msgspec import Struct

from moorage_executor.keeper.cgroups import Cgroup

# Of the messages and the journal. A keeper outlives upgrades, so any change to them needs a new number.
# Attempt gains fields only at its end, so that older journals can be read.
FORMAT = 2

Key = tuple[int, int]
Ending = Literal[
    "exited", "signalled", "start_failed", "time_limit", "stopped", "unknown", "out_of_memory", "killed"
]


class Versioned(Struct):
    """The first line of a journal and of a connection has this field in every format."""

    format: int


class Header(Versioned):
    instance: str
    incarnation: str
    boot: str


class Attempt(Struct, array_like=True, gc=False):
    key: Key
    # The number that its processes inherit. See processes.py.
    mark: int
    grace_seconds: float
    traceparent: str
    # In clock ticks since boot. Until `pid` is known, its processes were born no earlier than this.
    # Afterwards, a process with that pid which was born later is a stranger.
    tick: int
    # On the monotonic clock, and 0 for never: when the time limit is reached, and when the grace is over.
    term_at: float = 0.0
    kill_at: float = 0.0
    pid: int = 0
    started_us: int = 0
    main_exited: bool = False
    ending: Ending | None = None
    exit_code: int | None = None
    detail: str = ""
    # 0 while any process of it is left.
    ended_us: int = 0
    cgroup: Cgroup | None = None
    ports: tuple[int, ...] = ()
    # -1 if unknown.
    cpu_us: int = -1
    peak_memory: int = -1


class Account(Struct, array_like=True, gc=False):
    name: str
    uid: int
    gid: int
    groups: list[int]


class Launch(Struct, array_like=True, gc=False):
    key: Key
    command: list[str]
    # On top of Orders.environment.
    environment: dict[str, str]
    working_directory: str
    time_limit_seconds: float
    grace_seconds: float
    traceparent: str
    port_count: int = 0
    cgroup: Cgroup | None = None
    # None: the keeper's own.
    account: Account | None = None
    # Why it must not start.
    refusal: str = ""
    needs_directory: bool = False
    # Its input files may not come from addresses that only this network reaches.
    public_urls_only: bool = False


class Orders(Struct, omit_defaults=True):
    """From the executor. Repeating any of them is harmless."""

    # What every later job inherits. Bytes, because a variable need not be valid UTF-8.
    environment: list[tuple[bytes, bytes]] | None = None
    forget: list[Key] = []
    launch: list[Launch] = []
    stop: list[Key] = []
    # Without grace, each with the reason.
    kill: list[tuple[Key, str]] = []
    # Stop and forget everything, then belong to this incarnation.
    join: str | None = None


class Update(Struct, omit_defaults=True):
    """From the keeper. With a header, it lists every attempt on record."""

    attempts: list[Attempt]
    header: Header | None = None


class Greeting(Versioned):
    """From the keeper, before its first update."""

    # Why it cannot work.
    refusal: str = ""
