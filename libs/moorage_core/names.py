"""Checks on the names that users and executors choose."""

import re
from collections.abc import Mapping

from moorage_core import limits
from moorage_core.errors import InvalidInput, quoted

SCHEDULER = "scheduler"

_IDENTIFIER = re.compile(r"[A-Za-z0-9][A-Za-z0-9._/-]*")


def check_identifier(text: str, field: str) -> None:
    """For queues, executors, nodes, resources, and the keys of labels and taints."""
    if len(text) > 2 * limits.NAME_LENGTH or not _IDENTIFIER.fullmatch(text):
        raise InvalidInput(
            f"{field}: {quoted(text)} is not a valid name. Use up to {2 * limits.NAME_LENGTH} letters, "
            "digits and . _ / -, starting with a letter or digit."
        )


def check_text(text: str, field: str, length: int = limits.NAME_LENGTH) -> None:
    """For free text that is shown on one line."""
    if len(text) > length:
        raise InvalidInput(f"{field}: {len(text)} characters is too long. Use at most {length}.")
    if not text.isprintable():
        raise InvalidInput(f"{field}: {quoted(text)} holds a control character. Use printable text.")


def check_labels(labels: Mapping[str, str]) -> None:
    """A job's."""
    if len(labels) > limits.LABELS:
        raise InvalidInput(f"labels: {len(labels)} are too many. Give at most {limits.LABELS}.")
    for key in labels:
        check_identifier(key, "labels")
        check_text(labels[key], f"labels.{key}")


def check_account_name(text: str, field: str) -> None:
    """For users and groups, whose names may come from an identity provider."""
    check_text(text, field)
    if not text or text != text.strip():
        raise InvalidInput(f"{field}: {quoted(text)} is empty, or has a space at one end. Give a name.")
    # The log could not tell such a user from the service.
    if text == SCHEDULER or text.startswith("executor:"):
        raise InvalidInput(f"{field}: {quoted(text)} is kept for Moorage's own parts. Choose another name.")
