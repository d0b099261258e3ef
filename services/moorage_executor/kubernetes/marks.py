"""How the executor knows its pods again after a restart. Anyone can copy a label, so its mark is signed."""

import hmac
import os
import secrets
import uuid
from pathlib import Path
from typing import NamedTuple

import msgspec
from armada_client.k8s.io.apimachinery.pkg.apis.meta.v1.generated_pb2 import ObjectMeta

from moorage_core.errors import InvalidInput
from moorage_executor.ledger import Key

PREFIX = "moorage/"
EXECUTOR_LABEL = f"{PREFIX}executor"
INSTALLATION_LABEL = f"{PREFIX}installation"
JOB_LABEL = f"{PREFIX}job"
ATTEMPT_LABEL = f"{PREFIX}attempt"
GANG_LABEL = f"{PREFIX}gang"
MARK = f"{PREFIX}mark"

_CREATED, _GUEST = "created", "guest"


class Mark(NamedTuple):
    key: Key
    # That the executor enforces itself. 0: none.
    time_limit_us: int
    # Another made the pod, and the executor only bound it.
    guest: bool


class _Stored(msgspec.Struct):
    instance: str
    secret: str
    incarnation: str


class Identity:
    """Kept in the state folder."""

    def __init__(self, state: Path) -> None:
        self._file = state / "identity.json"
        try:
            self._stored = msgspec.json.decode(self._file.read_bytes(), type=_Stored)
        except FileNotFoundError:
            self._stored = _Stored(uuid.uuid4().hex, "", "")
            self.join("")
        except msgspec.DecodeError:
            raise InvalidInput(
                f"{self._file} is damaged. Restore it, or remove it, which gives up the running jobs."
            ) from None

    @property
    def instance(self) -> str:
        return self._stored.instance

    @property
    def incarnation(self) -> str:
        return self._stored.incarnation

    def join(self, incarnation: str) -> None:
        """Earlier marks no longer count."""
        self._stored = _Stored(self.instance, secrets.token_hex(32), incarnation)
        draft = self._file.with_suffix(".new")
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(msgspec.json.encode(self._stored))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._file)

    def sign(self, mark: Mark, pod: ObjectMeta) -> str:
        text = f"{mark.key[0]}.{mark.key[1]}.{mark.time_limit_us}.{_GUEST if mark.guest else _CREATED}"
        # A pod that is yet to be created has no uid.
        subject = f"{text} {pod.namespace} {pod.name} {pod.uid if mark.guest else ''}"
        return f"{text}.{hmac.digest(self._stored.secret.encode(), subject.encode(), 'sha256')[:16].hex()}"

    def mark_of(self, pod: ObjectMeta) -> Mark | None:
        if not (text := pod.annotations.get(MARK)):
            return None
        try:
            job, attempt, limit, origin, _ = text.split(".")
            mark = Mark((int(job), int(attempt)), int(limit), origin == _GUEST)
            return mark if hmac.compare_digest(self.sign(mark, pod), text) else None
        except (ValueError, TypeError):
            return None
