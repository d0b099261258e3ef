"""Turns a freshly forked child of root into its submitter's account.

Until the last step it touches only paths whose every folder belongs to root.
"""

import ctypes
import os
from pathlib import Path

from moorage_executor.keeper.layout import PASSABLE
from moorage_executor.keeper.messages import Account

_CLONE_NEWNS = 0x20000
_MS_BIND = 0x1000
_MS_REC = 0x4000
_MS_SLAVE = 0x80000
# The shard, its incarnation's folder, and the folder of all sandboxes.
_OWN_ANCESTORS = ("/..", "/../..", "/../../..")

_libc = ctypes.CDLL(None, use_errno=True)


class Unreachable(Exception):
    """The account has no way to its sandbox."""


def become(account: Account, sandbox: str) -> None:
    """Hands over the sandbox and the output too, and cannot be undone."""
    for ancestor in _OWN_ANCESTORS:
        os.chmod(sandbox + ancestor, PASSABLE)  # noqa: PTH101 (each page touched after a fork is copied)
    for output in (1, 2):
        os.fchown(output, account.uid, account.gid)
    # The sandbox itself comes last, so the account cannot meddle with what is being walked.
    for parent, folders, files in os.walk(sandbox, topdown=False):
        for name in (*folders, *files):
            os.lchown(f"{parent}/{name}", account.uid, account.gid)
    os.lchown(sandbox, account.uid, account.gid)

    os.setgroups(account.groups)
    os.setresgid(account.gid, account.gid, account.gid)
    if barrier := _first_barrier(account, sandbox):
        try:
            _bridge(barrier, Path(sandbox))
        except OSError as error:
            raise Unreachable(
                f"{account.name} cannot reach its sandbox through {barrier}, and it cannot be mounted there "
                f"({error.strerror}). Give the executor a --state-dir such as /var/lib/moorage-executor."
            ) from None
    os.setresuid(account.uid, account.uid, account.uid)


def _first_barrier(account: Account, sandbox: str) -> Path | None:
    os.seteuid(account.uid)
    way = () if os.access(sandbox, os.X_OK, effective_ids=True) else Path(sandbox).parents
    closed = [folder for folder in way if not os.access(folder, os.X_OK, effective_ids=True)]
    os.seteuid(0)
    return closed[-1] if closed else None


def _bridge(barrier: Path, sandbox: Path) -> None:
    """For this job alone, covers a folder that is closed to it anyway with one that has only its sandbox."""
    _check(_libc.unshare(_CLONE_NEWNS))
    _mount("none", "/", _MS_REC | _MS_SLAVE)
    os.chdir(sandbox)
    _mount("moorage", barrier, 0, b"tmpfs", b"mode=711,size=64k")
    umask = os.umask(0o777 & ~PASSABLE)
    sandbox.mkdir(parents=True)
    os.umask(umask)
    _mount(".", sandbox, _MS_BIND)


def _mount(source: str, target: str | Path, flags: int, kind: bytes = b"", options: bytes = b"") -> None:
    _check(_libc.mount(os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), options))


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
