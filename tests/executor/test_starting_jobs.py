import os
import stat
from pathlib import Path

import pytest

from moorage_core import limits
from moorage_wire.executor_pb2 import Rendezvous
from moorage_wire.model_pb2 import CAUSE_EXITED, CAUSE_SIGNALLED, CAUSE_START_FAILED, STDERR, JobSpec


def environment_of(plane, job):
    return dict(line.split("=", 1) for line in plane.output(job).splitlines())


def test_a_job_reports_its_exit_code_and_keeps_its_two_outputs(shared):
    job = shared.shell("echo out; echo err >&2; exit 3")
    end = shared.end(job)
    assert end[:2] == (CAUSE_EXITED, 3)
    assert 0 < end.started_us <= end.ended_us
    assert (shared.output(job), shared.output(job, stream=STDERR)) == ("out\n", "err\n")


def test_a_signal_becomes_128_plus_its_number(shared):
    assert shared.end(shared.shell("kill -KILL $$"))[:2] == (CAUSE_SIGNALLED, 137)


@pytest.mark.parametrize(
    ("content", "mode", "exit_code", "words"),
    [(None, 0, 127, "PATH"), ("#!/bin/sh\n", 0o644, 126, "permission"), ("echo hi\n", 0o755, 126, "#!")],
)
def test_a_program_that_cannot_start_says_why(shared, tmp_path, content, mode, exit_code, words):
    if content:
        (tmp_path / "train").write_text(content)
        (tmp_path / "train").chmod(mode)
    end = shared.end(shared.lease("train", env={"PATH": str(tmp_path)}))
    assert (end.cause, end.exit_code, end.started_us) == (CAUSE_START_FAILED, exit_code, 0)
    assert "'train'" in end.detail
    assert words in end.detail


@pytest.mark.parametrize(
    "spec", [JobSpec(command=["a\0b"]), JobSpec(command=["true"], env={"A=": "1"}), JobSpec()]
)
def test_a_malformed_spec_fails_only_its_own_job(shared, spec):
    shared.send(leases=(leases := shared.leases(spec)))
    assert shared.end(leases.job[0])[:2] == (CAUSE_START_FAILED, 126)


def test_the_program_is_found_on_the_jobs_own_path_and_in_its_own_directory(shared, tmp_path):
    (tmp_path / "greet").write_text("#!/bin/sh\necho $1\n")
    (tmp_path / "greet").chmod(0o755)
    assert shared.output(shared.lease("greet", "héllo", env={"PATH": str(tmp_path)})) == "héllo\n"
    assert shared.output(shared.lease("./greet", "hi", working_directory=str(tmp_path))) == "hi\n"


def test_a_job_starts_in_its_private_sandbox_when_its_directory_is_missing(shared):
    job = shared.shell('pwd -P; echo "$MOORAGE_SANDBOX"; ls -A', working_directory="/no/such/folder")
    here, sandbox = map(Path, shared.output(job).splitlines())
    assert here == sandbox.resolve()
    assert stat.S_IMODE(sandbox.stat().st_mode) == 0o700
    assert stat.S_IMODE(sandbox.parents[3].stat().st_mode) == (0o700 if os.getuid() else 0o711)


def test_a_job_inherits_only_harmless_variables_and_cannot_forge_ours(shared):
    job = shared.lease("env", env={"HOME": "/elsewhere", "MOORAGE_JOB_ID": "0", "CUDA_VISIBLE_DEVICES": "0"})
    seen = environment_of(shared, job)
    assert {name for name in seen if "MOORAGE" in name} == {
        "MOORAGE_JOB_ID",
        "MOORAGE_ATTEMPT",
        "MOORAGE_SANDBOX",
    }
    assert "CLOUD_SECRET" not in seen
    assert (seen["PATH"], seen["LC_PAPER"], seen["HOME"]) == (os.environ["PATH"], "C", "/elsewhere")
    assert (seen["MOORAGE_JOB_ID"], seen["MOORAGE_ATTEMPT"], seen["CUDA_VISIBLE_DEVICES"]) == (
        str(job),
        "1",
        "",
    )


