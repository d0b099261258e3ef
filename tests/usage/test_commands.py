"""moorage usage, nodes, top and completion, against a real installation."""

import csv
import fcntl
import io
import os
import pty
import select
import shlex
import signal
import struct
import subprocess
import sys
import termios

import pytest

from moorage import JobSpec
from moorage_cli.top_command import take_snapshot
from moorage_cli.top_view import render
from tests.support.waiting import wait_until

FORMULAS = ["=1+1", "+cmd|x", "@SUM(A1)", "-2+3", 'a;=1,"b']


def test_usage_adds_up_the_attempts_that_jobs_show(installation, client):
    client.create_queue("billed")
    busy = [sys.executable, "-c", "sum(range(3_000_000))"]
    job = client.run(JobSpec(busy, queue="billed", cpu=2, gpus=0.5, memory="1Gi"))
    (attempt,) = job.attempts
    hours = (attempt.ended_at - attempt.leased_at).total_seconds() / 3600

    (row,) = installation.json("usage", "--by", "queue,user", "--queue", "billed", "--since", "1h")

    assert (row["queue"], row["user"], row["jobs"]) == ("billed", job.user, 1)
    assert attempt.requests == job.requests == {"cpu": 2, "gpu": 0.5, "memory": 1 << 30}
    assert [row[f"{name}_hours_requested"] for name in ("cpu", "gpu", "memory_gib")] == pytest.approx(
        [2 * hours, hours / 2, hours], rel=1e-4
    )
    assert row["cpu_hours_used"] == pytest.approx(job.used.cpu_s / 3600) and job.used.cpu_s > 0
    assert (row["gpu_hours_used"], row["gpu_hours_measured"]) == (None, 0)
    table = installation.cli("usage", "--queue", "billed").stdout.splitlines()
    assert table[1].startswith("billed") and "?" in table[1] and "%" in table[1]
    assert "peak memory" in installation.cli("job", job.id).stdout


def test_no_cell_of_the_csv_is_a_formula(installation, client):
    client.create_queue("sheets")
    client.wait(*client.submit_many(JobSpec(["true"], queue="sheets", job_set=text) for text in FORMULAS))
    text = installation.cli("usage", "--by", "set", "--by", "day", "--queue", "sheets", "--csv").stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert {row["job_set"] for row in rows} == {*(f"'{text}" for text in FORMULAS[:-1]), FORMULAS[-1]}
    assert all(float(row["cpu_hours_requested"]) > 0 and row["gpu_hours_used"] == "" for row in rows)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["usage", "--by", "colour"], "queue, user, set"), (["top", "--interval", "0"], "0.1s or more")],
)
def test_bad_options_are_refused_with_a_remedy(installation, arguments, words):
    done = installation.cli(*arguments, check=False)
    assert done.returncode == 2 and words in done.stderr and "Traceback" not in done.stderr


@pytest.fixture
def crowd(client):
    """Four jobs that run, and thirty-six that wait."""
    tasks = client.submit(JobSpec(["sh", "-c", "sleep 600 # [red]\x1b[2J"], name="crowd", array=range(40)))
    wait_until(lambda: len(client.jobs(tasks, states=["running"])) == 4)
    yield tasks
    client.cancel(tasks)
    client.wait(tasks)


def test_top_prints_one_snapshot_and_fits_any_screen(installation, client, crowd):
    text = installation.cli("top").stdout
    assert "4 running, 36 queued, 1 node" in text and "100%  4/4" in text and text.count(crowd.id) == 1
    assert "[red]\\x1b[2J" in text and "\x1b" not in text
    document = installation.json("top")
    [shown], [listed] = document["nodes"], installation.json("nodes")
    measured = {"load": None, "hot": None}  # These change from one call to the next.
    assert (len(document["running"]), shown | measured) == (4, listed | measured)

    snapshot = take_snapshot(client, 50)
    for width, height in ((80, 24), (200, 70), (30, 12), (5, 2)):
        lines = render(snapshot, width, height, "no answer").renderables
        assert len(lines) <= height and max(line.cell_len for line in lines) <= width
    screen = "\n".join(line.plain for line in render(snapshot, 80, 24).renderables)
    assert all(heading in screen for heading in ("QUEUE ", "NODE ", "RUNNING  NAME", "QUEUED "))


def test_top_rides_out_an_outage_and_restores_the_terminal(installation):
    outside, inside = pty.openpty()
    fcntl.ioctl(inside, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    before = termios.tcgetattr(inside)

    def await_frame(stale: bool) -> None:
        def shown() -> bool:
            frame = os.read(outside, 1 << 16) if select.select([outside], [], [], 0)[0] else b""
            return b"q quits" in frame and b"QUEUE" in frame and (b"Out of date" in frame) == stale

        wait_until(shown)

    command, env = [*installation.command, "top", "--interval", "0.1s"], {**installation.env, "TERM": "xterm"}
    top, api = subprocess.Popen(command, stdin=inside, stdout=inside, env=env), installation.pid("api")
    try:
        await_frame(stale=False)
        os.kill(api, signal.SIGSTOP)
        await_frame(stale=True)
        os.kill(api, signal.SIGCONT)
        await_frame(stale=False)
        os.write(outside, b"q")
        wait_until(lambda: select.select([outside], [], [], 0)[0] and b"?1049l" in os.read(outside, 1 << 16))
        assert top.wait() == 0 and termios.tcgetattr(inside) == before
    finally:
        os.kill(api, signal.SIGCONT)
        top.kill()
        top.wait()
        os.close(outside)
        os.close(inside)


def completions(installation, line: str, **env: str) -> list[str]:
    """What bash offers for the last word, with the script that `moorage completion` prints."""
    program = installation.folder / "moorage"
    if not (saved := installation.folder / "completion.bash").exists():
        saved.write_text(installation.cli("completion", "bash").stdout)
        program.write_text(f'#!/bin/sh\nexec {shlex.join(installation.command)} "$@"\n')
        program.chmod(0o700)
    words = ["moorage", *line.split(" ")]
    script = (
        f"source {saved}; "
        f"COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}; "
        f'_moorage_completion {program}; printf "%s\\n" "${{COMPREPLY[@]}}"'
    )
    done = subprocess.run(
        ["bash", "-c", script], env=installation.env | env, capture_output=True, text=True, check=True
    )
    assert not done.stderr
    return done.stdout.split()


def test_bash_completes_commands_flags_queues_and_harmless_names(installation, client):
    client.create_queue("tabbed")
    job, _ = client.submit_many(JobSpec(["true"], name=name) for name in ("tab-me", "tab$(id)"))
    assert completions(installation, "usa") == ["usage"]
    assert completions(installation, "usage --c") == ["--csv"]
    assert completions(installation, "jobs --state failed,ca") == ["failed,cancelled"]
    # On a busy machine a look-up may give up, and offer nothing.
    assert wait_until(lambda: completions(installation, "run --queue tab")) == ["tabbed"]
    offered = wait_until(lambda: completions(installation, "logs "))
    assert job.id in offered and [word for word in offered if word.startswith("tab")] == ["tab-me"]
    assert completions(installation, "logs ", MOORAGE_HOME=str(installation.folder / "nowhere")) == []
