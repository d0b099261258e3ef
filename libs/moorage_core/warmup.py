"""Compiles or loads the kernels, so that no real round waits for that."""

from moorage_core.admission import prepare
from moorage_core.draft import SCHEDULER
from moorage_core.leader import Leader
from moorage_core.state import State
from moorage_wire import model_pb2 as model
from moorage_wire.commands_pb2 import Command
from moorage_wire.executor_pb2 import Hello


def warm_up() -> None:
    """Takes a toy state through every kernel."""
    leader = Leader(State())
    hello = Hello(executor="toy", instance="toy", nodes=[model.Node(name="toy", capacity={"cpu": 1000})])
    jobs = prepare([model.JobSpec(command=["toy"], array=model.Array(count=3))])
    leader.step([Command(actor=SCHEDULER, register=hello), Command(actor=SCHEDULER, submit=jobs)], 0)
    leader.step([Command(actor=SCHEDULER, cancel=model.Selection(jobs=["2"]))], 0)
