"""Decides whose jobs run here, and as which account."""

import os
import pwd
import re
import stat
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from moorage_core.errors import InvalidInput, quoted
from moorage_executor.keeper.messages import Account

_USUAL_UID_MIN = 1000
_NOBODY = (65534, 65535)
# A lookup may ask a directory server. After a change of groups, jobs get the old ones for this long.
_REMEMBER_SECONDS = 10.0


class Identity(NamedTuple):
    """With no account and no refusal, the job runs as the executor itself."""

    account: Account | None = None
    variables: Mapping[str, str] = {}
    refusal: str = ""


def own_user_name() -> str:
    """What this process's account is called as a submitter."""
    try:
        return re.sub(r"[:,\s]", "_", pwd.getpwuid(os.getuid()).pw_name)
    except KeyError:  # Containers can run under a number that has no account.
        return f"uid-{os.getuid()}"


def check_account_options(mapped: Mapping[str, str], shared: bool) -> None:
    if shared and os.getuid() == 0:
        raise InvalidInput(
            "--share-account would give every submitter root. Drop it, or run the executor as another user."
        )
    for user, name in mapped.items():
        if os.getuid() and name != own_user_name():
            raise InvalidInput(
                f"--map-user: only root can start jobs as {quoted(name)}. "
                f"Run the executor as root, or map {quoted(user)} to {own_user_name()}."
            )
        if os.getuid() == 0 and (refusal := _identity_as(name).refusal):
            raise InvalidInput(f"--map-user: {refusal} Name a person's account.")


class Accounts:
    def __init__(self, mapped: Mapping[str, str], shared: bool, state: Path) -> None:
        self._mapped = mapped
        self._shared = shared
        self._own = own_user_name()
        self._is_root = os.getuid() == 0
        self._state = state
        self._known: dict[str, Identity] = {}
        self._known_until = 0.0

    def describe(self) -> str:
        if self._is_root:
            return "Jobs run as their submitters' accounts."
        if self._shared:
            return f"Everyone's jobs run as {self._own}."
        return f"Only the jobs of {', '.join(sorted({self._own, *self._mapped}))} run here."

    def identity_of(self, user: str) -> Identity:
        if (now := time.monotonic()) > self._known_until:
            self._known, self._known_until = {}, now + _REMEMBER_SECONDS
        if user not in self._known:
            self._known[user] = self._look_up(user)
        return self._known[user]

    def _look_up(self, user: str) -> Identity:
        name = self._mapped.get(user, user)
        if name == self._own or self._shared:
            return Identity()
        if not self._is_root:
            return Identity(
                refusal=f"This host's executor runs as {self._own}, and takes no jobs of {quoted(user)}. "
                f"Run it as root, or give it --map-user {user}={self._own} or --share-account."
            )
        if folder := _open_to_others(self._state):
            return Identity(
                refusal=f"Others than root can change {folder}, so jobs could redirect the executor's files. "
                "Give the executor a --state-dir such as /var/lib/moorage-executor."
            )
        identity = _identity_as(name)
        if identity.refusal:
            remedy = f"Give its submitter an account there, or give the executor --map-user {user}=ACCOUNT."
            return Identity(refusal=f"{identity.refusal} {remedy}")
        return identity


def _identity_as(name: str) -> Identity:
    try:
        entry = pwd.getpwnam(name)
    except (KeyError, ValueError):
        return Identity(refusal=f"{os.uname().nodename} has no account {quoted(name)}.")
    if entry.pw_uid < _uid_min() or entry.pw_uid in _NOBODY:
        return Identity(refusal=f"On {os.uname().nodename}, {quoted(name)} is a system account.")
    account = Account(name, entry.pw_uid, entry.pw_gid, os.getgrouplist(name, entry.pw_gid))
    shell = entry.pw_shell or "/bin/sh"
    return Identity(account, {"HOME": entry.pw_dir, "USER": name, "LOGNAME": name, "SHELL": shell})


def _uid_min() -> int:
    with suppress(OSError):
        if match := re.search(rb"^\s*UID_MIN\s+(\d+)", Path("/etc/login.defs").read_bytes(), re.MULTILINE):
            return max(int(match[1]), 1)
    return _USUAL_UID_MIN


def _open_to_others(state: Path) -> Path | None:
    for folder in state.parents:
        status = folder.lstat()
        writable = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not status.st_mode & stat.S_ISVTX
        if status.st_uid or writable:
            return folder
    return None
