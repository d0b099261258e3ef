"""The state folder of `moorage up`, and how clients and executors find their address and token."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from moorage_core.errors import InvalidInput, Unauthenticated, Unavailable, quoted

Role = Literal["api", "executor", "metrics", "nats"]


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def find(cls) -> Self:
        state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
        return cls(Path(os.environ.get("MOORAGE_HOME") or f"{state}/moorage").expanduser().absolute())

    @property
    def endpoints_file(self) -> Path:
        """A JSON object with grpc, executor_grpc, http and metrics. It exists only while Moorage is up."""
        return self.path / "endpoints.json"

    def token_file(self, role: Role) -> Path:
        return self.path / "tokens" / role

    def endpoints(self) -> dict[str, str]:
        endpoints: dict[str, str] = json.loads(self._read(self.endpoints_file))
        return endpoints

    def token(self, role: Role) -> str:
        return self._read(self.token_file(role)).strip()

    def _read(self, file: Path) -> str:
        try:
            return file.read_text()
        except (FileNotFoundError, NotADirectoryError):
            raise Unavailable(
                f"Moorage is not running in {self.path}. Start it with `moorage up --detach`, "
                "or set MOORAGE_URL and MOORAGE_TOKEN to reach another installation."
            ) from None
        except PermissionError:
            raise Unauthenticated(
                f"{self.path} belongs to another user. Ask them for MOORAGE_URL and MOORAGE_TOKEN."
            ) from None


@dataclass(frozen=True)
class Target:
    """Where to dial, and the token to show."""

    host: str
    port: int
    token: str = field(repr=False)


def split_address(address: str, source: str) -> tuple[str, int]:
    host, _, port = address.strip().removeprefix("grpc://").rstrip("/").rpartition(":")
    if not host or "/" in host or not (port.isascii() and port.isdigit() and int(port[:6]) < 65536):
        raise InvalidInput(f"{source}: {quoted(address)} is not an address. Write it as HOST:PORT.")
    return host.strip("[]"), int(port)


def api_target(url: str | None = None, token: str | None = None, home: Home | None = None) -> Target:
    return _target("api", "grpc", "MOORAGE_URL", "MOORAGE_TOKEN", url, token, home)


def executor_target(url: str | None = None, token: str | None = None, home: Home | None = None) -> Target:
    variables = "MOORAGE_EXECUTOR_URL", "MOORAGE_EXECUTOR_TOKEN"
    return _target("executor", "executor_grpc", *variables, url, token, home)


def _target(
    role: Role,
    endpoint: str,
    url_variable: str,
    token_variable: str,
    url: str | None,
    token: str | None,
    home: Home | None,
) -> Target:
    if home is None:
        url, token = url or os.environ.get(url_variable), token or os.environ.get(token_variable)
    if not url:
        home = home or Home.find()
        url, token = home.endpoints()[endpoint], token or home.token(role)
    # The home's token is never sent to an address that came from elsewhere.
    if not token:
        raise Unauthenticated(f"No token for {quoted(url)}. Set {token_variable}.")
    if not (token.strip().isascii() and token.strip().isprintable()):
        raise InvalidInput(f"{token_variable} holds characters that no token has. Copy it again.")
    return Target(*split_address(url, url_variable), token.strip())
