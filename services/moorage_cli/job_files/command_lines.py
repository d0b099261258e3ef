"""A command that is given as one string: split as a shell would, and refused if it needs a shell."""

import re

from moorage_core.errors import InvalidInput, quoted

_SPECIAL = re.compile(r"""['"\\|&;<>()$`*#\n]""")
_PIECE = re.compile(
    r"""(?P<gap>[ \t]+)|'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]|\\.)*)"|\\(?P<escaped>.)"""
    r"""|(?P<operator>[|&;<>()$`*\n]|(?<![^ \t])#)|(?P<stray>['"\\])|(?P<plain>[^ \t'"\\|&;<>()$`*\n]+)""",
    re.DOTALL,
)
_IN_DOUBLE_QUOTES = re.compile(r"""\\([$`"\\\n])|([$`])""")
_QUOTED = re.compile("'[^']*'|\"[^\"]*\"")
_PASTED_NAMES = {"\xa0": "a no-break space", "\u201c": "a curly quote", "\u2018": "a curly quote"}
_PASTED = re.compile("|".join(_PASTED_NAMES))
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=", re.ASCII)


def split_command(line: str) -> list[str]:
    """Not shlex, which is slow, and cannot tell a quoted operator from a bare one."""
    line = line.strip(" \t\n")
    if pasted := not line.isascii() and _PASTED.search(_QUOTED.sub("", line)):
        raise InvalidInput(
            f"command: it has {_PASTED_NAMES[pasted[0]]}, as in text from a web page. "
            "Retype it, or put it in single quotes if it is meant."
        )
    if assignment := _ASSIGNMENT.match(line):
        raise InvalidInput(f"command: only a shell would set {assignment[0][:-1]} here. Move it to 'env'.")
    if not _SPECIAL.search(line):
        return re.findall(r"[^ \t]+", line)
    words: list[str] = []
    in_word = False
    for piece in _PIECE.finditer(line):
        kind = piece.lastgroup or ""
        text = piece[kind]
        if kind == "operator":
            raise _needs_shell(text)
        if kind == "stray":
            raise InvalidInput(f"command: a {text} is left open. Close it, or write the command as a list.")
        if (kind, text) == ("escaped", " ") and not in_word:
            raise InvalidInput(
                "command: YAML has joined the lines, so the backslash would start an argument with a space. "
                "Remove the backslash, or start the command with '|'. "
                "If the space is meant, put it in quotes."
            )
        if kind == "gap":
            in_word = False
        elif (kind, text) != ("escaped", "\n"):
            text = _IN_DOUBLE_QUOTES.sub(_unescape, text) if kind == "double" else text
            words.append(words.pop() + text if in_word else text)
            in_word = True
    return words


def _unescape(match: re.Match[str]) -> str:
    if match[2]:
        raise _needs_shell(match[2])
    return match[1].strip("\n")


def _needs_shell(operator: str) -> InvalidInput:
    what = "a second line" if operator == "\n" else quoted(operator)
    return InvalidInput(
        f"command: {what} means something only to a shell, and none reads the command. "
        "To use one, write [sh, -c, 'THE COMMAND']. To pass it on as text, put it in single quotes."
    )
