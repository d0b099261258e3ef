"""moorage run behaves like the command that it runs."""

import json
import os
import random
import signal

import pytest

from moorage_cli.output_relay import tagged_lines


def test_output_arrives_byte_for_byte_with_the_jobs_code(installation, start):
    data = random.Random(0).randbytes(3_000_000)
    (installation.folder / "data").write_bytes(data)
    run = start("run", "--", "sh", "-c", "cat data; printf 'no newline' >&2; exit 7")
    assert run.communicate() == (data, b"no newline")
    assert run.returncode == 7


def test_flags_reach_the_job(installation, tmp_path):
    flags = f"""--name all --set flags --cpu 500m --memory 64Mi --gpus 0.5 --priority -3 --time 1h --grace 2s
        --env A=b=c --env COPIED --workdir {tmp_path} --selector !spot --tolerate team=vision --json"""
    done = installation.cli("run", *flags.split(), "sh", "-c", "echo $A $COPIED $PWD", env={"COPIED": "mine"})
    job = json.loads(done.stdout)
    assert done.stderr == f"b=c mine {tmp_path}\n"
    assert (job["name"], job["job_set"], job["state"]) == ("all", "flags", "succeeded")
    spec = job["spec"]
    assert spec["resources"] == {"cpu": "500m", "memory": "64Mi", "gpu": "0.5"}
    assert (spec["priority"], spec["time_limit_s"], spec["grace_s"]) == (-3, 3600, 2)
    assert (spec["selectors"], spec["tolerations"]) == (["!spot"], ["team=vision"])


def test_a_mistyped_working_directory_fails_the_job(installation, tmp_path):
    done = installation.cli("run", "--workdir", str(tmp_path / "typo"), "--", "true", check=False)
    assert (done.returncode, "typo': No such file" in done.stderr) == (126, True)


def test_a_command_in_quotes_fails_as_in_a_shell_with_a_hint(installation):
    done = installation.cli("run", "--", "echo hello", check=False)
    assert done.returncode == 127
    assert "No such file" in done.stderr
    assert "sh -c" in done.stderr


def test_a_job_that_fails_with_code_0_does_not_exit_with_0(installation):
    script = "trap 'exit 0' TERM; sleep 60 & wait"
    done = installation.cli("run", "--time", "500ms", "--", "sh", "-c", script, check=False)
    assert done.returncode != 0
    assert "time limit" in done.stderr


def test_a_gang_shows_every_rank(installation):
    done = installation.cli("run", "--nodes", 3, "--", "sh", "-c", "printf 'a\nrank %s' $MOORAGE_RANK")
    assert sorted(done.stdout.splitlines()) == [
        line for rank in range(3) for line in (f"[{rank}] a", f"[{rank}] rank {rank}")
    ]


@pytest.mark.anyio
async def test_lines_are_tagged_whole_however_they_are_cut():
    async def chunks():
        for chunk in (b"on", b"e\r", b"\ntwo\n1%\r2", b"%"):
            yield chunk

    tagged = b"".join([lines async for lines in tagged_lines(chunks(), b"> ")])
    assert tagged == b"> one\r\n> two\n> 1%\r> 2%\n"


def test_an_array_ends_with_a_summary(installation):
    done = installation.cli(
        "run", "--array", "3-6", "--", "sh", "-c", "[ $MOORAGE_ARRAY_INDEX != 5 ]", check=False
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert "4 jobs: 3 succeeded, 1 failed" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_cancels_and_shows_the_last_words(installation, start, number):
    script = "trap 'echo saved; exit' TERM; echo $MOORAGE_JOB_ID; sleep 60 & wait"
    run = start("run", "--", "sh", "-c", script)
    job = int(run.stdout.readline())
    run.send_signal(number)
    assert run.communicate()[0] == b"saved\n"
    assert run.returncode == 128 + number
    assert installation.json("job", job)["state"] == "cancelled"


def test_a_second_interrupt_leaves_without_waiting(installation, start):
    script = "trap 'echo deaf' TERM; echo $MOORAGE_JOB_ID $$; while :; do sleep 0.1; done"
    run = start("run", "--grace", "10m", "--", "sh", "-c", script)
    job, pid = map(int, run.stdout.readline().split())
    run.send_signal(signal.SIGINT)
    assert run.stdout.readline() == b"deaf\n"
    run.send_signal(signal.SIGINT)
    assert run.wait() == 130
    assert installation.json("job", job)["state"] == "running"
    os.kill(pid, signal.SIGKILL)


def test_a_queued_job_says_why_it_waits(installation, start):
    run = start("run", "--name", "greedy", "--gpus", 16, "--", "true")
    note = run.stderr.readline().decode()
    assert "is queued" in note
    assert "gpu" in note.lower()
    installation.cli("cancel", "greedy")
    assert run.wait() == 1


def test_a_job_joined_by_key_is_not_cancelled(installation, start):
    command = ("--key", "shared", "--", "sh", "-c", "echo up; sleep 60")
    job = installation.cli("run", "--detach", *command).stdout
    assert installation.cli("run", "--detach", *command).stdout == job == f"{int(job)}\n"
    run = start("run", *command)
    assert run.stdout.readline() == b"up\n"
    run.send_signal(signal.SIGINT)
    assert run.wait() == 130
    assert installation.json("cancel", int(job)) == {"cancelled": 1, "stopping": 0, "already_ended": 0}


def test_a_closed_pipe_ends_the_job_quietly(installation, start):
    run = start("run", "--name", "chatty", "--", "sh", "-c", "while echo line; do sleep 0.01; done")
    run.stdout.readline()
    run.stdout.close()
    assert (run.wait(), run.stderr.read()) == (141, b"")
    assert installation.json("job", "chatty")["state"] == "cancelled"


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--memory 12XB", "memory"),
        ("--queue nowhere", "nowhere"),
        ("--time 10", "--time"),
        ("--array 9-1", "--array"),
        ("--env NOT_SET_ANYWHERE", "--env"),
        ("--resource scratch", "--resource"),
        ("--nodes 99999999999", "nodes"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_field(installation, flags, named):
    done = installation.cli("run", *flags.split(), "--", "true", check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert named in done.stderr
    assert "Traceback" not in done.stderr
