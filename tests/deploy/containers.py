"""Runs containers' own commands and settings as local processes.

A container's host name and ports become ports of the loopback, and its mounts become folders.
"""

import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from moorage_cli.local import programs
from moorage_cli.local.launch import Launch
from moorage_cli.local.ports import LOOPBACK, reserve_port
from tests.support.installation import Installation
from tests.support.waiting import wait_until

T = TypeVar("T")

ROOT = Path(__file__).parents[2]
_ADDRESS = re.compile(r"(?<![\w.:-])(?:([a-z][\w.-]*|0\.0\.0\.0|127\.0\.0\.1):|(--\w*port=))(\d{4,5})\b")


@dataclass
class Container:
    name: str
    command: Sequence[str]
    env: Mapping[str, str]
    # The hosts that it may dial.
    peers: Collection[str]
    # By their paths in the container.
    writable: Mapping[str, Path] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)


class Containers:
    def __init__(self, held: ExitStack, *program_folders: Path) -> None:
        self._held = held
        # It ends whatever is left of Moorage's processes, jobs included.
        self._installation = held.enter_context(Installation())
        self.folder = self._installation.folder
        self.folder.chmod(0o755)
        self._ports: dict[tuple[str, int], int] = {}
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        folders = [Path(sys.executable).parent, programs.find(programs.NATS).path.parent, *program_folders]
        self._path = os.pathsep.join([*map(str, folders), os.defpath])

    def port(self, host: str, port: int) -> int:
        if (host, port) not in self._ports:
            self._ports[host, port] = reserve_port(self._held)
        return self._ports[host, port]

    def stand_in(self, host: str, port: int, actual: int) -> None:
        self._ports[host, port] = actual

    def volume(self, name: str) -> Path:
        (path := self.folder / "volumes" / name).mkdir(parents=True, exist_ok=True)
        return path

    def localised(self, container: Container, text: str) -> str:
        def address(match: re.Match[str]) -> str:
            host = container.name if match[1] in (None, "0.0.0.0", LOOPBACK) else match[1]
            assert host in (container.name, *container.peers), f"{container.name} cannot reach {host}"
            return f"{match[2] or LOOPBACK + ':'}{self.port(host, int(match[3]))}"

        places = {path: self.folder / container.name / path[1:] for path in container.files}
        places |= container.writable
        paths = "|".join(map(re.escape, sorted(places, key=len, reverse=True))) or "(?!)"
        text = _ADDRESS.sub(address, text).replace("0.0.0.0", LOOPBACK)
        return re.sub(rf"(?<![\w/.-])({paths})(?![\w.-])", lambda match: str(places[match[1]]), text)

    def launch(self, container: Container) -> Launch:
        """Writes its files too."""
        for path, text in container.files.items():
            if not (file := self.folder / container.name / path[1:]).exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(self.localised(container, text))
        env = {name: self.localised(container, value) for name, value in container.env.items()}
        own = {"PATH": self._path, "MOORAGE_HOME": str(self.folder / container.name / "home")}
        shared = {name: value for name, value in os.environ.items() if name.startswith(("NUMBA_", "PYTHON"))}
        return Launch(
            [self.localised(container, word) for word in container.command], {**shared, **own, **env}
        )

    def start(self, container: Container, *local_arguments: str) -> None:
        launch = self.launch(container)
        self._start(container.name, replace(launch, command=[*launch.command, *local_arguments]))

    def start_postgres(self, container: Container, password: str) -> None:
        """As the image's entry point does, with the container's command as the server's options."""
        launch, found = self.launch(container), programs.find(programs.POSTGRES)
        own, user = self.folder / container.name, container.env["POSTGRES_USER"]
        own.mkdir(exist_ok=True)
        (own / "password").write_text(password)
        account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        for path in (own, *own.rglob("*")):
            path.chmod(0o700 if path.is_dir() else 0o600)
            if account:
                os.chown(path, account.pw_uid, account.pw_gid)
        base = Launch(
            [], {**found.env, "PGDATA": str(own / "data")}, account=account, orphan_signal=signal.SIGQUIT
        )
        create = f'"$0" --no-sync --locale=C -E UTF8 -A scram-sha-256 -U {user} --pwfile="$2"'
        create += f' && echo CREATE DATABASE {user} | "$1" --single -F postgres'
        paths = found.path.with_name("initdb"), found.path, own / "password"
        initdb = replace(base, command=[shutil.which("sh"), "-c", create, *paths]).start(subprocess.PIPE)
        complaint = initdb.communicate()[1]
        assert initdb.returncode == 0, complaint
        listen = "-F", "-h", LOOPBACK, "-k", "", "-p", str(self.port(container.name, 5432))
        command = [found.path, *launch.command, *listen]
        self._start(container.name, replace(base, command=command))

    def run(self, container: Container, command: Sequence[str]) -> tuple[int, str]:
        """As `docker exec` does."""
        process = self.launch(replace(container, command=command)).start(subprocess.PIPE)
        output, complaint = process.communicate()
        return process.returncode, (output + complaint).decode()

    def stop(self, name: str) -> None:
        process = self.processes.pop(name)
        # After SIGKILL, PostgreSQL's connections would live on.
        process.send_signal(signal.SIGQUIT if "postgres" in name else signal.SIGKILL)
        process.wait()

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def wait(self, check: Callable[[], T | None], seconds: float = 150) -> T:
        """It fails as soon as a container exits."""

        def checked() -> T | None:
            for name, process in self.processes.items():
                assert process.poll() is None, f"{name} exited:\n{self.log(name)[-3000:]}"
            return check()

        try:
            return wait_until(checked, seconds)
        except TimeoutError as error:
            error.add_note("\n".join(f"{name}:\n{self.log(name)[-1500:]}" for name in self.processes))
            raise

    def _start(self, name: str, launch: Launch) -> None:
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = launch.start(log)
        self._held.callback(lambda: name in self.processes and self.stop(name))
