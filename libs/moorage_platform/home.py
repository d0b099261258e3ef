"""The state folder of `moorage up`, and how clients and executors find their address and token."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from moorage_core.errors import InvalidInput, Unauthenticated, Unavailable, quoted
from moorage_platform.tls import is_loopback

Role = Literal["api", "executor", "metrics", "nats"]

PLAIN_SCHEME, TLS_SCHEME = "grpc://", "grpcs://"
_ADDRESS = re.compile(
    r"(?:grpcs?://)?(?P<host>[^/#]+):(?P<port>[0-9]{1,5})/*(?:#[0-9a-f]{64})?", re.IGNORECASE
)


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

    @property
    def certificate_file(self) -> Path:
        """With its key. The executors' port shows it, if other hosts may join."""
        return self.path / "tokens" / "executor-api.pem"

    @property
    def fingerprint_file(self) -> Path:
        """It exists while the executors' port speaks TLS."""
        return self.path / "fingerprint"

    def executor_url(self, address: str) -> str:
        """How to dial its executors' port at this address."""
        if not self.fingerprint_file.exists():
            return PLAIN_SCHEME + address
        return f"{TLS_SCHEME}{address}#{self._read(self.fingerprint_file)}"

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
    """Where to dial and how, and the token to show."""

    host: str
    port: int
    token: str = field(repr=False)
    tls: bool = False
    # Of the one certificate to accept. Empty: any for this host that an authority has signed.
    fingerprint: str = ""
    # Where something else renews the token.
    token_file: str = ""

    def present_token(self) -> str:
        return _read_token(self.token_file) if self.token_file else self.token


def split_address(address: str, source: str) -> tuple[str, int]:
    parts = _ADDRESS.fullmatch(address.strip())
    if not parts or int(parts["port"]) > 65535:
        raise InvalidInput(f"{source}: {quoted(address)} is not an address. Write it as HOST:PORT.")
    return parts["host"].strip("[]"), int(parts["port"])


def api_target(url: str | None = None, token: str | None = None, home: Home | None = None) -> Target:
    return _target("api", "MOORAGE_URL", "MOORAGE_TOKEN", url, token, home)


def executor_target(url: str | None = None, token: str | None = None, home: Home | None = None) -> Target:
    return _target("executor", "MOORAGE_EXECUTOR_URL", "MOORAGE_EXECUTOR_TOKEN", url, token, home)


def _target(
    role: Role, url_variable: str, token_variable: str, url: str | None, token: str | None, home: Home | None
) -> Target:
    token_file = ""
    if home is None:
        url, token = url or os.environ.get(url_variable), token or os.environ.get(token_variable)
        if not token and (token_file := os.environ.get(f"{token_variable}_FILE", "")):
            token = _read_token(token_file)
    if not url:
        home = home or Home.find()
        endpoints = home.endpoints()
        url = endpoints["grpc"] if role == "api" else home.executor_url(endpoints["executor_grpc"])
        token = token or home.token(role)
    # The home's token is never sent to an address that came from elsewhere.
    if not token:
        raise Unauthenticated(f"No token for {quoted(url)}. Set {token_variable}.")
    host, port = split_address(url := url.strip().lower(), url_variable)
    fingerprint = url.partition("#")[2]
    tls = (
        bool(fingerprint)
        or url.startswith(TLS_SCHEME)
        or not (url.startswith(PLAIN_SCHEME) or is_loopback(host))
    )
    return Target(host, port, _checked(token, token_variable), tls, fingerprint, token_file)


def _read_token(file: str) -> str:
    try:
        return _checked(Path(file).expanduser().read_text("utf-8-sig", "replace"), file)
    except OSError as error:
        raise InvalidInput(f"Cannot read the token in {file}: {error.strerror}. Check that path.") from None


def _checked(token: str, source: str) -> str:
    if not (token.strip().isascii() and token.strip().isprintable()):
        raise InvalidInput(f"{source} holds characters that no token has. Copy it again.")
    return token.strip()
