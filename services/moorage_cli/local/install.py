"""`python -m moorage_cli.local.install`: gets nats-server and PostgreSQL where they are missing."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from moorage_cli.local import programs
from moorage_cli.local.apt import Archive
from moorage_cli.local.programs import NATS, POSTGRES, MissingProgram, Program
from moorage_core.errors import MoorageError

# Over 100 MB that only PostgreSQL's optional query compiler and its Perl wrappers load.
_UNUSED_LIBRARIES = ("libllvm", "libz3", "libperl")


class Archives:
    """Reads each archive's lists once, and only if something is missing."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch

    @cached_property
    def system(self) -> Archive:
        if not shutil.which("apt-get"):
            raise MoorageError("this system has no apt")
        return Archive(self._scratch)

    @cached_property
    def debian_13(self) -> Archive:
        return self.system.debian_13()

    def offering(self, program: Program) -> Archive:
        return self.system if self.system.version(program.name) >= program.minimum else self.debian_13


@contextmanager
def installing() -> Iterator[Archives]:
    """Ends the process with a plain message if anything in the block cannot be installed."""
    # What root unpacks must be readable by the account that PostgreSQL runs as.
    os.umask(0o022)
    try:
        with tempfile.TemporaryDirectory(prefix="moorage-apt-") as scratch:
            yield Archives(Path(scratch))
    except MoorageError as error:
        sys.exit(str(error))


def install_servers(archives: Archives) -> None:
    failures = []
    for program, unpack in ((NATS, _unpack_nats), (POSTGRES, _unpack_postgres)):
        try:
            _install(program, unpack, archives)
        except (MoorageError, OSError) as error:
            command = programs.manual_command(program)
            failures.append(f"Could not install {program.name}: {error}\nInstall it with:\n  {command}")
    if failures:
        raise MoorageError("\n".join(failures))


def _install(program: Program, unpack: Callable[[Archives, Path], None], archives: Archives) -> None:
    try:
        programs.find(program)
    except MissingProgram:
        if os.environ.get(program.variable):
            raise
        root = programs.unpack_folders()[0] / program.name
        print(f"Installing {program.name} in {root}", file=sys.stderr)
        root.parent.mkdir(parents=True, exist_ok=True)
        # An interrupted run must not leave half a program where it would be found.
        with tempfile.TemporaryDirectory(dir=root.parent) as draft:
            unpack(archives, Path(draft) / program.name)
            shutil.rmtree(root, ignore_errors=True)
            (Path(draft) / program.name).rename(root)
        programs.find(program)


def _unpack_nats(archives: Archives, root: Path) -> None:
    archives.offering(NATS).unpack([NATS.name], root)


def _unpack_postgres(archives: Archives, root: Path) -> None:
    """Installing the package would need root, and would start a system-wide server as well."""
    archive = archives.system
    major = archive.version("postgresql")[:1]
    if major < POSTGRES.minimum:
        raise MoorageError(f"the system's sources offer no PostgreSQL {POSTGRES.minimum[0]} or later")
    server = f"postgresql-{major[0]}"
    libraries = [name for name in archive.missing_for(server) if name.startswith("lib")]
    archive.unpack([server, *(name for name in libraries if not name.startswith(_UNUSED_LIBRARIES))], root)


if __name__ == "__main__":
    with installing() as archives:
        install_servers(archives)
    for server in (NATS, POSTGRES):
        found = programs.find(server)
        print(f"{server.name} {programs.dotted(found.version)}: {found.path}")
