"""What a page is given, and what it gives back."""

from collections.abc import Awaitable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl, urlencode

from moorage_api.scheduler import Scheduler
from moorage_api.web.address import Address
from moorage_api.web.calls import Calls
from moorage_api.web.live import Interest
from moorage_api.web.questions import Questions
from moorage_api.web.reasons import Reasons
from moorage_core.errors import InvalidInput, Unavailable, quoted
from moorage_platform.bus import Bus
from moorage_platform.gates import Gate, Proof

T = TypeVar("T")

_MOST_FIELDS = 1_000


class Place(NamedTuple):
    """Where an attempt ran, which never changes."""

    job: int
    queue: str
    owner: str
    executor: str


class Fields:
    """Of a URL's query, or of a form."""

    def __init__(self, encoded: bytes) -> None:
        text = encoded.decode(errors="replace")
        try:
            # A file's name need not be UTF-8.
            self.pairs = parse_qsl(text, True, errors="surrogateescape", max_num_fields=_MOST_FIELDS)
        except ValueError:
            raise InvalidInput(f"The request has more than {_MOST_FIELDS:,} fields. Send fewer.") from None

    def raw(self, name: str) -> bytes | None:
        values = (value for key, value in self.pairs if key == name)
        return next((value.encode(errors="surrogateescape") for value in values), None)

    def exact(self, name: str) -> str | None:
        return None if (raw := self.raw(name)) is None else raw.decode(errors="replace")

    def text(self, name: str, default: str = "") -> str:
        return (self.exact(name) or "").strip() or default

    def texts(self, name: str) -> list[str]:
        given = (value.encode(errors="replace").decode().strip() for key, value in self.pairs if key == name)
        return list(dict.fromkeys(filter(None, given)))

    def number(self, name: str, default: int = 0, least: int = 0, most: int = 1 << 30) -> int:
        text = self.text(name, str(default))
        if len(text) > 20 or not (text.isascii() and text.removeprefix("-").isdecimal()):
            raise InvalidInput(f"{name}: {quoted(text)} is not a whole number.")
        if not least <= int(text) <= most:
            raise InvalidInput(f"{name}: {text} is out of range. Give {least:,} to {most:,}.")
        return int(text)

    def choice(self, name: str, among: Collection[str], default: str = "") -> str:
        if (text := self.text(name, default)) not in among and text != default:
            raise InvalidInput(f"{name}: {quoted(text)} is unknown. Use one of: {', '.join(among)}.")
        return text

    def link(self, path: str, /, **changes: object) -> str:
        """With these fields, but for the changes. It leads to the first page, unless they say otherwise."""
        return url(path, **{**self._view, **changes})

    def among(self, names: Collection[str]) -> list[tuple[str, str]]:
        """For a form that keeps them."""
        return [
            (name, value.encode(errors="replace").decode())
            for name in names
            for value in self._view.get(name, ())
        ]

    @cached_property
    def _view(self) -> dict[str, list[str]]:
        view: dict[str, list[str]] = {}
        for name, value in self.pairs:
            # Hosts are in a cluster, and may be in a rack, that has no name.
            if name not in ("page", "after") and (value or name in ("cluster", "rack")):
                view.setdefault(name, []).append(value)
        return view


def url(path: str, /, **fields: object) -> str:
    """Leaves out the fields that are None. A list repeats its field."""
    given = [(name, value) for name, value in fields.items() if value is not None]
    query = urlencode(given, doseq=True, errors="surrogateescape")
    return f"{path}?{query}" if query else path


@dataclass(frozen=True)
class Visit:
    path: str
    # The parts of the path that its route names.
    named: Mapping[str, str]
    fields: Fields
    # It is the refresh of a page that is open, for which nobody is waiting.
    is_live: bool
    proof: Proof
    # Empty in a refresh, which other logins may share.
    csrf: str
    gate: Gate
    calls: Calls
    questions: Questions
    reasons: Reasons
    scheduler: Scheduler
    bus: Bus
    address: Address
    # By job and attempt.
    places: dict[tuple[str, int], Place]

    def link(self, path: str = "", /, **changes: object) -> str:
        return self.fields.link(path or self.path, **changes)


class Page(NamedTuple):
    template: str
    title: str
    shown: Mapping[str, Any]
    # None: it is not kept current.
    interest: Interest | None = None


class Trouble(NamedTuple):
    """Stands in for one part of a page, so that an outage does not take the other parts with it."""

    complaint: str


async def or_trouble(part: Awaitable[T]) -> T | Trouble:
    try:
        return await part
    except Unavailable as outage:
        return Trouble(str(outage))
