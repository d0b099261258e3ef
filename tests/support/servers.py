"""A real nats-server and PostgreSQL for tests, started the way `moorage up` starts them."""

import secrets
import signal
import subprocess
from abc import ABC, abstractmethod
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import asyncpg

from moorage_cli.local.launch import Server
from moorage_cli.local.ports import accepts_connections, reserve_port
from moorage_cli.local.private_nats import PrivateNats
from moorage_cli.local.private_postgres import PrivatePostgres
from tests.support.waiting import wait_until


class _RunningServer(ABC):
    """Runs inside `with`. After `stop` or `kill`, `start` brings back the same address and data.

    Call `start` from a thread that lasts, because the server ends with the thread that started it.
    """

    _server: Server
    _process: subprocess.Popen[bytes]

    def __init__(self, folder: Path) -> None:
        self.log = folder / "server.log"
        self._held = ExitStack()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._held.close()

    @property
    def pid(self) -> int:
        return self._process.pid

    def start(self) -> None:
        self._launch = self._server.launch()
        with self.log.open("ab") as log:
            self._process = self._launch.start(log)
        wait_until(lambda: self._process.poll() is not None or self._is_ready())
        assert self._process.poll() is None, self.log.read_text()

    def stop(self) -> None:
        self._process.send_signal(signal.SIGCONT)  # A test may have paused it.
        self._process.send_signal(self._launch.stop_signal)
        self._process.wait()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    @abstractmethod
    def _is_ready(self) -> bool: ...


class NatsServer(_RunningServer):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.port = reserve_port(self._held)
        self.token = secrets.token_hex(24)
        self._server = nats = PrivateNats(folder / "nats", self.port, self.token)
        self.url = nats.url

    def _is_ready(self) -> bool:
        return accepts_connections(self.port)


class PostgresServer(_RunningServer):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._server = self._postgres = PrivatePostgres(folder / "postgres")
        self._held.callback(self._postgres.close)
        self.url = self._postgres.url()

    def __exit__(self, *_: object) -> None:
        self._process.send_signal(signal.SIGQUIT)  # A clean stop would first sync every test's database.
        super().__exit__()

    async def create_database(self) -> str:
        """The URL of a new, empty database."""
        name = f"test_{secrets.token_hex(6)}"
        connection = await asyncpg.connect(self.url)
        await connection.execute(f"CREATE DATABASE {name}")
        await connection.close()
        return self._postgres.url(name)

    def _is_ready(self) -> bool:
        return self._postgres.accepts_connections()
