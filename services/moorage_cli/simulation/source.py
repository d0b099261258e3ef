"""What every reader of a workload returns."""

from dataclasses import dataclass, field

from moorage_core.simulator.outcome import Outcome
from moorage_core.simulator.workload import Workload
from moorage_wire.api_pb2 import ApplyPolicyRequest


@dataclass(frozen=True)
class Source:
    title: str
    workload: Workload
    # What was left out or assumed.
    notes: list[str] = field(default_factory=list)
    # For when the command line names none.
    policy: ApplyPolicyRequest | None = None
    # What really happened, if that is known.
    actual: Outcome | None = None
