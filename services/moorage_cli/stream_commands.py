"""moorage logs and moorage events."""

import codecs
from collections.abc import Sequence

import click

from moorage import Event
from moorage_cli.connecting import connect
from moorage_cli.terminal import coloured, json_option, local_time, plain, print_json_lines, write


@click.command()
@click.argument("job")
@click.option("--follow", "-f", is_flag=True, help="Wait for the job to start, and go on until it has ended.")
@click.option("--stderr", is_flag=True, help="Its standard error, not its standard output.")
@click.option("--attempt", metavar="N", type=int, help="An earlier attempt, counted from 1.")
@click.option("--rank", metavar="N", type=int, help="A member of the gang or array, counted from 0.")
@json_option
def logs(job: str, follow: bool, stderr: bool, attempt: int | None, rank: int | None, as_json: bool) -> None:
    """Print a job's output, byte for byte."""
    with connect() as client:
        chunks = client.logs(job, follow=follow, stderr=stderr, attempt=attempt, rank=rank)
        if not as_json:
            for chunk in chunks:
                write(chunk)
            return
        for text in codecs.iterdecode(chunks, "utf-8", errors="backslashreplace"):
            print_json_lines([{"stream": "stderr" if stderr else "stdout", "text": text}])


@click.command()
@click.option("--follow", "-f", is_flag=True, help="Go on as new events happen.")
@click.option("--until-idle", is_flag=True, help="Follow until none of the selected jobs is unfinished.")
@click.option("--from", "start", metavar="POSITION", help="From a log position (17), or after an id (17.3).")
@click.option("--job", "jobs", metavar="JOB", multiple=True, help="Only this job's events. Repeatable.")
@click.option("--set", "job_set", metavar="SET", default="", help="Only this job set's events.")
@click.option("--queue", metavar="QUEUE", default="", help="Narrow --set to one queue.")
@json_option
def events(
    follow: bool,
    until_idle: bool,
    start: str | None,
    jobs: Sequence[str],
    job_set: str,
    queue: str,
    as_json: bool,
) -> None:
    """Print what happened, one record a line, oldest first."""
    with connect() as client:
        for page in client.event_pages(
            *jobs, job_set=job_set, queue=queue, start=start, follow=follow, until_idle=until_idle
        ):
            if as_json:
                print_json_lines(page)
            else:
                click.echo("\n".join(map(_line, page)))


def _line(event: Event) -> str:
    facts = {
        "job": event.job,
        "attempt": event.attempt,
        "queue": event.queue,
        "set": event.job_set,
        "executor": "" if event.executor == event.node else event.executor,
        "node": event.node,
        "gpus": ",".join(map(str, event.gpus)),
        "exit": event.exit_code,
        "by": event.actor,
    }
    words = [f"{name}={value}" for name, value in facts.items() if value not in (None, "")]
    if event.reason:
        words.append(f"({event.reason})")
    kind = coloured(event.type) + " " * (14 - len(event.type))
    return f"{event.id:<8} {local_time(event.time)}  {kind} {plain(' '.join(words))}".rstrip()
