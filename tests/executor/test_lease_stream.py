"""The shared lease stream and the simulated executor."""

import json

import pytest

from moorage_core import limits
from moorage_core.errors import AlreadyExists, Superseded, Unavailable
from moorage_executor.ledger import Ledger
from moorage_wire.executor_pb2 import Reports
from moorage_wire.model_pb2 import CAUSE_EXITED, CAUSE_START_FAILED, CAUSE_STOPPED, CAUSE_TIME_LIMIT, JobSpec
from tests.support.waiting import wait_until


@pytest.fixture
def simulated(new_executor):
    executor = new_executor("simulated", "--nodes", "2", "--speed", "1000")
    executor.start()
    return executor


def test_simulated_nodes_follow_the_options_and_each_start_is_a_new_instance(new_executor):
    options = "--cpu 1.5 --resource tape=2 --label rack=r1 --taint reserved --taint team=vision"
    executor = new_executor("simulated", "--name", "lab", *options.split())
    hello = executor.start()
    node = hello.nodes[999]
    assert (hello.executor, hello.simulated, len(hello.nodes), node.name) == ("lab", True, 1000, "lab-999")
    assert node.capacity == {"cpu": 1500, "memory": 256 << 30, "gpu": 8000, "tape": 2}
    assert (node.labels, node.taints, node.runs_images) == (
        {"rack": "r1"},
        {"reserved": "", "team": "vision"},
        True,
    )
    assert executor.end() == 0
    assert executor.start().instance != hello.instance


def test_simulated_jobs_end_as_real_ones_would(plane, simulated):
    expected = {
        plane.lease("python", "train.py"): (CAUSE_EXITED, 0),
        plane.lease("/bin/false"): (CAUSE_EXITED, 1),
        plane.lease("sleep", "1m", "0.5"): (CAUSE_EXITED, 0),
        plane.lease("sleep", "soon"): (CAUSE_EXITED, 1),
        plane.lease("sleep", "1m", "0.5", time_limit=60): (CAUSE_TIME_LIMIT, 143),
    }
    assert {job: plane.end(job)[:2] for job in expected} == expected
    forever = plane.lease("sleep", "infinity")
    plane.started(forever)
    waiting = plane.ask(forever, wait_seconds=3600)
    plane.stop(forever)
    assert plane.end(forever)[:2] == (CAUSE_STOPPED, 143)
    assert plane.reply(waiting).complete


def test_many_instant_jobs_need_few_messages_and_no_start_reports(plane, simulated):
    for _ in range(2):
        plane.until(lambda: plane.credit >= 30_000)
        plane.send(leases=plane.leases(JobSpec(command=["true"]), jobs=30_000))
    plane.until(lambda: len(plane.ends) == 60_000)
    batches = [message.reports for message in plane.messages if message.reports.batch]
    assert [batch.batch for batch in batches] == list(range(1, len(batches) + 1))
    assert max(len(batch.job) for batch in batches) == limits.REPORTS_PER_BATCH
    assert len(batches) <= 4
    assert plane.starts == {}


def test_reports_are_repeated_until_acknowledged(plane, simulated):
    settled = plane.lease("true")
    plane.output(settled)
    plane.acknowledging = False
    ended, running = plane.lease("false"), plane.lease("sleep", "infinity")
    first_end, first_start = plane.end(ended), plane.started(running)
    plane.down()
    plane.ends.clear()
    plane.starts.clear()
    plane.up()
    held = plane.hello(2).held
    assert dict(zip(held.job, held.ended, strict=True)) == {ended: True, running: False}
    assert (plane.end(ended), plane.started(running)) == (first_end, first_start)
    assert settled not in plane.ends


def test_an_idle_executor_sends_heartbeats(plane, simulated):
    assert plane.until(lambda: any(message.ByteSize() == 0 for message in plane.messages))


def test_it_waits_for_the_home_and_outlasts_passing_refusals(plane, new_executor, tmp_path):
    plane.refusals = [Unavailable("No leader."), AlreadyExists("The name is in use."), Superseded("Lost.")]
    executor = new_executor("simulated", env={"MOORAGE_EXECUTOR_URL": "", "MOORAGE_EXECUTOR_TOKEN": ""})
    executor.spawn()
    wait_until(lambda: "Moorage is not running" in executor.log.read_text())
    (tmp_path / "home/tokens").mkdir(parents=True)
    (tmp_path / "home/tokens/executor").write_text(plane.token)
    (tmp_path / "draft").write_text(json.dumps({"executor_grpc": plane.address}))
    (tmp_path / "draft").rename(tmp_path / "home/endpoints.json")
    assert plane.hello().executor == "simulated"
    assert "The name is in use." in executor.log.read_text()


def test_a_wrong_token_is_final(new_executor):
    status, words = new_executor("host", env={"MOORAGE_EXECUTOR_TOKEN": "wrong" * 8}).refusal()
    assert status == 1
    assert "token is missing, wrong or revoked" in words


def test_long_details_are_cut_and_spread_over_batches_that_fit_a_request():
    ledger, batches = Ledger(), []
    ledger.report_ends([((job, 1), 0, 1, CAUSE_START_FAILED, 126, "🚢" * 900) for job in range(5000)])
    while ledger.send_now.is_set():
        ledger.send_now.clear()
        ledger.take_batch(batch := Reports())
        batches.append(batch)
    assert [job for batch in batches for job in batch.job] == list(range(5000))
    assert max(batch.ByteSize() for batch in batches) < limits.REQUEST_BYTES / 2
    assert {len(detail) for batch in batches for detail in batch.detail.values()} == {limits.DETAIL_LENGTH}
