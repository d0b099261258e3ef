"""A policy as the command line names it: a file, or a shipped policy."""

import os
from pathlib import Path
from typing import NamedTuple

from moorage_core.errors import InvalidInput, quoted
from moorage_core.policy.compile import compile_policy
from moorage_core.policy.rules import Rules
from moorage_core.policy.shipped import SHIPPED, shipped
from moorage_platform.policy_text import path_text, read_policy_text


class PolicySource(NamedTuple):
    source: str
    origin: str
    file: Path | None

    def rules(self) -> Rules:
        return compile_policy(self.source, self.origin)

    def file_to_watch(self) -> str:
        """Empty for a shipped policy. Links are not resolved, because swapping one is a way to change it."""
        if self.file is None:
            return ""
        if not self.file.is_file() or self.file.absolute().is_relative_to("/dev"):
            raise InvalidInput(f"{self.origin}: the scheduler cannot watch a stream. Save it as a file.")
        if path_text(self.file.absolute()) != str(self.file.absolute()):
            raise InvalidInput(f"{self.origin}: its path is not UTF-8. Rename it.")
        return str(self.file.absolute())


def read_policy(name_or_file: str) -> PolicySource:
    """A shipped policy's name wins; ./NAME is the file."""
    if name_or_file in SHIPPED:
        return PolicySource(shipped(name_or_file), name_or_file, None)
    file = Path(name_or_file)
    if not file.suffix and not os.path.lexists(name_or_file):
        raise InvalidInput(
            f"There is no file or shipped policy {quoted(name_or_file)}. "
            f"Give a file, or one of: {', '.join(SHIPPED)}."
        )
    return PolicySource(read_policy_text(file), path_text(file), file)
