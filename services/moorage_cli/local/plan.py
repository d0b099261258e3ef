"""Which processes make up an installation, and what each of them is told."""

import json
import os
import secrets
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from moorage_cli.local.files import write_private
from moorage_cli.local.launch import Launch
from moorage_cli.local.options import Options
from moorage_cli.local.ports import LOOPBACK, dialled_as, reserve_port
from moorage_cli.local.private_nats import PrivateNats
from moorage_cli.local.private_postgres import PrivatePostgres
from moorage_executor.host.accounts import own_user_name
from moorage_platform.home import Home, Role, split_address
from moorage_platform.settings import Settings

# What each service needs beside NATS.
_NEEDS = {
    "scheduler": (),
    "api": ("database_url", "api_tokens", "admins", "grpc_listen", "http_listen"),
    "executor-api": ("executor_token", "executor_listen", "tls_cert"),
    "ingester": ("database_url",),
    "metrics": ("metrics_token", "api_tokens", "admins", "metrics_listen"),
}
_NATS_SETTINGS = ("nats_url", "nats_token")
_UNUSED = ("nats_replicas", "nats_tls_cert", "nats_tls_key", "tls_key", "probe_address")
# They only follow the log, so they give way when cores are short.
_FOLLOWERS = ("ingester", "metrics")
_NATS_PORT = 4222


def _variable(setting: str) -> str:
    return f"MOORAGE_{setting.upper()}"


# `moorage up` chooses these itself, whatever the environment says.
OWN_VARIABLES = frozenset(map(_variable, sum(_NEEDS.values(), (*_NATS_SETTINGS, *_UNUSED))))
# They point at some other installation.
REMOTE_VARIABLES = frozenset(
    map(_variable, ("url", "token", "token_file", "executor_url", "executor_token_file"))
)

# Processes that stop together, by name. Each is given as what to call before each of its starts.
Stage = dict[str, Callable[[], Launch]]


def plan(home: Home, options: Options, held: ExitStack) -> list[Stage]:
    """The processes in the order in which they stop. Reserves ports in `held`, and publishes them."""
    defaults = Settings()
    listening = [name for name in Settings.__struct_fields__ if name.endswith("_listen")]
    wanted = {name: split_address(getattr(defaults, name), name)[1] for name in listening}
    ports = _reserve_ports(home, {"nats": _NATS_PORT, **wanted}, held)
    nats = PrivateNats(home.path / "nats", ports["nats"], _token(home, "nats"))
    postgres = PrivatePostgres(home.path / "postgres")
    settings = {
        "nats_url": nats.url,
        "nats_token": nats.token,
        "database_url": postgres.url(),
        "api_tokens": f"{own_user_name()}:{_token(home, 'api')}",
        "admins": own_user_name(),
        "tls_cert": _certificate(home, options),
        "executor_token": _token(home, "executor"),
        "metrics_token": _token(home, "metrics"),
        **{name: f"{LOOPBACK}:{ports[name]}" for name in listening},
    }
    settings["executor_listen"] = options.executor_listen or settings["executor_listen"]
    endpoints = {
        "grpc": settings["grpc_listen"],
        "executor_grpc": dialled_as(settings["executor_listen"], LOOPBACK),
        "http": f"http://{settings['http_listen']}",
        "metrics": f"http://{settings['metrics_listen']}/metrics",
    }
    write_private(home.endpoints_file, json.dumps(endpoints))

    env = {name: value for name, value in os.environ.items() if name not in OWN_VARIABLES | REMOTE_VARIABLES}
    executor = partial(
        Launch, moorage_module("moorage_cli", "executor", "host", *options.executor_flags), env
    )
    service_env = {**env, _variable("policy_file"): options.policy_file}
    return [
        {"executor": executor} if options.executor else {},
        {name: partial(_service, name, service_env, settings) for name in _NEEDS},
        # Last, because the scheduler writes a snapshot as it stops.
        {"nats": nats.launch, "postgres": postgres.launch},
    ]


def moorage_module(module: str, *arguments: str) -> list[str]:
    """-P keeps the working directory's files from being imported."""
    return [sys.executable, "-P", "-m", module, *arguments]


def _service(name: str, env: dict[str, str], settings: dict[str, str]) -> Launch:
    own = {_variable(setting): settings[setting] for setting in (*_NATS_SETTINGS, *_NEEDS[name])}
    # NumPy would start a thread per core that no service uses. Jobs must not inherit this.
    env = {**env, **own, "OPENBLAS_NUM_THREADS": "1"}
    return Launch(moorage_module("moorage_cli", "serve", name), env, nice=5 if name in _FOLLOWERS else 0)


def _reserve_ports(home: Home, defaults: dict[str, int], held: ExitStack) -> dict[str, int]:
    """Last time's ports come first, so that addresses that people have noted stay right."""
    file, last = home.path / "ports.json", {}
    with suppress(FileNotFoundError, ValueError):
        last = json.loads(file.read_text())
    ports = {name: reserve_port(held, last.get(name, port), port) for name, port in defaults.items()}
    write_private(file, json.dumps(ports))
    return ports


def _certificate(home: Home, options: Options) -> str:
    """For the executors' port. Invitations hold its fingerprint, so it needs no authority."""
    if not options.executor_listen or options.plaintext:
        home.fingerprint_file.unlink(missing_ok=True)
        return ""
    from moorage_cli.local import certificates

    if not home.certificate_file.exists():
        write_private(home.certificate_file, certificates.self_signed())
    write_private(home.fingerprint_file, certificates.fingerprint_of(home.certificate_file.read_bytes()))
    return str(home.certificate_file)


def _token(home: Home, role: Role) -> str:
    file = home.token_file(role)
    if not (file.exists() and home.token(role)):
        write_private(file, f"{secrets.token_hex(24)}\n")
    return home.token(role)
