"""Where a service's time goes."""

from collections import Counter
from typing import Self

from msgspec import Struct

from moorage_wire.telemetry_pb2 import ProcessProfile


class Profile(Struct, frozen=True):
    """Of one copy of a service."""

    service: str
    instance: str
    leading: bool
    seconds: float
    cpu_seconds: float
    resident_bytes: int
    samples: int
    stacks: dict[str, int]
    """How many samples found each: a thread and its functions, outermost first, with ";" between."""
    error: str = ""
    """Why this copy has no samples."""

    @classmethod
    def of(cls, message: ProcessProfile) -> Self:
        process = message.process
        return cls(
            process.service,
            process.instance,
            process.leading,
            message.seconds,
            0.0 if message.error else process.cpu_seconds,
            process.resident_bytes,
            message.samples,
            dict(Counter(dict(message.stacks)).most_common()),
            message.error,
        )

    def functions(self) -> list[tuple[str, int, int]]:
        """Each with the samples in its own code, and those in it or what it calls. The busiest first."""
        own, total = Counter[str](), Counter[str]()
        for stack, count in self.stacks.items():
            functions = stack.split(";")[1:]
            own[functions[-1]] += count
            total.update(dict.fromkeys(functions, count))
        return [(function, count, total[function]) for function, count in own.most_common()]
