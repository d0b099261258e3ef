"""moorage top: keeps a picture of the installation fresh."""

import os
import select
import signal
import sys
import termios
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import click
from rich.console import Console
from rich.live import Live

from moorage import Client, InvalidInput, MoorageError, Unavailable
from moorage_cli.connecting import BRIEF_PATIENCE_SECONDS, connect
from moorage_cli.terminal import json_option, print_json
from moorage_cli.top_view import Snapshot, render
from moorage_core.quantities import parse_duration

_SNAPSHOT_JOBS = 20
# A larger fleet is shown by executor: listing its nodes would keep the scheduler from its work.
_MOST_NODES = 500
_SHORTEST_INTERVAL_SECONDS = 0.1
# However slow the answers, asking takes no more than this part of the time.
_DUTY = 0.2
_KEY_WAIT_SECONDS = 0.1
# Also Ctrl-D, and the end of input.
_QUIT_KEYS = (b"q", b"Q", b"\x04", b"")
_UNBOUNDED_COLUMNS = 160


@click.command()
@click.option("--interval", metavar="DURATION", default="2s", show_default=True, help="Between refreshes.")
@click.option("--once", is_flag=True, help="Print one snapshot, as when the output is not a terminal.")
@json_option
def top(interval: str, once: bool, as_json: bool) -> None:
    """Watch capacity, queues, nodes and jobs. Press q to quit."""
    if (seconds := parse_duration(interval, "--interval")) < _SHORTEST_INTERVAL_SECONDS:
        raise InvalidInput(f"--interval: too short. Give {_SHORTEST_INTERVAL_SECONDS:g}s or more.")
    console = Console(width=None if sys.stdout.isatty() else _UNBOUNDED_COLUMNS)
    live = sys.stdout.isatty() and not (once or as_json or console.is_dumb_terminal)
    with connect() as client:
        first = take_snapshot(client, console.height if live else _SNAPSHOT_JOBS)
    if as_json:
        print_json(first)
    elif live:
        _watch(console, first, seconds)
    else:
        console.print(render(first, console.width))


def take_snapshot(client: Client, jobs: int) -> Snapshot:
    status = client.status()
    few_nodes = sum(executor.nodes for executor in status.executors) <= _MOST_NODES
    running, queued, jobs_error = [], [], ""
    try:
        running = client.jobs(states=["leased", "running"], limit=jobs)
        queued = client.jobs(states=["queued"], limit=jobs, fold=True)
    except Unavailable as error:  # All else is known without the read model.
        jobs_error = str(error)
    return Snapshot(
        time=datetime.now(UTC),
        capacity=status.capacity,
        allocated=status.allocated,
        alerts=list(status.alerts),
        queues=list(client.report().queues),
        executors=list(status.executors),
        nodes=client.nodes() if few_nodes else None,
        running=running,
        queued=queued,
        jobs_error=jobs_error,
    )


class _Refresher(threading.Thread):
    """Apart from the screen's loop, so that keys work while Moorage does not answer."""

    def __init__(self, console: Console, first: Snapshot, seconds: float) -> None:
        super().__init__(daemon=True)
        self._console, self._seconds = console, seconds
        self.latest, self.trouble = first, ""

    def run(self) -> None:
        client, took = Client(patience=BRIEF_PATIENCE_SECONDS), 0.0
        while True:
            time.sleep(max(self._seconds, took / _DUTY - took))
            began = time.monotonic()
            try:
                self.latest, self.trouble = take_snapshot(client, self._console.height), ""
                took = 0.0 if self.latest.jobs_error else time.monotonic() - began
            except MoorageError as error:
                self.trouble, took = str(error), 0.0


def _watch(console: Console, first: Snapshot, seconds: float) -> None:
    refresher = _Refresher(console, first, seconds)
    refresher.start()
    # So that the terminal is put back as it was.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    shown = None
    with _single_keys() as keyboard, Live(console=console, screen=True, auto_refresh=False) as screen:
        while True:
            if (current := (refresher.latest, refresher.trouble, console.size)) != shown:
                shown = snapshot, trouble, size = current
                screen.update(render(snapshot, size.width, size.height, trouble), refresh=True)
            if (
                select.select(keyboard, [], [], _KEY_WAIT_SECONDS)[0]
                and os.read(keyboard[0], 1) in _QUIT_KEYS
            ):
                return


@contextmanager
def _single_keys() -> Iterator[list[int]]:
    """The keyboard's descriptor, if there is one, with keys neither echoed nor held back for Enter."""
    if not (sys.stdin and sys.stdin.isatty()):
        yield []
        return
    keyboard = sys.stdin.fileno()
    before = termios.tcgetattr(keyboard)
    tty.setcbreak(keyboard)
    try:
        yield [keyboard]
    finally:
        with suppress(termios.error):  # The terminal may be gone.
            termios.tcsetattr(keyboard, termios.TCSAFLUSH, before)
