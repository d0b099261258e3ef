"""Checks the part of a spec that only executors read: command, environment and files."""

import re
from collections.abc import Sequence

from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded, quoted
from moorage_core.names import check_text
from moorage_core.quantities import check_duration
from moorage_wire import model_pb2 as model

# Executors set these, so a spec's own values could not be honoured.
RESERVED_VARIABLES = frozenset(
    {"CUDA_VISIBLE_DEVICES"}
    | {
        f"MOORAGE_{name}"
        for name in ("JOB_ID", "ATTEMPT", "ARRAY_INDEX", "RANK", "WORLD_SIZE", "MIN_WORLD_SIZE", "SANDBOX")
    }
)
_SHA256 = "[0-9a-f]{64}"
_SOURCE = re.compile(rf"https?://[^/\s]+\S*|upload:{_SHA256}")
_LONGEST_PATH = 4096


def check_process(spec: model.JobSpec, parameter_bytes: int) -> None:
    command, size = spec.command[:], spec.ByteSize() - parameter_bytes
    # A container's image may name the program.
    if not (command and command[0].strip()) and not spec.scheduling.needs_pods:
        raise InvalidInput("command: it is empty. Give a program to run, and its arguments.")
    if "\0" in "".join(command):
        raise InvalidInput(
            "command: an argument holds a NUL character, which no program can take. Remove it."
        )
    if size > limits.SPEC_BYTES:
        largest = "env" if sum(map(len, spec.env.values())) > sum(map(len, command)) else "command"
        raise LimitExceeded(
            f"{largest}: the job is {size} bytes, and the limit is {limits.SPEC_BYTES}. "
            "Put the data in a file."
        )
    if size > limits.ARGUMENT_BYTES:
        for field, texts in (("command", command), ("env", map("=".join, spec.env.items()))):
            if any(len(text.encode()) > limits.ARGUMENT_BYTES for text in texts):
                raise LimitExceeded(
                    f"{field}: one entry is over Linux's limit of {limits.ARGUMENT_BYTES} bytes. "
                    "Put it in a file."
                )
    if (directory := spec.working_directory) and (directory[0] != "/" or "\0" in directory):
        raise InvalidInput(
            f"working_directory: {quoted(directory)} is not an absolute path. Start it with '/'."
        )
    if spec.ports > limits.PORTS:
        raise LimitExceeded(f"ports: {spec.ports} is too many. The most is {limits.PORTS}.")
    check_environment(spec)


def check_environment(owner: model.JobSpec | model.Application) -> None:
    if env := owner.env:
        for name in env:
            if not name or "=" in name or "\0" in name or "\0" in env[name]:
                raise InvalidInput(f"env: {quoted(name)} cannot be set. Use a name without '=', and no NUL.")
            if name in RESERVED_VARIABLES:
                raise InvalidInput(f"env: {name} is set by Moorage for each job. Leave it out.")
    if image := owner.image:
        check_text(image, "image", limits.KEY_LENGTH)
    if grace := owner.grace_seconds:
        check_duration(grace, "grace_seconds")
    if (setup := owner.setup) and ("\0" in setup or len(setup.encode()) > limits.ARGUMENT_BYTES // 2):
        raise InvalidInput(f"setup: keep it free of NUL, and under {limits.ARGUMENT_BYTES // 2} bytes.")
    if files := owner.files:
        _check_files(files)


def _check_files(files: Sequence[model.InputFile]) -> None:
    if len(files) > limits.INPUT_FILES:
        raise LimitExceeded(f"files: {len(files)} is too many. The most is {limits.INPUT_FILES}.")
    for file in files:
        check_text(file.path, "files.path", _LONGEST_PATH)
        check_text(file.url, "files.url", _LONGEST_PATH)
        parts = file.path.split("/")
        if file.path.startswith("/") or ".." in parts or (parts[-1] in ("", ".") and not file.unpack):
            raise InvalidInput(
                f"files.path: {quoted(file.path)} is no file in the sandbox. Give a relative path."
            )
        if not _SOURCE.fullmatch(file.url):
            raise InvalidInput(
                f"files.url: {quoted(file.url)} cannot be fetched. Give an http or https address."
            )
        if file.sha256 and not re.fullmatch(_SHA256, file.sha256):
            raise InvalidInput(
                f"files.sha256: {quoted(file.sha256)} is no checksum. Give 64 hex digits, in lower case."
            )
