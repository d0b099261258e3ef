"""`moorage executor kubernetes` as a process beside an installation."""

import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import yaml

from tests.support.installation import Installation
from tests.support.waiting import wait_until


class KubernetesExecutor:
    """Runs inside `with`. After `kill`, `start` brings it back with its state folder."""

    def __init__(
        self, installation: Installation, kubeconfig: Path, settings: Mapping[str, object], *flags: str
    ) -> None:
        self._installation = installation
        folder = Path(tempfile.mkdtemp(dir=installation.folder))
        self.log, self.settings = folder / "executor.log", folder / "settings.yaml"
        self.settings.write_text(yaml.safe_dump(dict(settings)) if settings else "")
        self._flags = f"--kubeconfig={kubeconfig}", f"--settings={self.settings}", *flags

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        """Returns once it is connected."""
        command = [*self._installation.command, "executor", "kubernetes", *self._flags]
        with self.log.open("ab") as log:
            before = log.tell()
            self.process = subprocess.Popen(command, env=self._installation.env, stdout=log, stderr=log)
        wait_until(
            lambda: self.process.poll() is not None or b"Connected to" in self.log.read_bytes()[before:]
        )
        assert self.process.poll() is None, self.log.read_text()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
