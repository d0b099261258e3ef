"""The address and token with which a host joins: asked for, tried out and stored."""

import os
import shlex
import sys
from contextlib import closing, suppress
from pathlib import Path

import anyio
import click

from moorage_cli.local.files import write_private
from moorage_core.errors import Conflict, InvalidInput, PermissionDenied, Unauthenticated, Unavailable
from moorage_platform.home import Target, executor_target, split_address
from moorage_platform.rpc_client import CALL_FAILURES, as_error, credentials, open_channel
from moorage_wire.executor_grpc import ExecutorsStub
from moorage_wire.executor_pb2 import FromExecutor, Hello

_URL, _TOKEN, _CA = "MOORAGE_EXECUTOR_URL", "MOORAGE_EXECUTOR_TOKEN", "MOORAGE_TLS_CA"
_PATIENCE_SECONDS = 10.0
_REMEDY = "Run `moorage executor invite` where Moorage is up, and paste its line here."


def establish(address: str, name: str, file: Path) -> dict[str, str]:
    """Returns the executor's variables, once Moorage has accepted them and `file` holds them."""
    split_address(address, "ADDRESS")
    token = os.environ.get(_TOKEN) or _piped_token() or _stored_token(address, file) or _typed_token()
    if not token:
        raise InvalidInput(f"No token came on stdin or in {_TOKEN}. {_REMEDY}")
    target = executor_target(address, token)
    anyio.run(_knock, target, name)
    variables = {_URL: address, _TOKEN: target.token}
    if authorities := os.environ.get(_CA):
        variables[_CA] = str(Path(authorities).expanduser().absolute())
    try:
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        write_private(file, "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items()))
    except OSError as error:
        raise Conflict(f"Cannot store the token in {file}: {error.strerror}. Check that folder.") from None
    return variables


def _piped_token() -> str:
    return "" if sys.stdin.isatty() else sys.stdin.buffer.readline().decode(errors="replace").strip()


def _typed_token() -> str:
    return str(click.prompt("Executor token", hide_input=True, err=True)) if sys.stdin.isatty() else ""


def _stored_token(address: str, file: Path) -> str:
    """It is never sent to another address than the one it came with."""
    with suppress(OSError, ValueError):
        stored = dict(word.split("=", 1) for word in shlex.split(file.read_text()))
        if stored.get(_URL) == address:
            return stored.get(_TOKEN, "")
    return ""


async def _knock(target: Target, name: str) -> None:
    """A Hello with an unknown incarnation is answered and registers nothing, but uses an invitation."""
    try:
        with anyio.fail_after(_PATIENCE_SECONDS), closing(open_channel(target)) as channel:
            hello = FromExecutor(hello=Hello(executor=name, incarnation="none"))
            await ExecutorsStub(channel).Connect([hello], metadata=credentials(target))
    except CALL_FAILURES as failure:
        error = as_error(failure, target)
        if isinstance(error, Unavailable | PermissionDenied):
            raise error from None
        raise Unauthenticated(
            f"{target.host}:{target.port} is not an executor port, or does not know this token. {_REMEDY}"
        ) from None
