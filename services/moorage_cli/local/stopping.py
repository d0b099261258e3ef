"""Brings a home down, and sees to it that no job is left behind by accident."""

import signal

from moorage import Client
from moorage_cli.local import registry
from moorage_cli.local.lock import clear_if_down
from moorage_cli.local.registry import SUPERVISOR
from moorage_cli.terminal import counted
from moorage_core import limits
from moorage_core.errors import Conflict, Unavailable
from moorage_platform.home import Home

# Longer than the supervisor can take to stop its three stages.
_STOP_SECONDS = 120.0
_PATIENCE_SECONDS = 10.0


def is_up(home: Home) -> bool:
    supervisor = registry.read(home).get(SUPERVISOR)
    return supervisor is not None and supervisor.is_alive()


def refuse_if_jobs_run(home: Home) -> None:
    try:
        with Client(home=home.path, patience=_PATIENCE_SECONDS) as client:
            running = sum(queue.leased + queue.running for queue in client.queues() if not queue.children)
    except Unavailable as error:
        raise Conflict(
            f"Cannot tell whether jobs are running: {error} --keep-jobs stops Moorage anyway."
        ) from None
    if running:
        raise Conflict(
            f"Moorage is still running {counted(running, 'job')}. "
            "Wait, or add --keep-jobs (they go on) or --cancel-jobs."
        )


def cancel_jobs(home: Home) -> int:
    """Returns how many, once they have ended. Queued jobs go first, or they would start in the room made."""
    cancelled = 0
    with Client(home=home.path) as client:
        while jobs := (
            client.jobs(states=["queued"], limit=limits.JOBS_PER_PAGE)
            or client.jobs(states=["leased", "running"], limit=limits.JOBS_PER_PAGE)
        ):
            client.cancel(*jobs)
            client.wait(*jobs)
            cancelled += len(jobs)
    return cancelled


def stop(home: Home) -> None:
    if supervisor := registry.read(home).get(SUPERVISOR):
        supervisor.end(signal.SIGTERM, _STOP_SECONDS)
        clear_if_down(home)
