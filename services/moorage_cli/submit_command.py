"""moorage submit: a job or a pipeline from a file."""

import gc
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import click
from msgspec.structs import asdict

from moorage import Client, Gang, JobSpec, Progress, Submission
from moorage.dependencies import Graph
from moorage.specs import Prepared
from moorage_cli.connecting import connect
from moorage_cli.dry_run import members_of, print_pipeline, rehearse
from moorage_cli.job_files.reading import read_job_file
from moorage_cli.job_settings import setting_options
from moorage_cli.progress_display import ProgressBar, name_unsuccessful, summary
from moorage_cli.run_command import submission_document
from moorage_cli.terminal import json_option, print_json, print_table, say
from moorage_platform.data_files import read_text
from moorage_platform.policy_text import path_text


@click.command()
@click.argument("file", metavar="FILE")
@setting_options(["labels"])
@click.option("--wait", is_flag=True, help="Wait for the jobs to end; fail unless all succeed.")
@click.option("--dry-run", is_flag=True, help="Check the file, list its commands, store nothing.")
@json_option
def submit(file: str, labels: dict[str, str] | None, wait: bool, dry_run: bool, as_json: bool) -> None:
    """Submit a job or a whole pipeline from a YAML or JSON file, or from stdin with "-".

    The keys are the flags of `run` and `sweep`, and `command`. If the file is wrong, nothing is stored.
    A job file of armadactl's is read as it is. --label is for each job, and wins over the file.

    \b
    defaults: {queue: research, cpu: 2}
    jobs:
      prep:  {command: python prep.py}
      train: {command: python train.py, gpus: 1, after-ok: prep}
    """
    gc.disable()  # A large file makes millions of objects, none of them garbage.
    path = Path("/dev/stdin" if file == "-" else file)
    job_file = read_job_file(read_text(path), "stdin" if file == "-" else path_text(path))
    if labels:
        _add_labels(job_file.specs, labels)
    with connect() as client:
        with job_file.blamed():
            if dry_run:
                rehearse(client, job_file.specs)
                print_pipeline(job_file.specs, as_json)
                return
            submissions = client.submit_many(job_file.specs)
        gc.freeze()
        gc.enable()
        named = list(zip([members_of(spec)[0].name for spec in job_file.specs], submissions, strict=True))
        if duplicates := sum(submission.duplicate for submission in submissions):
            say(f"{duplicates:,} of {len(submissions):,} had a known key. Those ids are the earlier jobs'.")
        if not as_json:
            _print_ids(named)
        progress = _wait(client, submissions) if wait else None
        ok = progress is None or progress.ok or _only_fallbacks_fell_away(client, job_file.specs, submissions)
    if progress is not None:
        if not ok:
            name_unsuccessful(progress)
        say(summary(progress) + " Those cancelled were only for the case of a failure." * (ok != progress.ok))
    if as_json:
        jobs = [{"name": name, **submission_document(submission)} for name, submission in named]
        print_json({"jobs": jobs, **({} if progress is None else asdict(progress))})
    sys.exit(0 if ok else 1)


def _add_labels(specs: Sequence[JobSpec | Gang], labels: dict[str, str]) -> None:
    for spec in specs:
        for member in members_of(spec):
            member.labels = {**(member.labels or {}), **labels}
            if isinstance(member, Prepared):
                member.message.labels.update(labels)


def _print_ids(named: Sequence[tuple[str, Submission]]) -> None:
    """With names for a person; bare for `moorage wait $(moorage submit FILE)`."""
    if sys.stdout.isatty() and len(named) > 1:
        print_table(("ID", "NAME"), ((submission.id, name) for name, submission in named))
    else:
        click.echo("\n".join(submission.id for _, submission in named))


def _wait(client: Client, submissions: Sequence[Submission]) -> Progress:
    try:
        with ProgressBar() as bar:
            return client.wait(*_in_order(submissions), on_progress=bar.update)
    except KeyboardInterrupt:
        say("Left. The jobs go on, and `moorage cancel` stops them.")
        raise


def _only_fallbacks_fell_away(
    client: Client, specs: Sequence[JobSpec | Gang], submissions: Sequence[Submission]
) -> bool:
    """A job for after a failure is cancelled when all goes well, and so are those that need it."""
    graph, fallbacks = Graph(specs), set[int | str]()
    for index in graph.order():
        for field, parent in graph.edges.get(index, ()):
            if field == "after_failure" or (field != "after_any" and parent in fallbacks):
                fallbacks.add(index)
    if not fallbacks:
        return False
    planned, contingent = (
        client.wait(*_in_order(one for index, one in enumerate(submissions) if (index in fallbacks) == kind))
        for kind in (False, True)
    )
    return planned.ok and all(outcome.cause == "dependency" for outcome in contingent.unsuccessful)


def _in_order(submissions: Iterable[Submission]) -> list[Submission]:
    """So that neighbours are named as one range."""
    return sorted(submissions, key=lambda submission: submission.first)
