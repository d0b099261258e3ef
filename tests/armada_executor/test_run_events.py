"""How the events of Armada's executor read as reports."""

import pytest

from moorage_armada.ids import Ids
from moorage_core import limits
from moorage_executor_api.armada.run_events import entries_of, in_batches
from moorage_wire import armada_executor_pb2 as wire
from moorage_wire import model_pb2 as model
from tests.armada_executor.polling import erred, running

IDS, NOW_US = Ids("0123456789ab"), 5_000_000
RUN = IDS.run(42, 3)


def read(*events):
    return list(entries_of(wire.RunEvents(job_sets=[{"events": events}]), IDS, NOW_US))


def failure(*containers, **fields):
    ends = [{"exit_code": code, "reason": reason} for code, reason in containers]
    return {"failure": {"containers": ends, **fields}}


@pytest.mark.parametrize(
    ("error", "cause", "exit_code", "started"),
    [
        (failure((0, "Completed"), (2, "Error")), model.CAUSE_EXITED, 2, True),
        (failure((137, "OOMKilled"), kind=wire.FAILURE_OF_MEMORY), model.CAUSE_OUT_OF_MEMORY, 137, True),
        (failure((143, "Error"), kind=wire.FAILURE_BY_DEADLINE), model.CAUSE_TIME_LIMIT, 143, True),
        (failure(kind=wire.FAILURE_BY_EVICTION), model.CAUSE_EVICTED, -1, False),
        (failure((128, "StartError")), model.CAUSE_START_FAILED, 128, False),
        (failure(message="no such namespace"), model.CAUSE_START_FAILED, -1, False),
        # An init container that did well must not make the failure a success.
        (failure((0, "Completed")), model.CAUSE_START_FAILED, -1, True),
        ({"category": "internal", "subcategory": "externally-deleted"}, model.CAUSE_EVICTED, -1, False),
        ({"returned": {"attempted": True}}, model.CAUSE_RETURNED, -1, False),
        (
            {"returned": {"attempted": True, "message": "pods x already exists"}},
            model.CAUSE_UNPLACED,
            -1,
            False,
        ),
    ],
)
def test_errors_become_causes(error, cause, exit_code, started):
    [entry] = read(erred(RUN, **error))
    assert entry[:6] == (42, 3, NOW_US * started, NOW_US, cause, exit_code)


def test_a_clock_that_is_unset_or_ahead_is_not_believed():
    events = [running(RUN) for _ in range(4)]
    for event, seconds in zip(events, (2, 0, -1, 1 << 62), strict=True):
        event.time.seconds = seconds
    assert [entry.started_us for entry in read(*events)] == [2_000_000, NOW_US, NOW_US, NOW_US]


def test_pod_reports_are_cut_and_spread_over_batches_that_fit_a_commit():
    container = {"metadata": {"name": "main"}, "exit_code": 1, "message": "🚢" * 4000}
    failed = erred(RUN, category="user", subcategory="typo", failure={"containers": [container] * 20})
    addresses = wire.RunEvent(addresses={"run": RUN, "addresses": {80: "web.example.org"}})
    batches = list(in_batches(read(addresses, *[failed] * 50)))
    assert sum(len(batch.job) for batch in batches) == 51
    assert max(batch.ByteSize() for batch in batches) < limits.COMMIT_BYTES
    first, second = batches[0].pods[0], batches[0].pods[1]
    assert (first.addresses, batches[0].ended_us[0]) == ({80: "web.example.org"}, 0)
    assert (second.category, second.subcategory, second.containers[0].name) == ("user", "typo", "main")
