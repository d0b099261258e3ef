"""What the command line tells every benchmark."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    quick: bool
    repeats: int
    scale: int
    traces: Path
    hyperqueue: Path | None
    armada: Path | None
    slurm: Path | None

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full
