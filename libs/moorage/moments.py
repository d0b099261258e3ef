"""Points in time, as callers give them."""

from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from moorage import fields
from moorage.specs import Duration
from moorage_core.errors import InvalidInput, quoted

# A time, a day's start, either in ISO form, or how long ago. Without a zone it is local.
Moment = datetime | date | Duration

_EPOCH = datetime.fromtimestamp(0, UTC)


def moment_of(field: str, given: Moment, now: datetime) -> datetime:
    if isinstance(given, str):
        given = _parse(field, given.strip())
    if not isinstance(given, date):
        return now - timedelta(seconds=fields.seconds(field, given))
    if given.year > 9_000:
        raise InvalidInput(f"{field}: the year {given.year} is too far off. Check the date.")
    if given.year < _EPOCH.year:
        return _EPOCH
    return max(given.astimezone(UTC) if isinstance(given, datetime) else midnight(given), _EPOCH)


def _parse(field: str, text: str) -> datetime | float:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    with suppress(InvalidInput):
        return fields.seconds(field, text)
    raise InvalidInput(
        f"{field}: {quoted(text)} is not a time. Say how long ago, as in 7d or 12h (up to ten years), "
        "or give a date such as 2026-03-01 or 2026-03-01T14:30."
    )


def midnight(day: date) -> datetime:
    return datetime.combine(day, time()).astimezone(UTC)


def microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)
