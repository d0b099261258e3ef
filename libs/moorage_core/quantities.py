"""Quantities and durations, between what people type and exact integers."""

import math
import re
from collections.abc import Mapping
from fractions import Fraction

from moorage_core import limits
from moorage_core.errors import InvalidInput, quoted

CPU = "cpu"
MEMORY = "memory"
GPU = "gpu"
# In a quota, the GPUs of one model.
MODEL_PREFIX = f"{GPU}/"
# CPUs and GPUs are counted in thousandths.
MILLI = 1000

_BINARY = {f"{prefix}i": 1024**power for power, prefix in enumerate("KMGTPE", 1)}
_DECIMAL = {prefix: 1000**power for power, prefix in enumerate("kMGTPE", 1)}
_SUFFIXES: dict[str, int | Fraction] = {"": 1, "m": Fraction(1, MILLI), "K": 1000, **_DECIMAL, **_BINARY}
_FINE_SUFFIXES = _SUFFIXES | {"u": Fraction(1, 10**6), "n": Fraction(1, 10**9)}
_NUMBER = r"(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})"
_QUANTITY = re.compile(rf"\+?({_NUMBER}(?:[eE][-+]?\d{{1,3}})?) ?([A-Za-z]{{0,3}})", re.ASCII)
_SECONDS = {"d": 86_400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_DURATION_PART = re.compile(rf"({_NUMBER}) ?(ms|[dhms]) ?", re.ASCII)


def unit_of(quota: str) -> str:
    """The resource whose unit a quota's entry is counted in."""
    return GPU if quota.startswith(MODEL_PREFIX) else quota


def parse_exact(resource: str, text: str, field: str) -> int:
    """A Kubernetes-style quantity in the resource's integer unit, however large."""
    match = _QUANTITY.fullmatch(text.strip())
    suffix = match[2] if match else ""
    if len(suffix) > 1 and suffix.endswith("B") and resource not in (CPU, GPU) and suffix != "mB":
        suffix = suffix[:-1]
    if not match or suffix not in _SUFFIXES:
        example = "2, 0.5 or 500m" if resource in (CPU, GPU) else "512Mi, 1.5Gi, 2G or 1e9"
        raise InvalidInput(f"{field}: {quoted(text)} is not a quantity. Write it like {example}.")
    # A Fraction takes ten times as long as an int.
    amount = (int(match[1]) if match[1].isdecimal() else Fraction(match[1])) * _SUFFIXES[suffix]
    if resource in (CPU, GPU):
        amount *= MILLI
        if amount.denominator != 1:
            raise InvalidInput(f"{field}: {quoted(text)} is finer than 0.001. Round it to thousandths.")
    elif suffix == "m":
        raise InvalidInput(f"{field}: in {quoted(text)}, 'm' means thousandths. Did you mean {match[1]}Mi?")
    elif amount.denominator != 1 and not suffix:
        raise InvalidInput(f"{field}: {quoted(text)} is not whole. Round it, or add a unit such as Gi.")
    return math.ceil(amount)


def parse_rounded_up(resource: str, text: str, field: str) -> int:
    """As Kubernetes reads one: it rounds up what is too fine, and itself writes 1.1Gi in thousandths."""
    match = _QUANTITY.fullmatch(text)
    if not match or match[2] not in _FINE_SUFFIXES:
        raise InvalidInput(f"{field}: {quoted(text)} is not a quantity. Write it like 2, 500m or 1.5Gi.")
    return math.ceil(Fraction(match[1]) * _FINE_SUFFIXES[match[2]] * (MILLI if resource in (CPU, GPU) else 1))


def parse_amount(resource: str, text: str, field: str) -> int:
    """What a job requests or a node offers."""
    amount = parse_exact(resource, text, field)
    if amount > limits.AMOUNT:
        largest = format_amount(resource, limits.AMOUNT)
        raise InvalidInput(f"{field}: {quoted(text)} is too large. The most is {largest}.")
    return amount


def format_amount(resource: str, amount: int) -> str:
    """For people: exact for CPUs, GPUs and round sizes, to four digits otherwise."""
    if resource in (CPU, GPU):
        whole, part = divmod(amount, MILLI)
        return f"{whole}.{part:03}".rstrip("0") if part else str(whole)
    if resource != MEMORY and amount < 1_000_000:
        return str(amount)
    units = _DECIMAL if amount % 1000 == 0 and amount % limits.MIB else _BINARY
    for suffix, size in reversed(units.items()):
        if amount >= size:
            return f"{amount / size:.4g}{suffix}"
    return str(amount)


def format_amounts(amounts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {format_amount(name, amounts[name])}" for name in sorted(amounts))


def parse_duration(text: str, field: str) -> float:
    """Seconds in "90s", "1h30m" or "2d". Only 0 may lack a unit: to Slurm's users, 90 is minutes."""
    cleaned = text.strip().lower()
    if cleaned != "0" and (not cleaned or len(cleaned) > 100 or _DURATION_PART.sub("", cleaned)):
        raise InvalidInput(f"{field}: {quoted(text)} is not a duration. Write it like 90s, 15m, 1h30m or 2d.")
    seconds = sum((float(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(cleaned)), 0.0)
    return check_duration(seconds, field)


def check_duration(seconds: float, field: str) -> float:
    if not 0 <= seconds <= limits.DURATION_SECONDS:
        raise InvalidInput(f"{field}: {seconds:g} s is out of range. Give between 0 and 10 years.")
    return seconds


def format_duration(seconds: float) -> str:
    """The two largest units, as in "2h5m"."""
    if seconds < 60:
        return f"{seconds:.3g}s"
    parts: list[str] = []
    rest = round(seconds)
    for unit in "dhms":
        count, rest = divmod(rest, int(_SECONDS[unit]))
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2])
