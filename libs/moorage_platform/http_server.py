"""Serves HTTP routes inside a service's own task group, each under its rule in the table of methods."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from moorage_core.errors import PermissionDenied, Unauthenticated, Unavailable
from moorage_platform.auth import caller
from moorage_platform.gates import Gate
from moorage_platform.listener import Listener
from moorage_platform.methods import ANYONE, HTTP, rule_for

_STATUSES = {Unauthenticated: 401, PermissionDenied: 403, Unavailable: 503}


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `run_service` handles them.


class _Guarded:
    def __init__(self, route: Route, gate: Gate | None) -> None:
        self._route, self._gate, self._rule = route, gate, rule_for(HTTP, route.path)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if self._rule != ANYONE:
                if self._gate is None:
                    raise PermissionDenied("This port takes no credentials.")
                authorization = Request(scope).headers.get("authorization", "")
                caller.set((await self._gate.admit(self._rule, authorization, lambda: False))[1])
            await self._route.app(scope, receive, send)
        except (Unauthenticated, PermissionDenied, Unavailable) as refusal:
            answer = PlainTextResponse(
                f"{refusal}\n", _STATUSES[type(refusal)], {"WWW-Authenticate": "Bearer"}
            )
            await answer(scope, receive, send)


async def serve_http(
    routes: Sequence[Route], listener: Listener, gate: Gate | None, pages: ASGIApp | None = None
) -> None:
    """Runs until cancelled. It does not start with a route that has no rule.

    `pages` gets every other path, and checks its callers itself.
    """
    app = Starlette(routes=[Route(one.path, _Guarded(one, gate), methods=one.methods) for one in routes])
    if pages:
        app.router.default = pages
    config = uvicorn.Config(
        app, lifespan="off", ws="none", server_header=False, log_config=None, log_level="warning"
    )
    config.load()
    config.ssl = listener.tls("http/1.1")
    await _Server(config).serve([listener.socket()])
