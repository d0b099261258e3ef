"""Reads a policy file, for the scheduler that watches one and the commands that are given one."""

from pathlib import Path

from moorage_core import limits
from moorage_core.errors import InvalidInput


def path_text(path: Path) -> str:
    """A path as a message can carry it, whatever bytes its name has."""
    return str(path).encode(errors="backslashreplace").decode()


def read_policy_text(path: Path) -> str:
    """Never empty. Line ends and a BOM are normalised, so that they alone make no new revision."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limits.POLICY_BYTES + 1)
    except OSError as error:
        problem = f"cannot read it ({error.strerror}). Check the path and its permissions"
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text. Save it as UTF-8"
    else:
        if text:
            return text
        problem = "it is empty. Start from `moorage policy show default`"
    raise InvalidInput(f"{path_text(path)}: {problem}.")
