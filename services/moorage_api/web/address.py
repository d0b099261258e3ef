"""The names under which browsers may reach the pages, and where the pages send them."""

import ipaddress
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from moorage_core.errors import InvalidInput, quoted
from moorage_platform.home import split_address
from moorage_platform.settings import Settings

_TRACE_ID = "{trace_id}"


class Address:
    def __init__(self, settings: Settings) -> None:
        self._public = settings.web_url.strip().rstrip("/").lower()
        self._trace_url = settings.trace_url.strip()
        self._has_tls = bool(settings.tls_cert)
        self._listening, self._port = split_address(settings.http_listen, "MOORAGE_HTTP_LISTEN")
        if self._public and not (_is_web_url(self._public) and self._public.count("/") == 2):
            raise InvalidInput(
                f"MOORAGE_WEB_URL: {quoted(self._public)} will not do. Write it like "
                "https://moorage.example.org, without a path."
            )
        if self._trace_url and not (_is_web_url(self._trace_url) and _TRACE_ID in self._trace_url):
            raise InvalidInput(
                f"MOORAGE_TRACE_URL: {quoted(self._trace_url)} will not do. Write it like "
                f"https://jaeger.example.org/trace/{_TRACE_ID}."
            )
        own = "localhost", socket.gethostname().lower(), self._listening.lower()
        self._names = {*own, urlsplit(self._public).hostname} - {None}
        self.is_secure = self._has_tls or self._public.startswith("https:")

    def is_own_host(self, header: str) -> bool:
        """Another site can point its name at us, and a browser would then let its scripts read the pages."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        with suppress(ValueError):
            ipaddress.ip_address(name)
            return True
        # Our certificate names no such site.
        return name in self._names or (self._has_tls and not self._public)

    def is_own_origin(self, origin: str, host: str) -> bool:
        """With the port, which a cookie's SameSite does not look at."""
        return origin.lower() in (self._public, f"http{'s' * self.is_secure}://{host.lower()}")

    def url_for(self, reached_as: str) -> str:
        if self._public:
            return self._public
        host = reached_as if reached_as and self._listening in ("0.0.0.0", "::") else self._listening
        return f"http{'s' * self._has_tls}://{f'[{host}]' if ':' in host else host}:{self._port}"

    def trace_link(self, trace_id: str) -> str:
        return self._trace_url.replace(_TRACE_ID, trace_id)


def _is_web_url(text: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname)
    return False