def test_booked_devices_are_named_as_the_executor_sees_them(shared):
    seen = environment_of(shared, shared.lease("env", devices=0b101))
    assert (seen["CUDA_VISIBLE_DEVICES"], seen["CUDA_DEVICE_ORDER"]) == ("4,7", "PCI_BUS_ID")


def test_array_tasks_and_gang_members_learn_their_places(shared):
    array = shared.leases(JobSpec(command=["env"], array={"start": 10, "count": 2}), jobs=2)
    gang = shared.leases(
        JobSpec(command=["env"], scheduling={"gang_size": 2}),
        jobs=2,
        rendezvous=dict.fromkeys((0, 1), Rendezvous(address="head", port=2900, world_size=5)),
        traceparent={1: "00-trace"},
    )
    shared.send(leases=array)
    shared.send(leases=gang)
    assert [environment_of(shared, job)["MOORAGE_ARRAY_INDEX"] for job in array.job] == ["10", "11"]
    seen = environment_of(shared, gang.job[1])
    names = "MOORAGE_RANK", "MOORAGE_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT", "TRACEPARENT"
    assert [seen[name] for name in names] == ["1", "5", "head", "2900", "00-trace"]


def test_a_job_starts_clean_in_its_own_session(shared):
    status = shared.output(shared.lease("cat", "/proc/self/status"))
    fields = {line.split(":")[0]: line.split()[-1] for line in status.splitlines()}
    # glibc keeps the signals above 31 that it reserves.
    assert int(fields["SigBlk"], 16) == int(fields["SigIgn"], 16) & 0x7FFFFFFF == 0
    assert fields["NSsid"] == fields["NSpid"]
    descriptors = shared.shell("ls /proc/$$/fd; readlink /proc/$$/fd/0; true")
    assert shared.output(descriptors).split() == ["0", "1", "2", "/dev/null"]


def test_a_repeated_lease_never_starts_twice(shared, tmp_path):
    leases = shared.leases(JobSpec(command=["sh", "-c", f"echo ran >> {tmp_path}/runs"]))
    shared.send(leases=leases)
    shared.send(leases=leases)
    shared.output(leases.job[0])
    # Even once its end is acknowledged and its record is gone.
    del shared.ends[leases.job[0]]
    shared.send(leases=leases)
    assert "not started again" in shared.end(leases.job[0]).detail
    assert (tmp_path / "runs").read_text() == "ran\n"


def test_output_is_read_by_offset_in_bounded_pieces(shared):
    job = shared.lease("head", "-c", str(limits.OUTPUT_PIECE_BYTES + 5), "/dev/zero")
    shared.end(job)
    first = shared.reply(shared.ask(job, max_bytes=1 << 30))
    last = shared.reply(shared.ask(job, offset=len(first.data), max_bytes=5))
    beyond = shared.reply(shared.ask(job, offset=(1 << 64) - 1))
    pieces = [(len(reply.data), reply.complete) for reply in (first, last, beyond)]
    assert pieces == [(limits.OUTPUT_PIECE_BYTES, False), (5, True), (0, True)]
    assert shared.reply(shared.ask(10**9)).unknown


def test_a_long_poll_is_answered_by_new_output_and_by_the_end(shared, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    job = shared.lease("cat", str(pipe))
    with pipe.open("wb", buffering=0) as feed:
        waiting = shared.ask(job, wait_seconds=3600)
        impatient = shared.reply(shared.ask(job, wait_seconds=0.05))
        assert (impatient.data, impatient.complete, waiting in shared.replies) == (b"", False, False)
        feed.write(b"hello")
        assert shared.reply(waiting).data == b"hello"
        waiting = shared.ask(job, offset=5, wait_seconds=3600)
    assert shared.reply(waiting).complete
