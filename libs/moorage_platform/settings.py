"""The services' settings. Each field is read from MOORAGE_ and its name in capitals."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

import msgspec

from moorage_core import limits
from moorage_core.errors import InvalidInput

Seconds = Annotated[float, msgspec.Meta(gt=0, le=100 * 365 * 86_400)]

_SECRETS = ("NATS_TOKEN", "DATABASE_URL", "API_TOKENS", "EXECUTOR_TOKEN", "EXECUTOR_TOKENS", "METRICS_TOKEN")


def _with_secret_files(environment: dict[str, str]) -> dict[str, str]:
    """NAME_FILE gives NAME, unless that is set. Its lines are joined by commas."""
    for variable in (f"MOORAGE_{name}" for name in _SECRETS):
        if (file := environment.get(f"{variable}_FILE")) and not environment.get(variable):
            try:
                lines = Path(file).expanduser().read_text("utf-8-sig", "replace").splitlines()
            except OSError as error:
                raise InvalidInput(f"{variable}_FILE: cannot read {file}: {error.strerror}.") from None
            environment[variable] = ",".join(filter(None, map(str.strip, lines)))
    return environment


class Settings(msgspec.Struct, frozen=True, rename=lambda name: f"MOORAGE_{name.upper()}"):
    nats_url: str = ""
    nats_token: str = ""
    nats_replicas: Annotated[int, msgspec.Meta(ge=1, le=5)] = 1
    database_url: str = ""
    # "user:token" pairs, separated by commas.
    api_tokens: str = ""
    # Users, or "group:NAME", separated by commas. Empty: the first user of `api_tokens`.
    admins: str = ""
    # For executors on this host, under any name.
    executor_token: str = ""
    # "executor:token" pairs, separated by commas.
    executor_tokens: str = ""
    metrics_token: str = ""
    oidc_issuer: str = ""
    oidc_audience: str = ""
    oidc_user_claim: str = "sub"
    oidc_groups_claim: str = "groups"
    # Paths of PEM files.
    tls_cert: str = ""
    tls_key: str = ""
    tls_ca: str = ""
    nats_tls_cert: str = ""
    nats_tls_key: str = ""
    allow_plaintext: bool = False
    grpc_listen: str = "127.0.0.1:50051"
    executor_listen: str = "127.0.0.1:50052"
    http_listen: str = "127.0.0.1:8080"
    metrics_listen: str = "127.0.0.1:9464"
    # Where browsers reach the api's HTTP port, such as "https://moorage.example.org".
    web_url: str = ""
    # With "{trace_id}" in it.
    trace_url: str = ""
    policy_file: str = ""
    # For the pods that Armada's executor makes.
    armada_node_label: str = "kubernetes.io/hostname"
    armada_priority_class: str = ""
    armada_namespace: str = "default"
    armada_loss_seconds: Annotated[int, msgspec.Meta(ge=1, le=limits.DURATION_SECONDS)] = 3600
    executor_loss_seconds: Seconds = limits.EXECUTOR_LOSS_SECONDS
    snapshot_seconds: Seconds = 300.0
    log_retention_seconds: Seconds = 7 * 86_400.0
    finished_job_seconds: Seconds = limits.FINISHED_JOB_SECONDS
    history_seconds: Seconds = limits.HISTORY_SECONDS
    sandbox_seconds: Seconds = limits.FINISHED_JOB_SECONDS
    sandbox_free_percent: Annotated[float, msgspec.Meta(ge=0, lt=100)] = 0.0
    probe_address: str = ""
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["info", "warning", "error"] = "info"
    traces_per_second: Annotated[float, msgspec.Meta(ge=0)] = 10.0

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return msgspec.convert(_with_secret_files(dict(os.environ)), cls, strict=False)
        except msgspec.ValidationError as error:
            raise InvalidInput(f"A setting is malformed: {error}. See docs/settings.md.") from None

    def require(self, *names: str) -> None:
        if missing := [f"MOORAGE_{name.upper()}" for name in names if not getattr(self, name)]:
            raise InvalidInput(f"This service needs {' and '.join(missing)}. See docs/settings.md.")

    def __repr__(self) -> str:
        return "Settings(...)"  # Most fields are secret.
