"""Assembles the host executor."""

import logging
import os

import anyio

from moorage_core.errors import Conflict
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
from moorage_executor.lease_stream import LeaseStream
from moorage_executor.ledger import Ledger
from moorage_executor.state_folder import claim_state_folder

log = logging.getLogger(__name__)


async def run_host(options: HostOptions) -> None:
    name, offer, state = options.name, options.offer, options.state
    claim_state_folder(state, passable=not os.getuid())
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
