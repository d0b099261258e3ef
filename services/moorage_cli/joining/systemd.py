"""Installs the host executor as a systemd unit."""

import os
import re
import subprocess
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from moorage_core.errors import Conflict

UNIT = "moorage-executor.service"
UNIT_FILE = Path("/etc/systemd/system", UNIT)
# As the unit names them.
ENVIRONMENT_FILE = Path("/etc/moorage/executor.env")
STATE_FOLDER = Path("/var/lib/moorage-executor")


def can_install() -> bool:
    return os.getuid() == 0 and Path("/run/systemd/system").is_dir()


def unit_for(command: Sequence[str]) -> str:
    line = "ExecStart=" + " ".join(map(_quoted, command))
    template = files("moorage_cli.joining").joinpath(UNIT).read_text()
    return re.sub(r"^ExecStart=.*", lambda _: line, template, flags=re.MULTILINE)


def install(command: Sequence[str]) -> None:
    """Also over an earlier one, whose jobs go on."""
    try:
        UNIT_FILE.write_text(unit_for(command))
        for arguments in (["daemon-reload"], ["enable", UNIT], ["restart", UNIT]):
            subprocess.run(["systemctl", *arguments], check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = error.stderr.strip() if isinstance(error, subprocess.CalledProcessError) else error
        raise Conflict(f"Cannot install {UNIT} ({cause}). With --foreground it runs without one.") from None


def _quoted(word: str) -> str:
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%"), ("$", "$$")):
        word = word.replace(special, escaped)
    return word if re.fullmatch(r"[\w/.:=,@+-]+", word, re.ASCII) else f'"{word}"'
