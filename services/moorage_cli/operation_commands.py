"""moorage doctor, backup, restore, rebuild, pause and resume."""

import os
import sys
import time
from pathlib import Path

import click
from msgspec.structs import asdict

from moorage_cli.connecting import connect
from moorage_cli.terminal import (
    counted,
    json_option,
    local_time,
    plain,
    print_fields,
    print_json,
    print_outcome,
    say,
)
from moorage_core.errors import AlreadyExists, MoorageError

_PROGRESS_SECONDS = 5.0


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the installation, and say what to do about whatever is wrong. Exits with 1 if a check fails.

    It examines MOORAGE_HOME; or the api at MOORAGE_URL, and the servers at MOORAGE_NATS_URL and
    MOORAGE_DATABASE_URL, as far as those are set.
    """
    import anyio

    from moorage_cli.operations.examining import Finding, examine_api, examine_home, examine_servers
    from moorage_cli.operations.site import own_home, running_servers

    home = own_home()
    findings = list(examine_home(home)) if home else []
    if not any(finding.result == "failed" for finding in findings):
        if home or os.environ.get("MOORAGE_NATS_URL"):
            try:
                with running_servers() as settings:
                    findings += anyio.run(examine_servers, settings)
            except MoorageError as error:
                findings.append(Finding("settings", "failed", str(error)))
        else:
            findings.append(Finding("servers", "skipped", "MOORAGE_NATS_URL is not set."))
        if home or os.environ.get("MOORAGE_URL"):
            findings += examine_api()
        else:
            findings.append(Finding("api", "skipped", "MOORAGE_URL is not set."))
    is_well = not any(finding.result == "failed" for finding in findings)
    if as_json:
        print_json({"ok": is_well, "checks": findings})
    else:
        for finding in findings:
            click.echo(f"{finding.result:8} {finding.check:11} {plain(finding.detail)}")
    sys.exit(0 if is_well else 1)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--no-history", is_flag=True, help="Leave out PostgreSQL, which a restore then rebuilds.")
@click.option("--force", is_flag=True, help="Replace FILE, once the new backup is whole.")
@json_option
def backup(file: Path, no_history: bool, force: bool, as_json: bool) -> None:
    """Copy the log, specs, snapshots, uploads and history into FILE, while everything goes on.

    It reads MOORAGE_HOME, or the servers at MOORAGE_NATS_URL and MOORAGE_DATABASE_URL. The file holds
    every job's command and environment, so keep it private.
    """
    import anyio

    from moorage_cli.operations.backing_up import back_up
    from moorage_cli.operations.site import running_servers

    if file.exists() and not (force and file.is_file()):
        raise AlreadyExists(f"{file} exists. Choose another name, or add --force to replace a plain file.")
    with running_servers() as settings:
        manifest = anyio.run(back_up, settings, file, not no_history)
    size = file.stat().st_size
    document = {"file": str(file), "bytes": size, "position": manifest.position, "history": not no_history}
    print_outcome(document, f"Wrote {file}: {size:,} bytes, up to log position {manifest.position}.", as_json)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--first-job", type=int, metavar="N", help="The next job's number.  [default: far ahead]")
@json_option
def restore(file: Path, first_job: int | None, as_json: bool) -> None:
    """Fill an empty installation from a backup. No job starts until `moorage resume`.

    It fills a new MOORAGE_HOME, or the empty servers at MOORAGE_NATS_URL and MOORAGE_DATABASE_URL, with
    no service running. Executors stop what they ran for the old installation when they connect to this one.
    """
    import anyio

    from moorage_cli.operations import restoring
    from moorage_cli.operations.site import empty_servers, own_home

    with restoring.opened(file) as (archive, manifest), empty_servers() as settings:
        restored = anyio.run(restoring.restore, settings, archive, manifest, first_job)
    if as_json:
        print_json(asdict(restored))
        return
    interrupted = counted(restored.interrupted_jobs, "job")
    print_fields(
        [
            ("Restored", f"the backup of {local_time(restored.backup_made_at)}"),
            ("Unfinished", f"{counted(restored.unfinished_jobs, 'job')}; {interrupted} had been running"),
            ("Next job", restored.first_job),
            ("Now", f"{'Run `moorage up`' if own_home() else 'Start the services'}."),
            ("", "Cancel the jobs that have ended since the backup, and run `moorage resume`."),
        ]
    )


@click.command()
@click.option(
    "--lose-history", is_flag=True, help="Even if the log no longer holds all that the database does."
)
@json_option
def rebuild(lose_history: bool, as_json: bool) -> None:
    """Empty the read model, and wait until the ingester has filled it again from the log.

    Jobs run on meanwhile, but cannot be listed. It finds its servers as `moorage backup` does.
    """
    import anyio

    from moorage_cli.operations import rebuilding
    from moorage_cli.operations.site import running_servers

    said_at = time.monotonic()

    def on_progress(reached: int, end: int) -> None:
        nonlocal said_at
        if time.monotonic() - said_at > _PROGRESS_SECONDS:
            said_at = time.monotonic()
            say(f"At log position {reached:,} of {end:,}.")

    with running_servers() as settings:
        position = anyio.run(rebuilding.rebuild, settings, lose_history, on_progress)
    print_outcome({"position": position}, f"Rebuilt the read model, up to log position {position}.", as_json)


@click.command()
@click.option("--reason", default="", help="Shown to whoever asks why a job waits.")
@json_option
def pause(reason: str, as_json: bool) -> None:
    """Start no more jobs, anywhere. Running jobs go on, and new ones are accepted."""
    with connect() as client:
        changed = client.pause(reason)
    words = "Scheduling is paused." if changed else "Scheduling was paused already."
    print_outcome({"paused": True, "changed": changed}, words, as_json)


@click.command()
@json_option
def resume(as_json: bool) -> None:
    """Let jobs start again, after `moorage pause` or a restore."""
    with connect() as client:
        changed = client.resume()
    words = "Scheduling goes on." if changed else "Scheduling was not paused."
    print_outcome({"paused": False, "changed": changed}, words, as_json)
