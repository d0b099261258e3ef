"""TLS on the listeners and towards the two servers, and the refusal of plain text that nobody chose."""

import asyncio
import json
import os
import ssl
import urllib.request
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from urllib.error import HTTPError
from urllib.parse import parse_qsl, urlsplit

import asyncpg
import msgspec
import pytest
from grpclib.health.v1.health_grpc import HealthStub
from grpclib.health.v1.health_pb2 import HealthCheckRequest

import moorage_api.service
import moorage_metrics.service
from moorage import AsyncClient
from moorage_cli.local.certificates import fingerprint_of, self_signed
from moorage_cli.local.files import write_private
from moorage_cli.local.ports import accepts_connections, reserve_port
from moorage_core.errors import InvalidInput
from moorage_platform import bus, database
from moorage_platform.auth import Unfollowed
from moorage_platform.gates import UsersGate
from moorage_platform.home import api_target, split_address
from moorage_platform.listener import Listener
from moorage_platform.rpc_client import as_error, open_channel
from moorage_platform.rpc_server import serve_grpc
from moorage_platform.settings import Settings
from tests.ingester.publishing import running
from tests.support.servers import NatsServer, PostgresServer
from tests.support.waiting import wait_until

pytestmark = pytest.mark.anyio

# Only ever parsed. Nothing is sent there.
ELSEWHERE = "moorage.invalid"


def a_certificate(path):
    write_private(path, self_signed())
    return path


@pytest.fixture
def certificate(tmp_path):
    return a_certificate(tmp_path / "own.pem")


@pytest.fixture
def port():
    with ExitStack() as held:
        yield reserve_port(held)


def amend_launch(server, amend):
    plain = server._server.launch
    server._server.launch = lambda: amend(plain())
    return server


@pytest.fixture
def nats_server(tmp_path, certificate):
    """It takes only clients that show the certificate too."""

    def with_tls(launch):
        config = json.loads((file := launch.cwd / "nats.conf").read_text())
        config["tls"] = dict.fromkeys(("cert_file", "key_file", "ca_file"), str(certificate)) | {
            "verify": True
        }
        file.write_text(json.dumps(config))
        return launch

    with amend_launch(NatsServer(tmp_path), with_tls) as server:
        yield server


async def test_the_api_and_the_metrics_speak_tls_and_reach_nats_by_it(settings, certificate, monkeypatch):
    paths = dict.fromkeys(("tls_cert", "tls_ca", "nats_tls_cert"), str(certificate))
    settings = msgspec.structs.replace(settings, nats_url=settings.nats_url.replace("nats:", "tls:"), **paths)
    monkeypatch.setenv("MOORAGE_TLS_CA", str(certificate))
    user, _, token = settings.api_tokens.partition(":")
    trusting = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=certificate))
    opener = urllib.request.build_opener(trusting, urllib.request.ProxyHandler({}))

    def fetch(address, path):
        wait_until(lambda: accepts_connections(split_address(address, "")[1]))
        request = urllib.request.Request(
            f"https://{address}{path}", headers={"Authorization": f"Bearer {token}"}
        )

        def once_ready():
            with suppress(HTTPError), opener.open(request) as response:
                return response.read()

        return wait_until(once_ready)

    async with running(moorage_api.service.serve, settings), running(moorage_metrics.service.serve, settings):
        assert await asyncio.to_thread(fetch, settings.http_listen, "/livez") == b"ok\n"
        assert b"moorage_" in await asyncio.to_thread(fetch, settings.metrics_listen, "/metrics")
        async with AsyncClient(f"grpcs://{settings.grpc_listen}", token) as client:
            assert (await client.whoami()).name == user


async def test_a_client_takes_only_a_certificate_that_it_trusts_and_a_renewed_one_serves(
    certificate, port, tmp_path, monkeypatch
):
    async def complaint(url):
        target = api_target(url, "token")
        try:
            with closing(open_channel(target)) as channel:
                await HealthStub(channel).Check(HealthCheckRequest())
        except Exception as failure:
            return str(as_error(failure, target))
        return None

    def pinned():
        return f"grpcs://127.0.0.1:{port}#{fingerprint_of(certificate.read_bytes())}"

    monkeypatch.setenv("MOORAGE_TLS_CA", str(a_certificate(tmp_path / "other.pem")))
    async with serve_grpc(
        [], Listener(f"127.0.0.1:{port}", str(certificate)), UsersGate(Settings(), Unfollowed())
    ):
        assert "set MOORAGE_TLS_CA" in await complaint(f"grpcs://127.0.0.1:{port}")
        assert await complaint(f"127.0.0.1:{port}")
        assert not await complaint(first := pinned())
        a_certificate(certificate)
        assert "fingerprint" in await complaint(first)
        assert not await complaint(second := pinned())
        certificate.write_text("half of a renewal")
        assert not await complaint(second)


