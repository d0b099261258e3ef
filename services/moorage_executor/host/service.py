"""Assembles the host executor."""

import fcntl
import logging
import os
from pathlib import Path

import anyio

from moorage_core.errors import Conflict, InvalidInput
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI, format_amounts
from moorage_executor.host.discovery import find_address, find_memory_bytes, find_millicores
from moorage_executor.host.gpus import find_gpus
from moorage_executor.host.host_runner import HostRunner
from moorage_executor.host.retention import remove_old_shards
from moorage_executor.lease_stream import LeaseStream
from moorage_executor.ledger import Ledger
from moorage_executor.offers import Offer

log = logging.getLogger(__name__)


async def run_host(name: str, offer: Offer, address: str | None, ignore_images: bool, state: Path) -> None:
    _claim(state)
    gpus = find_gpus(offer.capacity[GPU] // MILLI if GPU in offer.capacity else None)
    found = {CPU: find_millicores(), MEMORY: find_memory_bytes(), GPU: len(gpus.ids) * MILLI}
    node = offer.node(name, found, gpus.model)
    node.address, node.runs_images = address or find_address(), ignore_images
    log.info("Offering %s.", format_amounts(node.capacity))

    ledger = Ledger()
    runner = HostRunner(state, ledger, gpus.ids)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(runner.run)
        await runner.ready.wait()
        tasks.start_soon(remove_old_shards, state, lambda: set(map(runner.sandboxes.shard, ledger)))
        await LeaseStream(name, [node], runner, ledger).run()


def _claim(state: Path) -> None:
    """Makes the folder private, and locks it until this process exits."""
    try:
        # By default the parent is the home, which is private too.
        state.parent.mkdir(0o700, parents=True, exist_ok=True)
        state.mkdir(0o700, exist_ok=True)
        lock = state / "executor.lock"
        foreign = not lock.exists() and any(entry.name != "lost+found" for entry in state.iterdir())
        if foreign or state.stat().st_uid != os.getuid():
            raise InvalidInput(
                f"{state} belongs to another user or holds other files. Give --state-dir a folder of its own."
            )
        state.chmod(0o700)
        fcntl.flock(os.open(lock, os.O_WRONLY | os.O_CREAT, 0o600), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Conflict(
            f"Another executor is using {state}. Stop it, or give this one its own --state-dir and --name."
        ) from None
    except OSError as error:
        raise InvalidInput(f"Cannot use {state}: {error.strerror}. Choose another --state-dir.") from None
