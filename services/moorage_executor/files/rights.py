"""Lets one thread of a root process use files with the rights of an account."""

import ctypes
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from moorage_executor.files.confined import Refused
from moorage_executor.keeper.messages import Account

# The C library's setgroups would change every thread, so the system call is made by its number.
_SETGROUPS = {"x86_64": 116, "aarch64": 159, "riscv64": 159, "ppc64le": 81, "s390x": 206}
_ONLY_ASK = -1

_libc = ctypes.CDLL(None)


@contextmanager
def rights_of(account: Account | None) -> Iterator[None]:
    """None stands for the executor's own account."""
    if account is None:
        yield
        return
    own = os.geteuid(), os.getegid(), os.getgroups()
    try:
        if not _assume(account.uid, account.gid, account.groups):
            raise Refused(f"cannot be read with the rights of {account.name} on this host")
        yield
    finally:
        _assume(*own)


def _assume(uid: int, gid: int, groups: Sequence[int]) -> bool:
    call = _SETGROUPS.get(os.uname().machine)
    if call is None or _libc.syscall(call, len(groups), (ctypes.c_uint * len(groups))(*groups)):
        return False
    # These two report no errors, only the value that was in force.
    _libc.setfsgid(gid)
    _libc.setfsuid(uid)
    now = (ctypes.c_uint(ask(_ONLY_ASK)).value for ask in (_libc.setfsuid, _libc.setfsgid))
    return tuple(now) == (uid, gid)
