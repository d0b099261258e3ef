"""What commands print: notes on stderr, and JSON or aligned text on stdout."""

import sys


def plain(text: str) -> str:
    """Users' text with control characters spelled out, so that it cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def say(*lines: str) -> None:
    """A note for the person at the terminal, kept apart from results and from a job's stdout."""
    print("moorage: " + "\n".join(map(plain, lines)), file=sys.stderr, flush=True)
