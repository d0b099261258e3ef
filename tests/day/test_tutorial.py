"""The tutorial's own commands, in one shell."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()


def blocks(language: str) -> list[str]:
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def test_the_day_goes_as_the_tutorial_tells_it(new_installation):
    installation = new_installation()
    *day, clearing_up = blocks("sh")
    noting_failures = "trap 'echo \"$BASH_COMMAND\" >> failed' ERR\n"
    looking_back = "moorage jobs --json > jobs.json\nmoorage logs 501-516 --rank 3 > rank3\n"
    done = subprocess.run(
        ["bash", "-c", "".join([noting_failures, *day, looking_back, clearing_up])],
        env={**installation.env, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        cwd=installation.folder,
        capture_output=True,
        text=True,
        check=False,
    )
    folder, output = installation.folder, done.stdout + done.stderr
    assert [line.split()[1] for line in (folder / "failed").read_text().splitlines()] == ["sweep"], output
    [shown] = blocks("text")
    assert shown in done.stderr
    assert "the batch does not fit\n4 jobs queued again" in done.stdout
    assert (folder / "rank3").read_text().startswith("rank 3 of 16 meets the others at 127.0.0.1:")
    assert json.loads((folder / "results.json").read_text()) == {"accuracy": 0.93}
    assert re.search(r"^QUEUE +USER .*\ndefault ", done.stdout, re.MULTILINE), output

    jobs = {job["id"]: job for job in json.loads((folder / "jobs.json").read_text())}
    assert {job["state"] for job in jobs.values()} == {"succeeded"}
    assert len(jobs) == 500 + 16 + 1 + 4 + 2 + 1
    assert [number for number in range(1, 501) if jobs[number]["attempt"] == 2] == [8, 133, 258, 383]
    assert (jobs[8]["requests"]["memory"], jobs[8]["command"]) == (
        64 << 30,
        "python train.py --lr 1e-4 --seed 7",
    )
    assert not installation.pids()
