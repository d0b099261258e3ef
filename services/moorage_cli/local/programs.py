"""Finds the two programs that Moorage needs beside Python, or says how to get them."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from moorage_core import limits
from moorage_core.errors import Conflict

# Root's copies go where PostgreSQL's unprivileged account, and every other user, can reach them.
SHARED_FOLDER = Path("/usr/local/lib/moorage")
_NATS_RELEASE = "v2.10.27"

Version = tuple[int, ...]


class MissingProgram(Conflict):
    """No usable copy of a program was found."""


@dataclass(frozen=True)
class Program:
    name: str
    minimum: Version
    # Names the one copy to use.
    variable: str
    # Patterns for where packages put it, apart from PATH.
    folders: tuple[str, ...]


@dataclass(frozen=True)
class Found:
    path: Path
    version: Version
    # What it needs in its environment to run.
    env: dict[str, str]


# Earlier servers cannot sync each write, or can lose a whole stream in a crash.
NATS = Program("nats-server", limits.OLDEST_NATS_SERVER, "MOORAGE_NATS_SERVER", ("usr/sbin", "usr/bin"))
POSTGRES = Program("postgres", (14,), "MOORAGE_POSTGRES", ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin"))


def unpack_folders() -> list[Path]:
    """Where programs are unpacked privately. New ones go into the first."""
    if chosen := os.environ.get("MOORAGE_PROGRAMS"):
        return [Path(chosen).absolute()]
    own = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share").expanduser() / "moorage"
    return [SHARED_FOLDER] if os.geteuid() == 0 else [own, SHARED_FOLDER]


def find(program: Program, major: int | None = None) -> Found:
    """The first copy that is new enough and, if `major` is given, of that major version."""
    rejected = []
    for path, env in _candidates(program):
        version = version_of(path, env)
        if version >= program.minimum and major in (None, version[0]):
            return Found(path, version, env)
        rejected.append(f"{path} is version {dotted(version)}" if version else f"{path} does not run")
    wanted = f"{major}, which wrote this home's data" if major else f"{dotted(program.minimum)} or later"
    seen = "; ".join(dict.fromkeys(rejected)) or "none was found"
    raise MissingProgram(f"Moorage needs {program.name} {wanted}, but {seen}. {_remedy(program, major)}")


def version_of(path: Path, env: dict[str, str]) -> Version:
    """Empty if the program does not run."""
    try:
        said = subprocess.run([path, "--version"], env=env, capture_output=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return ()
    return parse_version(said.stdout.decode(errors="replace"))


def parse_version(text: str) -> Version:
    match = re.search(r"\d+(\.\d+)*", text)
    return tuple(map(int, match[0].split("."))) if match else ()


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def library_folders(root: Path) -> list[str]:
    """Of the shared libraries that were unpacked under `root`."""
    return [str(folder) for folder in root.glob("**/lib/*-linux-gnu*")]


def manual_command(program: Program) -> str:
    """What installs the program without Moorage's help."""
    if program.name == NATS.name:
        machine = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
        archive = f"nats-server-{_NATS_RELEASE}-linux-{machine}"
        folder = shlex.quote(str(unpack_folders()[0] / NATS.name / NATS.folders[0]))
        return (
            f"mkdir -p {folder} && curl -fsSL https://github.com/nats-io/nats-server/releases/download/"
            f"{_NATS_RELEASE}/{archive}.tar.gz | tar -xz -C {folder} --strip-components=1"
        )
    return package_command("postgresql", dnf="postgresql-server", zypper="postgresql-server")


def package_command(package: str, **names_by_manager: str) -> str:
    verbs = {"apt-get": "install", "dnf": "install", "zypper": "install", "pacman": "-S", "apk": "add"}
    manager = next(filter(shutil.which, verbs), "apt-get")
    sudo = "sudo " if os.geteuid() else ""
    return f"{sudo}{manager} {verbs[manager]} {names_by_manager.get(manager, package)}"


def _candidates(program: Program) -> Iterator[tuple[Path, dict[str, str]]]:
    if chosen := os.environ.get(program.variable):
        yield Path(chosen).resolve(), {}
        return
    if on_path := shutil.which(program.name):
        # initdb lies beside the real file, and not always beside a link to it.
        yield Path(on_path).resolve(), {}
    for root in (None, *(folder / program.name for folder in unpack_folders())):
        for pattern in program.folders:
            for path in sorted((root or Path("/")).glob(f"{pattern}/{program.name}"), reverse=True):
                libraries = library_folders(root) if root else []
                yield path, {"LD_LIBRARY_PATH": ":".join(libraries)} if libraries else {}


def _remedy(program: Program, major: int | None) -> str:
    if os.environ.get(program.variable):
        return f"Correct {program.variable}, or unset it."
    if major:
        return f"Install that version, or name its program in {program.variable}."
    automatic = f"{shlex.quote(sys.executable)} -m moorage_cli.local.install"
    command = automatic if shutil.which("apt-get") else manual_command(program)
    return f"Name yours in {program.variable}, or install it with:\n  {command}"
