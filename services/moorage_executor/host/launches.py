"""Turns leases into what the keeper launches: above all, each job's environment."""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from moorage_core.leased import (
    command_with,
    grace_of,
    parameters_at,
    place_variables,
    setup_script,
    variables_with,
)
from moorage_core.quantities import GPU
from moorage_executor.host.accounts import Accounts
from moorage_executor.host.gpu_meter import GpuMeter
from moorage_executor.host.job_cgroups import JobCgroups
from moorage_executor.keeper.messages import Launch
from moorage_executor.ledger import Key
from moorage_wire.executor_pb2 import Leases

# Jobs see nothing else of the executor's environment, which may hold credentials.
_INHERITED = frozenset(
    b"PATH HOME USER LOGNAME SHELL LANG LANGUAGE TZ TMPDIR LD_LIBRARY_PATH VIRTUAL_ENV CONDA_PREFIX "
    b"CUDA_HOME CUDA_PATH JAVA_HOME SSL_CERT_FILE SSL_CERT_DIR".split()
)
# Set-ups often say `source` or `module load`, which a plain sh lacks.
_BASH = shutil.which("bash", path=os.defpath)
_SHELL = _BASH or "/bin/sh"


def inherited_environment() -> list[tuple[bytes, bytes]]:
    return [item for item in os.environb.items() if item[0] in _INHERITED or item[0].startswith(b"LC_")]


@dataclass(frozen=True)
class Launches:
    gpu_ids: Sequence[str]
    accounts: Accounts
    cgroups: JobCgroups
    gpu_meter: GpuMeter

    def prepare(self, leases: Leases, fresh: Iterable[tuple[Key, int]]) -> list[Launch]:
        return [self._launch(leases, key, entry) for key, entry in fresh]

    def _launch(self, leases: Leases, key: Key, entry: int) -> Launch:
        spec, grant = leases.specs[leases.spec[entry]], leases.grants[leases.grant[entry]]
        parameters, identity = parameters_at(leases, entry), self.accounts.identity_of(grant.user)
        command = command_with(spec, parameters)
        if spec.setup and command:
            command = [_SHELL, "-c", setup_script(spec.setup, bool(_BASH)), "set-up", *command]
        environment = {
            **identity.variables,
            **variables_with(spec, parameters),
            **place_variables(leases, entry),
        }
        gpus = [gpu for bit, gpu in enumerate(self.gpu_ids) if leases.devices[entry] >> bit & 1]
        self.gpu_meter.book(key, gpus, grant.requests.get(GPU, 0) if gpus else 0)
        environment["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
        if gpus:
            # CUDA's own default, fastest first, would number the devices otherwise than NVML does.
            environment["CUDA_DEVICE_ORDER"] = os.environ.get("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
        if traceparent := leases.traceparent.get(entry, ""):
            environment["TRACEPARENT"] = traceparent
        return Launch(
            key,
            command,
            environment,
            spec.working_directory,
            grant.time_limit_us / 1e6,
            grace_of(spec),
            traceparent,
            port_count=spec.ports,
            cgroup=self.cgroups.cgroup_for(key, grant.requests),
            account=identity.account,
            refusal=identity.refusal,
            needs_directory=spec.needs_directory,
        )
