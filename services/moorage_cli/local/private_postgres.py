"""A PostgreSQL of one's own, which listens only on a socket in a folder that others cannot enter.

Server and clients reach that folder through an open descriptor, as /proc/PID/fd/N. So the socket's
path is short however long the home's is, and the server needs no right to enter the folders above.
"""

import os
import pwd
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from moorage_cli.local import programs
from moorage_cli.local.launch import Launch
from moorage_cli.local.registry import Entry
from moorage_core.errors import Conflict

_USER = "moorage"
# Only a part of the socket's name. It is stated, so that a client's PGPORT cannot change it.
_PORT = 5432


class PrivatePostgres:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._data = folder / "data"
        written_by = self._data / "PG_VERSION"
        major = int(written_by.read_text()) if written_by.exists() else None
        self._program = programs.find(programs.POSTGRES, major)
        folder.mkdir(0o700, exist_ok=True)
        self._account = _unprivileged_owner(folder) if os.geteuid() == 0 else None
        self._descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        self._inside = f"/proc/self/fd/{self._descriptor}"

    def url(self, database: str = "postgres") -> str:
        """It works in any process of this user, until `close` or the end of this process."""
        return f"postgresql://{_USER}@/{database}?host=/proc/{os.getpid()}/fd/{self._descriptor}&port={_PORT}"

    def close(self) -> None:
        os.close(self._descriptor)

    def accepts_connections(self) -> bool:
        try:
            return (self._data / "postmaster.pid").read_text().split()[-1:] == ["ready"]
        except FileNotFoundError:
            return False

    def launch(self) -> Launch:
        if self._data.exists():
            self._clear_after_crash()
        else:
            self._create()
        settings = {
            "listen_addresses": "",
            "unix_socket_directories": self._inside,
            "port": _PORT,
            "jit": "off",
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        return self._launch("postgres", "-D", f"{self._inside}/data", *options)

    def _create(self) -> None:
        # An interrupted initdb must not leave something that looks like a database.
        draft = self._folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        options = [f"--username={_USER}", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        initdb = self._launch("initdb", "-D", f"{self._inside}/draft", *options).start(subprocess.PIPE)
        _, complaint = initdb.communicate()
        if initdb.returncode:
            raise Conflict(f"initdb could not create {self._data}: {complaint.decode(errors='replace')}")
        draft.rename(self._data)

    def _clear_after_crash(self) -> None:
        lock = self._data / "postmaster.pid"
        if not lock.exists():
            return
        # Backends outlive a killed postmaster, and no new one starts while they hold its shared memory.
        for process in psutil.process_iter(["name"]):
            with suppress(psutil.Error, OSError):
                if process.info["name"] == "postgres" and self._data.samefile(f"/proc/{process.pid}/cwd"):
                    Entry.of("postgres", process.pid).end(signal.SIGQUIT, grace_seconds=2)
        # The pid in these may be a zombie's or a stranger's by now, which PostgreSQL takes for a rival.
        lock.unlink(missing_ok=True)
        (self._folder / f".s.PGSQL.{_PORT}.lock").unlink(missing_ok=True)

    def _launch(self, name: str, *arguments: str) -> Launch:
        return Launch(
            [self._program.path.with_name(name), *arguments],
            {**self._program.env, "TZ": "UTC"},
            account=self._account,
            pass_fds=[self._descriptor],
            # On SIGTERM it would wait for its clients to leave; after SIGKILL its shared memory would stay.
            stop_signal=signal.SIGINT,
            orphan_signal=signal.SIGQUIT,
        )


def _unprivileged_owner(folder: Path) -> pwd.struct_passwd:
    """PostgreSQL refuses to run as root. The folder's owner stays the same once it is chosen."""
    if owner := folder.stat().st_uid:
        with suppress(KeyError):
            return pwd.getpwuid(owner)
    for name in ("postgres", "nobody"):
        with suppress(KeyError):
            account = pwd.getpwnam(name)
            # The contents too, because a home that root copied belongs to root throughout.
            for path in (*folder.rglob("*"), folder):
                os.chown(path, account.pw_uid, account.pw_gid, follow_symlinks=False)
            return account
    raise Conflict("PostgreSQL cannot run as root. Give it an account with: useradd --system postgres")
