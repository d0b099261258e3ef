"""Chromium, for the tests of the web pages. As a script, it installs it if it can."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from moorage_cli.local.programs import MissingProgram

# Without these it calls its maker's hosts.
OFFLINE_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
_NAMES = ("chromium", "chromium-browser", "google-chrome")
_APT = ("apt-get", "--quiet", "--yes", "--option", "DPkg::Lock::Timeout=300")
_INSTALL = ("install", "--no-install-recommends", "chromium", "fonts-dejavu-core")


def chromium() -> Path:
    if found := next(filter(None, map(shutil.which, _NAMES)), None):
        return Path(found)
    raise MissingProgram(f"The tests of the web pages need Chromium:\n  sudo apt-get {shlex.join(_INSTALL)}")


def _install() -> None:
    """Into the system, since it brings a hundred libraries."""
    print("Installing Chromium", file=sys.stderr)
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    # One unreachable source fails the update, although the lists that matter arrived.
    subprocess.run([*_APT, "update"], env=env, stdout=subprocess.DEVNULL, check=False)
    subprocess.run([*_APT, *_INSTALL], env=env, stdout=subprocess.DEVNULL, check=False)


if __name__ == "__main__":
    if not any(map(shutil.which, _NAMES)) and shutil.which("apt-get") and os.geteuid() == 0:
        _install()
    try:
        chromium()
    except MissingProgram as missing:
        print(missing, file=sys.stderr)
        sys.exit(bool(os.environ.get("CI")))
