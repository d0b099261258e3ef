"""What benchmarks yield, and how the samples of one figure are judged together."""

import operator
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

_COMPARISONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt, "=": operator.eq}


class Skipped(Exception):
    """Something that the benchmark needs is absent. The message says what."""


class Invalid(Exception):
    """The workload did not do what was to be measured, so its figures would mislead."""


@dataclass(frozen=True)
class Target:
    comparison: Literal[">=", ">", "<=", "<", "="]
    bound: float
    # It must hold in every repeat, on any machine. Other targets are for the median.
    guarantee: bool = False

    def is_met_by(self, value: float) -> bool:
        return bool(_COMPARISONS[self.comparison](value, self.bound))


NEVER = Target("=", 0, guarantee=True)
# The unit of Moorage's speed over a peer's.
RATIO = "×"  # noqa: RUF001


class Sample(NamedTuple):
    figure: str
    value: float
    unit: str = ""
    target: Target | None = None


@dataclass
class Figure:
    name: str
    unit: str
    target: Target | None
    values: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        return all(map(self.target.is_met_by, self.values if self.target.guarantee else [self.median]))


def gather(samples: Iterable[Sample]) -> list[Figure]:
    figures: dict[str, Figure] = {}
    for name, value, unit, target in samples:
        figures.setdefault(name, Figure(name, unit, target)).values.append(value)
    return list(figures.values())


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Invalid(complaint)
