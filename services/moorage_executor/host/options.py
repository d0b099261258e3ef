"""The host executor's options, checked."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from moorage_core import limits
from moorage_core.errors import InvalidInput, quoted
from moorage_core.names import check_identifier, check_text
from moorage_core.quantities import MEMORY, parse_amount
from moorage_executor.host.accounts import check_account_options
from moorage_executor.host.watchdog import Caps
from moorage_executor.offers import Offer, parse_offer
from moorage_platform.home import Home


@dataclass(frozen=True)
class HostOptions:
    name: str
    offer: Offer
    address: str | None
    ignore_images: bool
    state: Path
    mapped_users: Mapping[str, str]
    share_account: bool
    cgroups: bool
    cpu_quota: bool
    caps: Caps


def parse_host_options(
    name: str,
    address: str | None,
    ignore_images: bool,
    state_dir: Path | None,
    map_user: Sequence[str],
    share_account: bool,
    no_cgroups: bool,
    cpu_quota: bool,
    max_output: str,
    max_sandbox: str,
    **offer: Any,
) -> HostOptions:
    check_identifier(name, "--name")
    check_text(address or "", "--address", 2 * limits.NAME_LENGTH)
    if no_cgroups and cpu_quota:
        raise InvalidInput("--cpu-quota needs cgroups. Drop it or --no-cgroups.")
    mapped: dict[str, str] = {}
    for text in map_user:
        user, _, account = (part.strip() for part in text.rpartition("="))
        if not (user and account):
            raise InvalidInput(f"--map-user: {quoted(text)} is incomplete. Write it like ada=alovelace.")
        if mapped.setdefault(user, account) != account:
            raise InvalidInput(f"--map-user: {quoted(user)} is given twice. Give it once.")
    check_account_options(mapped, share_account)
    caps = Caps(
        parse_amount(MEMORY, max_output, "--max-output"), parse_amount(MEMORY, max_sandbox, "--max-sandbox")
    )
    return HostOptions(
        name=name,
        offer=parse_offer(**offer),
        address=address,
        ignore_images=ignore_images,
        # Without links, so that the folders above it are those that decide who can reach it.
        state=Path(os.path.realpath(state_dir or Home.find().path / "executor")),
        mapped_users=mapped,
        share_account=share_account,
        cgroups=not no_cgroups,
        cpu_quota=cpu_quota,
        caps=caps,
    )
