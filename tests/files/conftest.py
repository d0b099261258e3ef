import http.server
import secrets
import threading
from collections import Counter
from collections.abc import Iterator

import pytest

from moorage import Client
from tests.support.installation import Installation


@pytest.fixture(scope="package")
def installation() -> Iterator[Installation]:
    with Installation() as shared:
        yield shared.up("--cpu", "8", "--memory", "8Gi")


@pytest.fixture
def client(installation: Installation) -> Iterator[Client]:
    with Client(home=installation.home) as client:
        yield client


class Web(http.server.ThreadingHTTPServer):
    """Serves on loopback what `offer` was given, while `open` is set."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers: dict[str, tuple[int, dict[str, str], bytes]] = {}
        self.requests: Counter[str] = Counter()
        self.open = threading.Event()
        self.open.set()

    def offer(self, name: str, body: bytes = b"", status: int = 200, **headers: str) -> str:
        path = f"/{secrets.token_hex(4)}/{name}"
        self.answers[path] = status, {"Content-Length": str(len(body)), **headers}, body
        return f"http://127.0.0.1:{self.server_port}{path}"

    def handle_error(self, *_: object) -> None:
        """Some tests hang up on it."""


class _Handler(http.server.BaseHTTPRequestHandler):
    server: Web

    def do_GET(self) -> None:
        self.server.requests[self.path.rpartition("/")[2]] += 1
        self.server.open.wait()
        status, headers, body = self.server.answers[self.path]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Quiet."""


@pytest.fixture
def web() -> Iterator[Web]:
    with Web() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.open.set()
        server.shutdown()
