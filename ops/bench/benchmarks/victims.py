"""One round that must find victims for 1,000 jobs among 200,000 running ones, under the default policy.

The running jobs, of 200 shapes and 25 queues, fill the nodes in waves, so that their ages differ. The
claimants are drawn from the same shapes. They preempt by class in one case, and reclaim a share in the other.
"""

import random
import time
from collections.abc import Iterator

import numpy as np

from moorage_core.admission import prepare
from moorage_core.decide.endings import cancel_queued
from moorage_core.draft import Draft
from moorage_core.leader import Leader
from moorage_core.policy.shipped import shipped
from moorage_core.state import State
from moorage_core.warmup import warm_up
from moorage_platform.clock import now_us
from moorage_wire import model_pb2 as model
from moorage_wire.api_pb2 import ApplyPolicyRequest
from moorage_wire.commands_pb2 import Command
from ops.bench import large_cluster
from ops.bench.figures import Sample, Target, require
from ops.bench.options import Options
from ops.bench.stepping import add_nodes, timed_step

_WAVE = 5_000
# Those of weight 1.
_BORROWERS = large_cluster.QUEUES[::4]
_JOBS_PER_NODE = 31
_NO_EVICTIONS = ApplyPolicyRequest(source="actions: allocate\ntiers: [plugins: [name: drf, name: binpack]]")


def measure(options: Options) -> Iterator[Sample]:
    warm_up()
    running, claimants = (
        options.size(count, quick=count // 10) * options.scale for count in (200_000, 1_000)
    )
    for repeat in range(options.repeats):
        for case, running_class, claimant_class in (
            ("by class", "low", "default"),
            ("to fair share", *["preemptible"] * 2),
        ):
            rng = random.Random(repeat)
            leader = _full_cluster(rng, running, running_class)
            yield Sample(f"{case}: jobs running", int(leader.state.queues.jobs[:, model.LEASED].sum()))
            step = timed_step(
                leader, _submission(rng, claimants, ["default"], claimant_class, large_cluster.shapes())
            )
            served = step.placed + leader.state.claims.job.size
            require(served == claimants, f"Only {served} of {claimants} jobs got room.")
            yield Sample(f"{case}: claims", leader.state.claims.job.size)
            yield Sample(f"{case}: victims", step.preempted)
            yield Sample(f"{case}: round", 1e3 * step.round_seconds, "ms", Target("<=", 100))


def _full_cluster(rng: random.Random, running: int, priority_class: str) -> Leader:
    """One-CPU jobs take what the others leave, so that no claimant finds free room."""
    leader = Leader(State(), stopwatch=time.perf_counter)
    newcomer = Command(actor="admin", update_queue=model.Queue(name="default", weight=100))
    timed_step(
        leader, newcomer, Command(actor="admin", apply_policy=_NO_EVICTIONS), *large_cluster.queue_creations()
    )
    add_nodes(leader.state, running // _JOBS_PER_NODE)
    for shapes in (large_cluster.shapes(), [model.Scheduling()]):
        while (
            timed_step(leader, _submission(rng, _WAVE, _BORROWERS, priority_class, shapes)).placed
            > _WAVE // 2
        ):
            pass
    while timed_step(leader, _submission(rng, _WAVE, _BORROWERS, priority_class, shapes)).placed:
        pass
    draft = Draft(leader.state, now_us())
    cancel_queued(draft, np.flatnonzero(leader.state.jobs.state == model.QUEUED), model.CAUSE_CANCELLED)
    draft.seal()
    timed_step(leader, Command(actor="admin", apply_policy=ApplyPolicyRequest(source=shipped("default"))))
    return leader


def _submission(
    rng: random.Random, count: int, queues: list[str], priority_class: str, shapes: list[model.Scheduling]
) -> Command:
    specs = [model.JobSpec(command=["work"], scheduling=shape) for shape in rng.choices(shapes, k=count)]
    for spec in specs:
        spec.scheduling.queue, spec.scheduling.priority_class = rng.choice(queues), priority_class
    return Command(actor="user", submit=prepare(specs))
