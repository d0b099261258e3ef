"""What every long-running process does: log, and stop on a signal."""

import gc
import signal
from collections.abc import Awaitable, Callable

import anyio

from moorage_core.errors import MoorageError
from moorage_core.limits import MIB
from moorage_platform.logs import start_logging
from moorage_platform.settings import Settings
from moorage_platform.vitals import vitals


def run_service(name: str, main: Callable[[], Awaitable[None]]) -> None:
    """Runs `main` until it returns, or cancels it on SIGTERM or SIGINT."""
    settings = Settings.from_environment()
    start_logging(name, settings.log_format, settings.log_level)
    # Collections need not walk the imported modules again and again.
    gc.freeze()
    # Having freed a block this large, glibc keeps smaller ones for reuse (see mallopt(3)). Otherwise each
    # piece of a file or of output is given fresh pages, which costs more than sending it on.
    bytes(16 * MIB)

    async def until_signalled() -> None:
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
            async with anyio.create_task_group() as tasks:

                async def stop_on_signal() -> None:
                    await anext(signals)
                    tasks.cancel_scope.cancel()

                tasks.start_soon(stop_on_signal)
                vitals().wait_for("its start")
                if settings.probe_address:
                    from moorage_platform.probes import serve_probes

                    tasks.start_soon(serve_probes, settings.probe_address)
                await main()
                tasks.cancel_scope.cancel()

    try:
        anyio.run(until_signalled, backend_options={"use_uvloop": True})
    except ExceptionGroup as group:
        raise sole_error(group) from None


def sole_error(group: ExceptionGroup[Exception]) -> Exception:
    """The refusal inside what a task group raised, or the group itself if it holds anything else."""
    refusals, others = group.split(MoorageError)
    error: Exception = group if others or not refusals else refusals
    while not others and isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error
