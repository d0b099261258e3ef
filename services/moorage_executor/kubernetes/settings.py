"""The executor's settings file: above all, what each queue's pods may do with the executor's rights."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage_core.errors import InvalidInput, quoted
from moorage_core.names import check_identifier
from moorage_core.policy.document import Entry, read_document
from moorage_core.quantities import MEMORY, parse_amount, parse_duration
from moorage_platform.data_files import read_text

POWERS = ("privileged", "host-namespaces", "host-ports", "node-ports", "private-urls", "unknown-fields")
OTHER_QUEUES = "*"
DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


@dataclass(frozen=True)
class Allowance:
    """All but the first three hold patterns, as in a shell."""

    # The first is for jobs that name none.
    namespaces: tuple[str, ...] = ("moorage-jobs",)
    # Of POWERS.
    allow: tuple[str, ...] = ()
    # Further kinds of volume, by their names in a pod spec.
    volumes: tuple[str, ...] = ()
    host_paths: tuple[str, ...] = ()
    volume_claims: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    config_maps: tuple[str, ...] = ()
    service_accounts: tuple[str, ...] = ()
    priority_classes: tuple[str, ...] = ()
    runtime_classes: tuple[str, ...] = ()
    # Keys of labels and annotations that have a prefix.
    metadata: tuple[str, ...] = ()

    def covers(self, setting: str, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in getattr(self, setting.replace("-", "_")))


@dataclass(frozen=True)
class Settings:
    queues: Mapping[str, Allowance] = field(default_factory=dict)
    # For each namespace, the queues that its own pods may wait in. The first is for those that name none.
    guests: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    scheduler_name: str = "moorage"
    default_image: str = ""
    helper_image: str = "busybox:1.37"
    ingress_domain: str = ""
    ingress_certificate_suffix: str = "ingress-tls-certificate"
    # In seconds.
    stuck_after: float = 600.0
    image_patience: float = 90.0
    deletion_patience: float = 60.0
    # In bytes, for each attempt.
    max_output: int = 1 << 30
    max_sandbox: int = 1 << 30

    def allowance_of(self, queue: str) -> Allowance:
        return self.queues.get(queue) or self.queues.get(OTHER_QUEUES) or Allowance()


def read_settings(path: Path) -> Settings:
    if not re.search(r"^\s*[^#\s]", text := read_text(path), re.MULTILINE):
        return Settings()
    document = dataclasses.replace(read_document(text, str(path)), name="the settings")
    given: dict[str, Any] = {}
    for key, entry in document.keys(_keys_of(Settings)).items():
        name = key.replace("-", "_")
        with entry.blamed():
            given[name] = _value(entry, getattr(Settings(), name))
    return Settings(**given)


def _keys_of(kind: type[Settings | Allowance]) -> list[str]:
    return [one.name.replace("_", "-") for one in dataclasses.fields(kind)]


def _value(entry: Entry, default: object) -> object:
    if entry.name == "queues":
        listed = entry.mapping()
        common = _allowance(listed[OTHER_QUEUES], Allowance()) if OTHER_QUEUES in listed else Allowance()
        return {queue: _allowance(one, common) for queue, one in listed.items()}
    if entry.name == "guests":
        return {_namespace(name, one): _queues(one) for name, one in entry.mapping().items()}
    if isinstance(default, str):
        if entry.is_empty():
            raise InvalidInput(f"{entry.name}: it has no value. Give one, or leave it out.")
        return entry.text()
    if isinstance(default, float):
        amount: float = parse_duration(entry.text(), entry.name)
    else:
        amount = parse_amount(MEMORY, entry.text(), entry.name)
    if not amount:
        raise InvalidInput(f"{entry.name}: it cannot be 0. Give more.")
    return amount


def _allowance(entry: Entry, common: Allowance) -> Allowance:
    if entry.name != OTHER_QUEUES:
        with entry.blamed():
            check_identifier(entry.name, "queues")
    given = entry.keys(_keys_of(Allowance))
    for key, listed in given.items():
        for word in listed.words():
            if key == "namespaces":
                _namespace(word.text(), word)
            elif key == "allow":
                word.check_among(word.text(), POWERS, "power")
            elif key == "volumes":
                word.check_among(
                    word.text(), list(core.VolumeSource.DESCRIPTOR.fields_by_name), "kind of volume"
                )
    changes = {key.replace("-", "_"): tuple(word.text() for word in given[key].words()) for key in given}
    return dataclasses.replace(common, **changes)


def _queues(entry: Entry) -> tuple[str, ...]:
    if not (queues := tuple(word.text() for word in entry.words())):
        raise entry.refusal(f"guests: {entry.name} has no queue. Name one, or leave the namespace out.")
    with entry.blamed():
        for queue in queues:
            check_identifier(queue, "guests")
    return queues


def _namespace(name: str, entry: Entry) -> str:
    if not DNS_LABEL.fullmatch(name):
        raise entry.refusal(f"{quoted(name)} is no namespace's name. Use lower-case letters, digits and -.")
    return name
