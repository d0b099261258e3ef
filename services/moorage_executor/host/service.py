"""Assembles the host executor."""

import fcntl
import logging
import os
from pathlib import Path

import anyio

from moorage_core.errors import Conflict, InvalidInput
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI, format_amounts
from moorage_executor.host.accounts import Accounts
from moorage_executor.host.discovery import find_address, find_memory_bytes, find_millicores
from moorage_executor.host.gpu_meter import GpuMeter
from moorage_executor.host.gpus import find_gpus
from moorage_executor.host.host_runner import HostRunner
from moorage_executor.host.job_cgroups import JobCgroups, prepare_cgroups
from moorage_executor.host.launches import Launches
from moorage_executor.host.load_meter import LoadMeter
from moorage_executor.host.options import HostOptions
from moorage_executor.host.retention import remove_old_shards
from moorage_executor.host.watchdog import Watchdog
from moorage_executor.keeper.layout import PASSABLE
from moorage_executor.lease_stream import LeaseStream
from moorage_executor.ledger import Ledger

log = logging.getLogger(__name__)


async def run_host(options: HostOptions) -> None:
    name, offer, state = options.name, options.offer, options.state
    _claim(state)
    gpus = find_gpus(offer.capacity[GPU] // MILLI if GPU in offer.capacity else None)
    found = {CPU: find_millicores(), MEMORY: find_memory_bytes(), GPU: len(gpus.ids) * MILLI}
    node = offer.node(name, found, gpus.model)
    node.address, node.runs_images = options.address or find_address(), options.ignore_images
    log.info("Offering %s.", format_amounts(node.capacity))
    accounts = Accounts(options.mapped_users, options.share_account, state)
    cgroups = prepare_cgroups(options.cpu_quota) if options.cgroups else JobCgroups()
    if options.cpu_quota and not cgroups.cpu_parent:
        raise Conflict(f"--cpu-quota cannot be honoured. {cgroups.describe()}")
    log.info("%s", accounts.describe())
    log.info("%s", cgroups.describe() if options.cgroups else "Limits are not enforced (--no-cgroups).")

    ledger, gpu_meter = Ledger(measured=True), GpuMeter()
    runner = HostRunner(state, ledger, Launches(gpus.ids, accounts, cgroups, gpu_meter))
    watchdog = Watchdog(options.caps, runner.running, lambda key: runner.sandboxes.sandbox(key), runner.kill)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(runner.run)
        await runner.ready.wait()
        tasks.start_soon(remove_old_shards, state, lambda: set(map(runner.sandboxes.shard, ledger)))
        cgroups.remove_abandoned(attempt.cgroup for attempt in runner.running.values() if attempt.cgroup)
        tasks.start_soon(watchdog.run)
        if gpus.ids:
            tasks.start_soon(gpu_meter.run, runner.running)
        load_meter = LoadMeter(name, runner.running, gpus.ids, gpu_meter)
        await LeaseStream(name, [node], runner, ledger, load_meter).run()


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
        if os.getuid():
            state.chmod(0o700)
        else:
            # Jobs of other accounts pass through to their sandboxes, and must find nothing to write to.
            state.chmod(PASSABLE)
            os.umask(os.umask(0o022) | 0o022)
        fcntl.flock(os.open(lock, os.O_WRONLY | os.O_CREAT, 0o600), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Conflict(
            f"Another executor is using {state}. Stop it, or give this one its own --state-dir and --name."
        ) from None
    except OSError as error:
        raise InvalidInput(f"Cannot use {state}: {error.strerror}. Choose another --state-dir.") from None