async def test_postgres_must_prove_itself(tmp_path, certificate, port):
    def with_tls(launch):
        copy = tmp_path / "postgres" / "data" / "server.crt"
        write_private(copy, certificate.read_text())
        os.chown(copy, copy.parent.stat().st_uid, -1)
        options = ["--listen_addresses=127.0.0.1", f"--port={port}", "--ssl=on", "--ssl_key_file=server.crt"]
        return replace(launch, command=[*launch.command, *options])

    async def is_encrypted(authority):
        url = f"postgresql://moorage@127.0.0.1:{port}/postgres?sslmode=verify-full"
        connection = await asyncpg.connect(
            database.secured_url(Settings(database_url=url, tls_ca=str(authority)))
        )
        try:
            return await connection.fetchval("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
        finally:
            await connection.close()

    with amend_launch(PostgresServer(tmp_path), with_tls):
        assert await is_encrypted(certificate)
        with pytest.raises(ssl.SSLCertVerificationError):
            await is_encrypted(a_certificate(tmp_path / "other.pem"))


@pytest.mark.parametrize(
    ("url", "is_allowed", "mode"),
    [
        (f"postgresql://u:p@{ELSEWHERE}/d", False, "verify-full"),
        (f"postgresql://u@localhost,{ELSEWHERE}:5433/d?application_name=x", False, "verify-full"),
        (f"postgresql:///d?host={ELSEWHERE}", False, "verify-full"),
        (f"postgresql://u:p@{ELSEWHERE}/d", True, None),
        (f"postgresql://u:p@{ELSEWHERE}/d?sslmode=disable", False, "disable"),
        ("postgresql://u:p@[::1]:5432/d", False, None),
        ("postgresql://u@/d?host=/run/postgresql", False, None),
    ],
)
def test_a_database_elsewhere_is_verified_unless_chosen_otherwise(url, is_allowed, mode, monkeypatch):
    monkeypatch.delenv("PGSSLMODE", raising=False)
    secured = database.secured_url(Settings(database_url=url, allow_plaintext=is_allowed))
    assert dict(parse_qsl(urlsplit(secured).query)).get("sslmode") == mode


@pytest.mark.parametrize(
    "check",
    [
        lambda **more: Listener.of(Settings(grpc_listen="0.0.0.0:1", **more), "grpc_listen"),
        lambda **more: bus._tls_for(["nats://localhost", f"{ELSEWHERE}:4222"], Settings(**more)),
        lambda **more: UsersGate(
            Settings(oidc_issuer=f"http://{ELSEWHERE}", oidc_audience="a", **more), Unfollowed()
        ),
    ],
)
def test_plain_text_leaves_the_host_only_by_choice(check):
    with pytest.raises(InvalidInput, match="MOORAGE_ALLOW_PLAINTEXT"):
        check()
    check(allow_plaintext=True)


@pytest.mark.parametrize(
    ("url", "tls"),
    [
        (f"{ELSEWHERE}:1", True),
        (f"GRPC://{ELSEWHERE}:1/", False),
        ("localhost:1", False),
        ("grpcs://[::1]:1", True),
    ],
)
def test_clients_use_tls_beyond_this_host_unless_the_address_says_otherwise(url, tls):
    assert api_target(url, "token").tls == tls


def test_a_certificate_that_cannot_be_used_is_refused_at_the_start(certificate, tmp_path):
    for files in (
        {"tls_cert": "missing.pem"},
        {"tls_cert": str(certificate), "tls_key": str(a_certificate(tmp_path / "b"))},
    ):
        with pytest.raises(InvalidInput, match="MOORAGE_TLS_CERT: cannot use"):
            Listener.of(Settings(**files), "grpc_listen")
