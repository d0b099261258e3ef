"""Unpacks signed Debian packages into a private folder: no root, and no change to the system."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from moorage_cli.local.programs import Version, parse_version
from moorage_core.errors import MoorageError

_DEBIAN_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"


class Archive:
    """apt with its own lists and cache in `folder`. It reads the system's sources unless given a `source`."""

    def __init__(self, folder: Path, source: str | None = None) -> None:
        self._folder = folder
        (folder / "lists" / "partial").mkdir(parents=True)
        settings = {"Dir::State::Lists": folder / "lists", "Dir::Cache": folder}
        if source:
            (folder / "sources.list").write_text(f"{source}\n")
            (folder / "status").touch()
            settings |= {
                "Dir::Etc::SourceList": folder / "sources.list",
                "Dir::Etc::SourceParts": Path(os.devnull),
                "Dir::State::Status": folder / "status",
            }
        # The system's hooks would refresh the system's own caches.
        hooks = [
            f"#clear APT::Update::{hook};" for hook in ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
        ]
        lines = [
            *hooks,
            'Acquire::Languages "none";',
            *(f'{key} "{path}";' for key, path in settings.items()),
        ]
        (folder / "apt.conf").write_text("\n".join(lines) + "\n")
        # One unreachable third-party source fails the update, although the lists that matter arrived.
        self._apt("apt-get", "update", check=False)

    def debian_13(self) -> "Archive":
        """Debian 13, from the mirror that this archive's sources name."""
        mirrors = self._apt("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
        if not mirrors:
            raise MoorageError("the system's sources name no Debian mirror that answers")
        return Archive(self._folder / "debian-13", f"deb [signed-by={_DEBIAN_KEYS}] {mirrors[0]} trixie main")

    def version(self, package: str) -> Version:
        """Empty if the archive lacks the package."""
        lines = self._apt("apt-cache", "show", "--no-all-versions", package, check=False).splitlines()
        return parse_version(next((line for line in lines if line.startswith("Version:")), ""))

    def missing_for(self, package: str) -> list[str]:
        """The packages that installing this one would add to the system."""
        plan = self._apt("apt-get", "install", "--simulate", "--no-install-recommends", package)
        return [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]

    def unpack(self, packages: Iterable[str], root: Path) -> None:
        self._apt("apt-get", "download", *packages)
        for package in self._folder.glob("*.deb"):
            self._run("dpkg-deb", "--extract", str(package), str(root))
            package.unlink()

    def _apt(self, program: str, *arguments: str, check: bool = True) -> str:
        return self._run(program, "--config-file", str(self._folder / "apt.conf"), *arguments, check=check)

    def _run(self, *command: str, check: bool = True) -> str:
        env = {**os.environ, "LC_ALL": "C"}
        done = subprocess.run(command, cwd=self._folder, env=env, capture_output=True, text=True, check=False)
        if check and done.returncode:
            raise MoorageError(f"{command[0]} failed: {done.stderr.strip()}")
        return done.stdout
