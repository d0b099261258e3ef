"""Amounts of resources, as options take them and as tables show them."""

from collections.abc import Iterable, Mapping

from moorage import InvalidInput
from moorage.decoding import scale_of
from moorage_core.errors import quoted
from moorage_core.quantities import format_amount, unit_of


def parse_amounts(option: str, items: Iterable[str], example: str) -> dict[str, str]:
    """From items such as "gpu=8"."""
    amounts: dict[str, str] = {}
    for item in items:
        name, equals, amount = (part.strip() for part in item.partition("="))
        if not equals:
            raise InvalidInput(f"{option}: {quoted(item)} has no amount. Write it like {example}.")
        if name in amounts:
            raise InvalidInput(f"{option}: {quoted(name)} is given twice. Leave one out.")
        amounts[name] = amount
    return amounts


def describe_amount(resource: str, amount: float | None) -> str:
    if amount is None:
        return ""
    return format_amount(unit_of(resource), round(amount * scale_of(resource)))


def describe_amounts(amounts: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {describe_amount(name, amount)}" for name, amount in amounts.items() if amount)


def describe_use(allocated: Mapping[str, float], capacity: Mapping[str, float]) -> str:
    return ", ".join(
        f"{name} {describe_amount(name, allocated.get(name, 0))}/{describe_amount(name, offered)}"
        for name, offered in capacity.items()
        if offered
    )
