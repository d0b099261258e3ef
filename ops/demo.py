"""Starts Moorage in a throw-away home, runs real commands through it, and stops it."""

import shlex
import subprocess
import sys

import click

from tests.support.installation import Installation


def tour(installation: Installation) -> None:
    def show(line: str, expected_code: int = 0) -> None:
        click.secho(f"$ moorage {line}", bold=True)
        command = [*installation.command, *shlex.split(line)]
        done = subprocess.run(command, env=installation.env, cwd=installation.folder, check=False)
        if done.returncode != expected_code:
            sys.exit(f"The demo stops here: that command exited with {done.returncode}, not {expected_code}.")

    _heading("Start NATS, PostgreSQL, five services and an executor (which pretends to have 2 GPUs)")
    show("up --detach --cpu 4 --gpus 2")

    _heading("Run a job, and see its output as it comes")
    show(
        "run --name hello -- sh -c 'for n in 1 2 3; do echo step $n of job $MOORAGE_JOB_ID; sleep 0.3; done'"
    )

    _heading("While one job holds all four cores, two queues fill up")
    show("queue create research --weight 3")
    show("run --detach --name hog --cpu 4 -- sleep 600")
    show("run --detach --name chores --array 1-3 -- sleep 1")
    show("run --detach --name sweep --queue research --array 1-9 -- sleep 1")
    show("why sweep")

    _heading("Once it is gone, they share the cores by weight")
    show("cancel hog")
    show("queue list")
    show("wait chores sweep")

    _heading("A gang starts all at once or not at all; each member gets a GPU of its own")
    member = "echo rank $MOORAGE_RANK of $MOORAGE_WORLD_SIZE has GPU $CUDA_VISIBLE_DEVICES"
    show(f"run --name gang --nodes 2 --gpus 1 -- sh -c '{member}'")

    _heading("A failure keeps its exit code and its output")
    show("run --name broken -- sh -c 'echo no such data set >&2; exit 3'", expected_code=3)
    show("job broken")

    _heading("The result")
    show("jobs")
    show("down")


def _heading(text: str) -> None:
    click.secho(f"\n# {text}", fg="cyan")


def main() -> None:
    try:
        with Installation() as installation:
            tour(installation)
    except KeyboardInterrupt:
        sys.exit(130)
    click.echo("\nTo start one that stays: source .venv/bin/activate && moorage up --detach")


if __name__ == "__main__":
    main()
