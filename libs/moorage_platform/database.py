"""What the ingester, which writes the read model, and the api, which queries it, must agree on."""

import hashlib
import os
import re
import shlex
import ssl
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import IntEnum
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple, TypeAlias
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import asyncpg

from moorage_core import limits
from moorage_core.errors import Conflict, InvalidInput
from moorage_platform import tls
from moorage_platform.settings import Settings

if TYPE_CHECKING:
    from asyncpg.pool import PoolConnectionProxy

Connection: TypeAlias = "asyncpg.Connection[asyncpg.Record] | PoolConnectionProxy[asyncpg.Record]"

# The number of the ingester's last migration.
SCHEMA_VERSION = 1
# In `jobs.node`: the row holds no attempt.
NO_NODE = -1
# In the columns of what an attempt used.
NOT_MEASURED = -1
_COMMAND_LENGTH = 200
_NEEDS_NO_QUOTES = re.compile(r"[\w@%+=:,./-]{0,200}", re.ASCII).fullmatch
# In seconds, the steps in which the history of use and backlog is kept; and how many of each.
HISTORY_STEPS, HISTORY_POINTS = (60, 600, 7_200, 86_400), 400

REBUILD_REMEDY = "To rebuild the read model from the log, run `moorage rebuild`."

# What may pass, or be mended by an operator, while a service keeps trying.
OUTAGES = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.IdleInTransactionSessionTimeoutError,
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InsufficientPrivilegeError,
    asyncpg.InvalidCatalogNameError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.TransactionRollbackError,
    asyncpg.UndefinedTableError,
)

# After this long without a word, either side of a connection gives the other up.
_STALL_SECONDS = 4 * limits.SERVICE_PATIENCE_SECONDS
_SESSION_SETTINGS = {
    "search_path": "moorage",
    # Every statement is written for one index, and tables outgrow their statistics within seconds.
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "plan_cache_mode": "force_custom_plan",
    "jit": "off",
    # A frozen process must not keep its locks from the copy that would replace it.
    "idle_in_transaction_session_timeout": f"{_STALL_SECONDS:.0f}s",
}


class Level(IntEnum):
    """In the table `levels`."""

    CAPACITY = 0
    ALLOCATED = 1
    QUEUED = 2


def secured_url(settings: Settings) -> str:
    """Another host must prove its name over TLS, unless the URL or the settings choose otherwise."""
    url = settings.database_url
    with suppress(ValueError):  # Connecting says what is wrong with it.
        parts = urlsplit(url)
        given = dict(parse_qsl(parts.query))
        hosts = unquote(parts.netloc.rpartition("@")[2]) or given.get("host") or os.environ.get("PGHOST", "")
        is_local = all(
            host[:1] in ("", "/") or tls.is_loopback(urlsplit(f"//{host}").hostname or "")
            for host in hosts.split(",")
        )
        added = {}
        if not (is_local or settings.allow_plaintext or "sslmode" in given or "PGSSLMODE" in os.environ):
            added["sslmode"] = "verify-full"
        authorities = settings.tls_ca or ssl.get_default_verify_paths().cafile
        has_own = "sslrootcert" in given or "PGSSLROOTCERT" in os.environ
        if (given | added).get("sslmode", "").startswith("verify") and authorities and not has_own:
            added["sslrootcert"] = authorities
        if added:
            return url + ("&" if "?" in url else "?") + urlencode(added)
    return url


async def open_connection(url: str, **settings: str) -> "asyncpg.Connection[asyncpg.Record]":
    try:
        return await asyncpg.connect(
            url,
            timeout=limits.SERVICE_PATIENCE_SECONDS,
            command_timeout=_STALL_SECONDS,
            server_settings=_SESSION_SETTINGS | settings,
        )
    except ValueError:
        # The error would quote the URL, password included.
        raise InvalidInput(
            "MOORAGE_DATABASE_URL is malformed. Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
        ) from None


@cache
def load_sql(package: str, name: str) -> str:
    return (files(package) / "sql" / f"{name}.sql").read_text()


def storable(text: str) -> str:
    """PostgreSQL's text holds every character but NUL."""
    return text.replace("\0", "\ufffd")


def command_line(words: Sequence[str]) -> str:
    """The start of a command, shell-quoted, for lists."""
    if all(words) and _NEEDS_NO_QUOTES("".join(words)) and len(line := " ".join(words)) <= _COMMAND_LENGTH:
        return line
    line = ""
    for word in words:
        line += (line and " ") + shlex.quote(word)
        if len(line) > _COMMAND_LENGTH:
            return line[: _COMMAND_LENGTH - 3] + "..."
    return line


def join_labels(labels: Mapping[str, str]) -> str:
    if not labels:
        return ""
    return storable("\n".join([f"{key}={labels[key]}".replace("\n", " ") for key in sorted(labels)]))


def split_labels(joined: str) -> list[str]:
    """Each as KEY=VALUE."""
    return joined.split("\n") if joined else []


def bytes_key(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "big", signed=True)


def text_key(text: str) -> int:
    """Stands for a queue, a job set or a user in the fixed-width table `jobs`. 0 for no text."""
    return bytes_key(text.encode()) if text else 0


class Bookmark(NamedTuple):
    """The one row of the table `bookmark`."""

    schema_version: int
    incarnation: str
    position: int


async def read_bookmark(connection: Connection, incarnation: str) -> Bookmark:
    """How far the read model has come. Refuses one that this process must not use."""
    row = await connection.fetchrow("SELECT schema_version, incarnation, position FROM bookmark")
    bookmark = Bookmark(*row) if row else Bookmark(0, incarnation, 0)
    if bookmark.schema_version > SCHEMA_VERSION:
        raise Conflict(
            f"The read model has schema version {bookmark.schema_version}, and this Moorage knows only "
            f"{SCHEMA_VERSION}. Upgrade Moorage."
        )
    if bookmark.incarnation != incarnation:
        raise Conflict(
            f"The database holds the read model of another log (incarnation {bookmark.incarnation}, not "
            f"{incarnation}). Give this installation its own MOORAGE_DATABASE_URL. {REBUILD_REMEDY}"
        )
    return bookmark
