"""Usage reports: their window, their request and their rows."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta

from msgspec import Struct

from moorage import fields
from moorage.moments import Moment, microseconds, midnight, moment_of
from moorage_core.errors import InvalidInput, quoted
from moorage_wire import api_pb2 as api

# What may be grouped by, and its field of Usage.
KEYS = {"queue": "queue", "user": "user", "set": "job_set", "name": "name", "day": "day"}
DEFAULT_WINDOW = timedelta(days=30)
_MOST_DAYS = 3_700


class Usage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One row of a report. Only the fields that it is grouped by are set among the first five.

    "Requested" is what attempts booked from lease to end. "Measured" is the part of that whose use is
    known, and so what "used" compares with. "Used" is None where nothing was measured.
    """

    queue: str | None = None
    user: str | None = None
    job_set: str | None = None
    name: str | None = None
    day: date | None = None
    jobs: int
    attempts: int
    cpu_hours_requested: float
    cpu_hours_measured: float
    cpu_hours_used: float | None
    gpu_hours_requested: float
    gpu_hours_measured: float
    gpu_hours_used: float | None
    memory_gib_hours_requested: float
    memory_gib_hours_measured: float
    memory_gib_hours_used: float | None
    """Each attempt's peak, for all of its time."""


def parse_keys(by: str | Sequence[str]) -> list[str]:
    """From names, or lists of them with commas."""
    keys = [key for given in fields.texts("by", by) for part in given.split(",") if (key := part.strip())]
    for key in keys:
        if key not in KEYS:
            raise InvalidInput(f"by: {quoted(key)} is nothing to group by. Use any of {', '.join(KEYS)}.")
    return list(dict.fromkeys(keys))


class Window:
    def __init__(self, since: Moment | None, until: Moment | None) -> None:
        now = datetime.now(UTC)
        self.is_open = until is None
        self.until = now if until is None else moment_of("until", until, now)
        self.since = moment_of("since", self.until - DEFAULT_WINDOW if since is None else since, now)
        if self.since >= self.until:
            raise InvalidInput(
                f"since: {self.since.astimezone():%Y-%m-%d %H:%M:%S} is not before "
                f"{self.until.astimezone():%Y-%m-%d %H:%M:%S}, where the window ends. Give an earlier time."
            )

    def days(self) -> list[date]:
        """By the local calendar. One more at the end, since the api's clock may be past midnight."""
        first = self.since.astimezone().date()
        count = (self.until.astimezone().date() - first).days + 2
        if count > _MOST_DAYS:
            raise InvalidInput("since: a report by day covers ten years at most. Give a later time.")
        return [first + timedelta(days=offset) for offset in range(count)]


class UsageQuery:
    def __init__(self, by: str | Sequence[str], window: Window, queue: str, user: str) -> None:
        self._keys = parse_keys(by)
        self._days = window.days() if "day" in self._keys else []
        self.request = api.GetUsageRequest(
            by=[key for key in self._keys if key != "day"],
            since_us=microseconds(window.since),
            until_us=0 if window.is_open else microseconds(window.until),
            # A zone that jumps over a whole day gives it the next one's midnight.
            cuts_us=sorted({microseconds(midnight(day)) for day in self._days[1:]}),
            queue=fields.text("queue", queue),
            user=fields.text("user", user),
        )

    def rows(self, report: api.UsageReport) -> list[Usage]:
        """In the order of their keys."""
        return sorted(map(self._row, report.rows), key=lambda row: key_values(row, self._keys))

    def _row(self, row: api.UsageRow) -> Usage:
        keys = dict(zip(self.request.by, row.keys, strict=True))
        return Usage(
            queue=keys.get("queue"),
            user=keys.get("user"),
            job_set=keys.get("set"),
            name=keys.get("name"),
            day=self._days[row.period] if self._days else None,
            jobs=row.jobs,
            attempts=row.attempts,
            cpu_hours_requested=row.cpu.requested,
            cpu_hours_measured=row.cpu.measured,
            cpu_hours_used=_used(row.cpu),
            gpu_hours_requested=row.gpu.requested,
            gpu_hours_measured=row.gpu.measured,
            gpu_hours_used=_used(row.gpu),
            memory_gib_hours_requested=row.memory.requested,
            memory_gib_hours_measured=row.memory.measured,
            memory_gib_hours_used=_used(row.memory),
        )


def key_values(row: Usage, keys: Sequence[str]) -> list[str]:
    return [str(getattr(row, KEYS[key])) for key in keys]


def _used(hours: api.Hours) -> float | None:
    return hours.used if hours.HasField("used") else None
