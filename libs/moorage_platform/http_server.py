"""Serves an ASGI application inside a service's own task group."""

from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from moorage_platform.service import listening_socket


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `run_service` handles them.


async def serve_http(app: ASGIApp, address: str) -> None:
    """Runs until cancelled."""
    config = uvicorn.Config(app, lifespan="off", ws="none", log_config=None, log_level="warning")
    await _Server(config).serve([listening_socket(address)])
