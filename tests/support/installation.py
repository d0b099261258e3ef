"""A real `moorage up --detach` in a throw-away home, for tests, benchmarks and the demo."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

from moorage_cli.local import processes
from moorage_cli.local.registry import Entry
from moorage_platform.home import Home

_KEPT_SETTINGS = ("MOORAGE_NATS_SERVER", "MOORAGE_POSTGRES", "MOORAGE_PROGRAMS")


class Installation:
    """Use it in `with`, or call `close`. `home` is a Path; `env` makes any command use this installation."""

    def __init__(self, home_name: str = "home", python: str | Path = sys.executable) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="moorage-"))
        self.home = self.folder / home_name
        self.command = [str(python), "-m", "moorage_cli"]
        inherited = {
            k: v for k, v in os.environ.items() if k in _KEPT_SETTINGS or not k.startswith("MOORAGE_")
        }
        self.env = {**inherited, "MOORAGE_HOME": str(self.home)}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def up(self, *flags: str, env: Mapping[str, str] | None = None) -> Self:
        """`env` is added for this start only."""
        self.cli("up", "--detach", *flags, env=env)
        return self

    def down(self, *flags: str) -> None:
        self.cli("down", *flags)

    def cli(
        self,
        *args: object,
        check: bool = True,
        input: str | None = None,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> subprocess.CompletedProcess[str]:
        """Runs `moorage ARGS`, by default in `folder`, and captures its output as text."""
        done = subprocess.run(
            [*self.command, *map(str, args)],
            env={**self.env, **(env or {})},
            cwd=cwd or self.folder,
            input=input or "",
            capture_output=True,
            text=True,
            check=False,
        )
        if check and done.returncode:
            raise AssertionError(f"moorage {args} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done

    def json(self, *args: object) -> Any:
        """The one document that `moorage ARGS --json` prints."""
        end = args.index("--") if "--" in args else len(args)
        return json.loads(self.cli(*args[:end], "--json", *args[end:]).stdout)

    def pids(self) -> dict[str, int]:
        """Of the supervised processes that are alive now."""
        return {process["name"]: process["pid"] for process in processes(Home(self.home))}

    def pid(self, name: str) -> int:
        return self.pids()[name]

    def log(self, name: str) -> str:
        return (self.home / "logs" / f"{name}.log").read_text(errors="replace")

    def all_processes(self) -> list[psutil.Process]:
        """Everything of this installation that still lives: supervisor, services, keepers and jobs."""
        found: dict[psutil.Process, None] = {}
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.pid != os.getpid() and self._is_named_by(process):
                    found |= dict.fromkeys([process, *process.children(recursive=True)])
        return list(found)

    def close(self) -> None:
        """Ends every process, whatever state they are in, and deletes the home."""
        servers = [Entry.of(name, pid) for name, pid in self.pids().items()]
        while remaining := self._killable():
            for entry in remaining:
                entry.end(signal.SIGKILL, grace_seconds=0)
        for entry in servers:
            entry.end(signal.SIGQUIT, grace_seconds=10)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _is_named_by(self, process: psutil.Process) -> bool:
        """Services have the home in their environment, jobs their sandbox, and keepers it as an argument."""
        arguments = process.cmdline()
        paths = [value for name, value in process.environ().items() if name.startswith("MOORAGE_")]
        paths += arguments if "moorage_executor.keeper" in arguments else []
        return any(path.startswith(f"{self.folder}/") for path in paths)

    def _killable(self) -> list[Entry]:
        """All but PostgreSQL, which follows its supervisor by itself and then frees its shared memory."""
        entries = []
        for process in self.all_processes():
            with suppress(psutil.Error):
                entries.append(Entry.of(process.name(), process.pid))
        return [entry for entry in entries if entry.name != "postgres" and entry.is_alive()]
