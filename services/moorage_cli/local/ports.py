"""Loopback ports that stay ours while the process that listens on them starts, dies and starts again."""

import socket
from contextlib import ExitStack, suppress

LOOPBACK = "127.0.0.1"


def reserve_port(held: ExitStack, *preferred: int) -> int:
    """The first free port of `preferred`, or else any. It is reserved until `held` closes."""
    for port in preferred:
        with suppress(OSError):
            return _reserve(held, port)
    return _reserve(held, 0)


def accepts_connections(port: int, host: str = LOOPBACK) -> bool:
    with suppress(OSError), socket.create_connection((host, port)):
        return True
    return False


def dialled_as(listening: str, own_host: str) -> str:
    """The address to dial for one that is listened on, which may stand for every interface."""
    host, _, port = listening.rpartition(":")
    if host == "[::]" and own_host == LOOPBACK:
        return f"[::1]:{port}"
    if host in ("0.0.0.0", "[::]"):
        return f"[{own_host}]:{port}" if ":" in own_host else f"{own_host}:{port}"
    return listening


def _reserve(held: ExitStack, wanted: int) -> int:
    with ExitStack() as attempt:
        # Bound but not listening: our server can still bind it, but the kernel hands it to nobody else.
        placeholder = attempt.enter_context(socket.socket())
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind((LOOPBACK, wanted))
        port: int = placeholder.getsockname()[1]
        # Another home that starts now could bind it in the same way. Only one can hold this name.
        attempt.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0moorage-port-{port}")
        held.push(attempt.pop_all())
    return port
