"""Three NATS servers, PostgreSQL, two copies of each service and two host executors, on one machine."""

import asyncio
import json
import secrets
import signal
import subprocess
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

import nats
from nats.js import JetStreamContext

from moorage import Client, Unavailable
from moorage_cli.installation_commands import SERVICES
from moorage_cli.local import programs
from moorage_cli.local.launch import Launch
from moorage_cli.local.plan import moorage_module
from moorage_cli.local.ports import LOOPBACK, accepts_connections
from moorage_cli.local.private_postgres import PrivatePostgres
from moorage_core import limits
from moorage_executor.host.accounts import own_user_name
from moorage_platform.bus import EVENTS
from ops.faults.disks import small_disk
from ops.faults.network import Network
from tests.support.installation import Installation
from tests.support.waiting import wait_until

T = TypeVar("T")

NATS_SERVERS = ("nats-1", "nats-2", "nats-3")
POSTGRES = "postgres"
EXECUTORS = ("executor-1", "executor-2")
SLOTS = 4
_DISK_MEBIBYTES = 256
_START_SECONDS = 300
_CRASHES = 10
_LISTENERS = {"api": ("GRPC", "HTTP"), "executor-api": ("EXECUTOR",), "metrics": ("METRICS",)}


def copies(service: str) -> tuple[str, str]:
    return f"{service}-1", f"{service}-2"


class Member:
    def __init__(self, installation: Installation, name: str, prepare: Callable[[], Launch]) -> None:
        self.name, self._prepare = name, prepare
        self.log = installation.home / "logs" / f"{name}.log"
        self.start()

    def start(self) -> None:
        self._launch = self._prepare()
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self.process: subprocess.Popen[bytes] = self._launch.start(log)

    def has_said(self, words: str) -> bool:
        """Since its latest start."""
        return words.encode() in self.log.read_bytes()[self._log_start :]

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def ask_to_stop(self) -> None:
        self.process.send_signal(self._launch.stop_signal)


