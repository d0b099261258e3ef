"""Lines that YAML joins to the value above them, where they were more likely indented by mistake."""

from collections.abc import Collection, Sequence

# PyYAML and kubectl wrap a value without quotes once its line is longer than this.
_WRAPPED_AFTER = 80
_COMMAND_KEYS = ("command", "prepare")


def stray_line(lines: Sequence[str], style: str, key: str, known_keys: Collection[str]) -> int | None:
    """The first such line's index among `lines`, which hold one value of `key`."""
    if style not in ("", ">"):
        return None
    for index in range(1, len(lines)):
        if not (text := lines[index].strip()):
            continue
        name, colon, rest = text.partition(":")
        is_key = bool(colon) and name in known_keys
        if style == ">":
            is_stray = key in _COMMAND_KEYS and is_key and not rest[:1].strip()
        elif is_key or text.startswith("- "):
            is_stray = True
        else:
            is_stray = key in _COMMAND_KEYS and len(lines[index - 1]) <= _WRAPPED_AFTER
        if is_stray:
            return index
    return None
