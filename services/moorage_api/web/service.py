"""What the api starts with. The pages themselves are loaded when a browser first asks for one."""

from functools import cached_property

from grpclib.server import Stream
from starlette.types import ASGIApp, Receive, Scope, Send

from moorage_api.access_copy import AccessCopy
from moorage_api.requests import sole_request
from moorage_api.web.address import Address
from moorage_api.web.logins import Logins
from moorage_platform.bus import Bus
from moorage_platform.gates import Gate
from moorage_platform.methods import USER
from moorage_platform.settings import Settings
from moorage_wire import web_pb2 as web
from moorage_wire.api_grpc import MoorageBase
from moorage_wire.web_grpc import WebBase


class Web(WebBase):
    """Both a gRPC service and an ASGI application."""

    def __init__(
        self, settings: Settings, bus: Bus, access: AccessCopy, gate: Gate, methods: MoorageBase
    ) -> None:
        self.bus, self.access, self.gate, self.methods = bus, access, gate, methods
        self.address, self.logins = Address(settings), Logins(bus, settings.nats_replicas)

    async def CreateSignInLink(self, stream: Stream[web.SignInLinkRequest, web.SignInLink]) -> None:
        url = self.address.url_for((await sole_request(stream)).host)
        authorization = str(stream.metadata and stream.metadata.get("authorization"))
        proof, _ = await self.gate.admit(USER, authorization, lambda: False)
        code, expires_us = await self.logins.new_code(proof)
        await stream.send_message(web.SignInLink(url=f"{url}/enter?code={code}", expires_us=expires_us))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._site(scope, receive, send)

    @cached_property
    def _site(self) -> ASGIApp:
        from moorage_api.web.site import Site

        return Site(self.bus, self.access, self.gate, self.methods, self.address, self.logins)
