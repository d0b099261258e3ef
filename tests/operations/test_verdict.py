"""The fault run's checker must find each kind of breach, or its zeros mean nothing."""

import pytest

from moorage import Event
from moorage_core.admission import prepare
from ops.faults.cluster import SLOTS
from ops.faults.load import Told
from ops.faults.verdict import Mark, findings, job_records
from tests.support.world import World, a_job

JOBS = range(1, SLOTS + 2)


def judge(spoil):
    world = World().add_nodes()
    for job in JOBS:
        order = prepare([a_job()])
        order.spec_block = job
        world.send(submit=order)
        world.finish(job)
    seen = [
        Event(f"{position}.{number}", None, kind, job=job)
        for number, (position, kind, job) in enumerate(job_records(world.log))
    ]
    told = Told({job: range(job, job + 1) for job in JOBS}, watched={"one": seen})
    marks = [Mark(kind, job, job, 1, "executor-1") for job in JOBS for kind in ("start", "end")]
    listed = dict.fromkeys(JOBS, "succeeded")
    spoil(told, marks, listed)
    return {promise for promise, breaches in findings(told, marks, world.log, listed).items() if breaches}


@pytest.mark.parametrize(
    ("spoil", "finding"),
    [
        (lambda told, marks, listed: told.submitted.update({9: range(9, 10)}), "acknowledged jobs lost"),
        (lambda told, marks, listed: marks.pop(), "acknowledged jobs lost"),
        (lambda told, marks, listed: marks.extend(marks[:2]), "attempts started twice"),
        (lambda told, marks, listed: marks.sort(key=lambda mark: mark.kind == "end"), "nodes overfilled"),
        (lambda told, marks, listed: marks.append(Mark("start", 1, 9, 1, "")), "jobs that nobody asked for"),
        (lambda told, marks, listed: told.watched["one"].pop(3), "gaps or repeats in a watcher's stream"),
        (lambda told, marks, listed: listed.pop(1), "jobs listed otherwise than logged"),
        (lambda told, marks, listed: None, None),
    ],
)
def test_a_breach_is_found(spoil, finding):
    assert judge(spoil) == {finding} - {None}
