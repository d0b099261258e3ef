"""Follows the log as a warm standby, and leads whenever it can."""

import gc
import logging
import os
import secrets
import socket

import anyio
import anyio.to_thread

from moorage_core.apply import apply
from moorage_core.draft import announcement
from moorage_core.state import State
from moorage_core.warmup import warm_up
from moorage_platform.bus import Bus
from moorage_platform.clock import now_us
from moorage_platform.log import Deposed, LogWriter
from moorage_platform.presence import attend
from moorage_platform.replica import Replica
from moorage_platform.settings import Settings
from moorage_platform.snapshots import load_state
from moorage_platform.tracing import Tracing
from moorage_platform.vitals import vitals
from moorage_scheduler.election import Lease
from moorage_scheduler.term import Term

logger = logging.getLogger(__name__)


async def serve(settings: Settings) -> None:
    settings.require("nats_url")
    # Compiling makes millions of objects that last, which collections would walk again and again.
    gc.disable()
    vitals().wait_for("its kernels to be compiled")
    await anyio.to_thread.run_sync(warm_up)  # In a thread, so that probes are answered meanwhile.
    gc.freeze()
    gc.enable()
    name = f"{socket.gethostname()}/{os.getpid()}/{secrets.token_hex(3)}"
    tracing = Tracing("scheduler")
    async with attend(settings, "scheduler") as bus:
        lease = Lease(bus, name)
        state: State | None = None
        try:
            while True:
                vitals().wait_for("the log to be read")
                replica = Replica(bus, state or await load_state(bus))
                logger.info("Standing by as %s", name)
                state = await _stand_by_and_lead(bus, settings, replica, lease, name, tracing)
        finally:
            await lease.release()


async def _stand_by_and_lead(
    bus: Bus, settings: Settings, replica: Replica, lease: Lease, name: str, tracing: Tracing
) -> State | None:
    """Returns when the lead is lost, with the state unless that ran ahead of the log."""
    vitals().follow(bus, lambda: replica.state.position)
    async with anyio.create_task_group() as following:
        following.start_soon(replica.follow)
        await lease.acquire()
        following.cancel_scope.cancel()

    term: Term | None = None
    try:
        async with anyio.create_task_group() as holding:

            async def hold() -> None:
                await lease.hold()
                holding.cancel_scope.cancel()

            holding.start_soon(hold)
            await _take_over(bus, replica, name)
            lead = {"epoch": replica.state.epoch, "position": replica.state.position}
            logger.info("Leading in epoch %d from position %d", *lead.values(), extra=lead)
            term = Term(bus, settings, replica.state, tracing)
            await term.lead()
    except* Deposed:
        await lease.release()
    except* anyio.get_cancelled_exc_class():
        # First, so that a standby need not wait for the snapshot.
        await lease.release()
        if term:
            await term.save_before_stopping()
        raise
    logger.warning("Another scheduler has taken the lead")
    return None if term and term.ahead_of_log else replica.state


async def _take_over(bus: Bus, replica: Replica, name: str) -> None:
    """The old leader may still be committing, until it sees that its lease is gone."""
    while True:
        if replica.state.position < (end := await bus.log_end()):
            async with anyio.create_task_group() as following:
                following.start_soon(replica.follow)
                await replica.reach(end)
                following.cancel_scope.cancel()
        commit = announcement(replica.state, name, now_us())
        try:
            await LogWriter(bus).append(replica.state.position + 1, commit.SerializeToString())
        except Deposed:
            continue
        apply(replica.state, commit)
        return