class Cluster:
    """Call it from one thread only, since its processes end with the thread that started them."""

    def __init__(self, held: ExitStack, own_disks: bool, settings: Mapping[str, str]) -> None:
        self.network = held.enter_context(Network())
        self.installation = held.enter_context(Installation())
        self.folder = self.installation.folder
        (self.installation.home / "logs").mkdir(parents=True)
        for name in (*NATS_SERVERS, POSTGRES) if own_disks else ():
            held.enter_context(small_disk(self.folder / name, _DISK_MEBIBYTES))
        self.members: dict[str, Member] = {}
        # Of those that ended without being told to.
        self.crashes: list[str] = []
        self._tokens = {role: secrets.token_hex(24) for role in ("nats", "api", "executor")}
        self._nats_ports = {name: self.network.free_port() for name in NATS_SERVERS}
        self._ports = {
            name: {listener: self.network.free_port() for listener in _LISTENERS.get(service, ())}
            for service in SERVICES
            for name in copies(service)
        }
        self._api_port = self.network.link("clients", "api", *self._ports_of("api", "GRPC"))
        self._postgres = PrivatePostgres(self.folder / POSTGRES)
        held.callback(self._postgres.close)
        held.callback(self._stop)
        self._start(settings)

    def client(self, patience: float = limits.RECEIPT_SECONDS / 2) -> Client:
        return Client(f"{LOOPBACK}:{self._api_port}", self._tokens["api"], patience=patience)

    def wait(self, check: Callable[[], T | None], seconds: float = _START_SECONDS) -> T:
        """Meanwhile it restarts whatever has ended, as Kubernetes or systemd would."""

        def tend_and_check() -> T | None:
            for member in self.members.values():
                if (status := member.process.poll()) is not None:
                    self.crashes.append(f"{time.strftime('%H:%M:%S')} {member.name} ended with {status}")
                    if sum(member.name in crash.split() for crash in self.crashes[-_CRASHES:]) == _CRASHES:
                        raise RuntimeError(f"{member.name} keeps ending:\n{member.log.read_text()[-3000:]}")
                    member.start()
            return check()

        return wait_until(tend_and_check, seconds)

    def is_up(self, name: str) -> bool:
        if name == POSTGRES:
            return self._postgres.accepts_connections()
        if name in NATS_SERVERS:
            return self.members[name].has_said("Server is ready")
        if name in copies("scheduler"):
            return self.members[name].has_said("Standing by")
        return all(map(accepts_connections, self._ports.get(name, {}).values()))

    def await_whole(self) -> None:
        """Every process is up, and every NATS server holds the log."""
        try:
            self.wait(lambda: all(map(self.is_up, self.members)))
        except TimeoutError as error:
            for name in [name for name in self.members if not self.is_up(name)]:
                error.add_note(f"{name} is not up:\n{self.members[name].log.read_text()[-3000:]}")
            raise
        self.wait(self.log_leader)

    def leading_scheduler(self) -> Member:
        def find() -> Member | None:
            with self.client() as client:
                pid = int(client.status().leader.split("/")[1])
            return next((one for one in self.members.values() if one.process.pid == pid), None)

        return self.wait(find)

    def log_leader(self) -> Member | None:
        """The NATS server that leads the log's stream. None unless the other two are current."""
        try:
            cluster = self.ask_nats(lambda jetstream: jetstream.stream_info(EVENTS)).cluster
        except (nats.errors.Error, OSError):
            return None
        if cluster and cluster.leader and all(replica.current for replica in cluster.replicas or ()):
            return self.members[cluster.leader]
        return None

    def ask_nats(self, question: Callable[[JetStreamContext], Awaitable[T]]) -> T:
        """Past the relays."""

        async def ignore(error: Exception) -> None:
            pass

        async def ask() -> T:
            urls = [f"nats://{LOOPBACK}:{port}" for port in self._nats_ports.values()]
            async with await nats.connect(urls, token=self._tokens["nats"], error_cb=ignore) as client:
                return await question(client.jetstream())

        return asyncio.run(ask())

    def _start(self, settings: Mapping[str, str]) -> None:
        route_ports = {name: self.network.free_port() for name in NATS_SERVERS}
        self._add(POSTGRES, self._small_postgres)
        for name in NATS_SERVERS:
            self._add(name, self._nats_server(name, route_ports))
        for service in SERVICES:
            for name in copies(service):
                env = {**self._service_environment(name), **settings}
                self._add(name, partial(Launch, moorage_module("moorage_cli", "serve", service), env))
        for name in EXECUTORS:
            self._add(name, self._executor(name))
        self.await_whole()
        self.wait(self._executors_are_ready)

    def _add(self, name: str, prepare: Callable[[], Launch]) -> None:
        self.members[name] = Member(self.installation, name, prepare)

    def _small_postgres(self) -> Launch:
        launch = self._postgres.launch()
        return replace(launch, command=[*launch.command, "--max_wal_size=64MB", "--min_wal_size=32MB"])

    def _nats_server(self, name: str, route_ports: Mapping[str, int]) -> Callable[[], Launch]:
        routes = [self.network.link(name, far, port) for far, port in route_ports.items() if far != name]
        config = {
            "server_name": name,
            "listen": f"{LOOPBACK}:{self._nats_ports[name]}",
            "authorization": {"token": self._tokens["nats"]},
            "max_payload": limits.NATS_PAYLOAD_BYTES,
            "jetstream": {"store_dir": str(self.folder / name), "sync_interval": "always"},
            "cluster": {
                "name": "faults",
                "listen": f"{LOOPBACK}:{route_ports[name]}",
                "routes": [f"nats://{LOOPBACK}:{port}" for port in routes],
                # Nobody must learn of a way round the relays. Nothing listens on this port of ours.
                "no_advertise": True,
                "advertise": f"{LOOPBACK}:{self.network.free_port()}",
            },
        }
        file, program = self.folder / f"{name}.conf", programs.find(programs.NATS)
        file.write_text(json.dumps(config))
        return partial(Launch, [program.path, "--config", file], program.env, stop_signal=signal.SIGINT)

    def _service_environment(self, name: str) -> dict[str, str]:
        ports = [self.network.link(name, far, port) for far, port in self._nats_ports.items()]
        return {
            **self.installation.env,
            **{f"MOORAGE_{kind}_LISTEN": f"{LOOPBACK}:{port}" for kind, port in self._ports[name].items()},
            "MOORAGE_NATS_URL": ",".join(f"nats://{LOOPBACK}:{port}" for port in ports),
            "MOORAGE_NATS_TOKEN": self._tokens["nats"],
            "MOORAGE_NATS_REPLICAS": str(len(NATS_SERVERS)),
            "MOORAGE_DATABASE_URL": self._postgres.url(),
            "MOORAGE_API_TOKENS": f"{own_user_name()}:{self._tokens['api']}",
            "MOORAGE_EXECUTOR_TOKEN": self._tokens["executor"],
            "OPENBLAS_NUM_THREADS": "1",
        }

    def _executor(self, name: str) -> Callable[[], Launch]:
        port = self.network.link(name, "executor-api", *self._ports_of("executor-api", "EXECUTOR"))
        env = {
            **self.installation.env,
            "MOORAGE_EXECUTOR_URL": f"{LOOPBACK}:{port}",
            "MOORAGE_EXECUTOR_TOKEN": self._tokens["executor"],
        }
        flags = [f"--name={name}", f"--cpu={SLOTS}", f"--state-dir={self.folder / name}", "--no-cgroups"]
        command = moorage_module("moorage_cli", "executor", "host", *flags, f"--label=host={name}")
        return partial(Launch, command, env)

    def _ports_of(self, service: str, listener: str) -> list[int]:
        return [self._ports[name][listener] for name in copies(service)]

    def _executors_are_ready(self) -> bool:
        try:
            with self.client() as client:
                return sum(one.state == "ready" for one in client.executors()) == len(EXECUTORS)
        except Unavailable:
            return False

    def _stop(self) -> None:
        for member in self.members.values():
            member.process.send_signal(signal.SIGCONT)
            member.process.send_signal(signal.SIGQUIT if member.name == POSTGRES else signal.SIGKILL)
            member.process.wait()


@contextmanager
def replicated(own_disks: bool = False, **settings: str) -> Iterator[Cluster]:
    """`settings` are for every service. Own disks need `enter_own_mounts` first."""
    with ExitStack() as held:
        yield Cluster(held, own_disks, settings)
