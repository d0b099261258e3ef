"""Where a service listens, and with which certificate."""

import socket
import ssl
from dataclasses import dataclass
from typing import Self

from moorage_core.errors import Conflict
from moorage_platform import tls
from moorage_platform.home import TLS_SCHEME, split_address
from moorage_platform.settings import Settings

# Connections that wait to be accepted. asyncio would set it back to 100.
BACKLOG = 1024


@dataclass(frozen=True)
class Listener:
    address: str
    # Paths of PEM files. Without them it speaks plain text.
    certificate: str = ""
    key: str = ""

    @classmethod
    def of(cls, settings: Settings, name: str) -> Self:
        """Refuses plain text that would leave this host, unless that was chosen."""
        address, variable = getattr(settings, name), f"MOORAGE_{name.upper()}"
        host, _ = split_address(address, variable)
        if settings.tls_key or address.strip().lower().startswith(TLS_SCHEME):
            settings.require("tls_cert")
        if not settings.tls_cert:
            remedy = "Set MOORAGE_TLS_CERT and MOORAGE_TLS_KEY"
            tls.check_plaintext(host, settings.allow_plaintext, variable, remedy)
        listener = cls(address, settings.tls_cert, settings.tls_key)
        listener.tls()  # Files that will not do are refused before anything is waited for.
        return listener

    def tls(self, *protocols: str) -> ssl.SSLContext | None:
        return tls.Identity(self.certificate, self.key, protocols).context if self.certificate else None

    def socket(self) -> socket.socket:
        host, port = split_address(self.address, "the address to listen on")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            plain = socket.create_server((host, port), family=family, backlog=BACKLOG)
        except OSError as error:
            raise Conflict(
                f"Cannot listen on {self.address}: {error.strerror}. Choose another address."
            ) from None
        # grpclib turns Nagle's algorithm off only on sockets that name their protocol.
        return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, fileno=plain.detach())
