"""Brings a home up: starts its supervisor, and waits until a job could run."""

import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress

import anyio
import psutil

from moorage_cli.local import registry
from moorage_cli.local.files import Log, logs_folder
from moorage_cli.local.launch import Launch
from moorage_cli.local.lock import clear_if_down, try_lock
from moorage_cli.local.options import Options
from moorage_cli.local.plan import moorage_module
from moorage_cli.local.ports import accepts_connections
from moorage_cli.local.registry import SUPERVISOR
from moorage_core.errors import Conflict, Unavailable
from moorage_platform.home import Home, split_address
from moorage_platform.service import sole_error

_POLL_SECONDS = 0.05
_NOTICE_SECONDS = 6.0
# The first start compiles the scheduler's kernels, and a later one may replay a long log.
_START_SECONDS = 300.0
_EXITS_TO_GIVE_UP = 3


def start(
    home: Home, options: Options, detach: bool, on_delay: Callable[[str], None]
) -> subprocess.Popen[bytes] | None:
    """Returns the new supervisor, or None if the home has one already. A start that fails leaves nothing."""
    attempt = _Attempt(home, options, detach)
    try:
        anyio.run(attempt.run, on_delay)
    except BaseException as error:
        if attempt.supervisor:
            attempt.supervisor.terminate()
            attempt.supervisor.wait()
            clear_if_down(home)
        raise (sole_error(error) if isinstance(error, ExceptionGroup) else error) from None
    return attempt.supervisor


class _Attempt:
    def __init__(self, home: Home, options: Options, detach: bool) -> None:
        self._home = home
        self._options = options
        self._detach = detach
        self._log = Log(home, SUPERVISOR)
        self._log_start = 0
        self._awaited = "the supervisor"
        self.supervisor: subprocess.Popen[bytes] | None = None

    async def run(self, on_delay: Callable[[str], None]) -> None:
        self._tend()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._keep_tending)
            tasks.start_soon(self._keep_time, on_delay)
            while not await self._is_ready():
                await anyio.sleep(_POLL_SECONDS)
            tasks.cancel_scope.cancel()

    async def _keep_tending(self) -> None:
        while True:
            await anyio.sleep(_POLL_SECONDS)
            self._tend()

    async def _keep_time(self, on_delay: Callable[[str], None]) -> None:
        told = ""
        for _ in range(int(_START_SECONDS / _NOTICE_SECONDS)):
            await anyio.sleep(_NOTICE_SECONDS)
            if self._awaited != told:
                on_delay(told := self._awaited)
        raise Unavailable(
            f"Gave up waiting for {self._awaited} after {_START_SECONDS:g} s. See {logs_folder(self._home)}."
        )

    def _tend(self) -> None:
        """Until it has a supervisor of its own it tries for the lock, whose holder may be on its way down."""
        if self.supervisor is None:
            with try_lock(self._home) as lock:
                if lock is not None:
                    self._start_supervisor(lock)
        elif self.supervisor.poll() is not None:
            raise Conflict(self._log.tail(self._log_start) or "The supervisor was stopped as it started.")
        for entry in registry.read(self._home).values():
            if entry.exits >= _EXITS_TO_GIVE_UP and not entry.is_alive():
                log = Log(self._home, entry.name)
                raise Conflict(f"{entry.name} does not start. The end of {log.path}:\n{log.tail()}")

    def _start_supervisor(self, lock: int) -> None:
        registry.end_leftovers(self._home)
        self._options.save(self._home)
        self._log_start = self._log.size()
        launch = Launch(
            moorage_module("moorage_cli.local.supervisor"),
            {**os.environ, "MOORAGE_HOME": str(self._home.path)},
            pass_fds=[lock],
            own_session=True,
            orphan_signal=None if self._detach else signal.SIGTERM,
        )
        with self._log.path.open("ab") as output:
            self.supervisor = launch.start(output)

    async def _is_ready(self) -> bool:
        # Imported only now, while the supervisor starts.
        from moorage import AsyncClient

        with suppress(Unavailable):
            addresses = {name: _address(endpoint) for name, endpoint in self._home.endpoints().items()}
            for name, (host, port) in addresses.items():
                self._awaited = f"the {name} endpoint"
                if not accepts_connections(port, host):
                    return False
            async with AsyncClient(home=self._home.path) as client:
                self._awaited = "the scheduler (its very first start compiles its kernels)"
                await client.status()
                self._awaited = "PostgreSQL and the ingester"
                await client.jobs(limit=1)
                self._awaited = "the executor"
                if not Options.load(self._home).executor:
                    return True
                # After a restart the status alone would not tell: the log still calls the old one ready.
                return self._executor_has_dialled(addresses["executor_grpc"][1]) and any(
                    executor.state == "ready" for executor in (await client.status()).executors
                )
        return False

    def _executor_has_dialled(self, port: int) -> bool:
        executor = registry.read(self._home).get("executor")
        with suppress(psutil.Error):
            connections = psutil.Process(executor.pid).net_connections("tcp") if executor else []
            return any(connection.raddr[1:] == (port,) for connection in connections)
        return False


def _address(endpoint: str) -> tuple[str, int]:
    return split_address(endpoint.removeprefix("http://").partition("/")[0], "endpoint")
