"""Turns leases into what the keeper launches: above all, each job's environment."""

import os
import shlex
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from moorage_core import limits
from moorage_core.quantities import GPU
from moorage_executor.host.accounts import Accounts
from moorage_executor.host.gpu_meter import GpuMeter
from moorage_executor.host.job_cgroups import JobCgroups
from moorage_executor.keeper.messages import Launch
from moorage_executor.leased import command_with, parameters_at, variables_with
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
_ON_FAILURE = """\
trap 'status=$?; echo "moorage: The set-up failed, so the command did not run." >&2
exit $((status ? status : 1))' EXIT
set -e
"""
# Not in a function, where what the set-up exports with `declare -x` would be local.
_BASH_SETUP = """\
readonly moorage_command=("$@")
set --
eval {setup}
trap - EXIT
exec "${{moorage_command[@]}}"
"""
# A function has arguments of its own, so nothing in the set-up can change the command's.
_SH_SETUP = """\
moorage_setup() {{ eval {setup}; }}
moorage_setup
trap - EXIT
exec "$@"
"""
_SETUP_SCRIPT = _ON_FAILURE + (_BASH_SETUP if _BASH else _SH_SETUP)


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
            command = [_SHELL, "-c", _SETUP_SCRIPT.format(setup=shlex.quote(spec.setup)), "set-up", *command]
        environment = {**identity.variables, **variables_with(spec, parameters), **_place(leases, key, entry)}
        gpus = [gpu for bit, gpu in enumerate(self.gpu_ids) if leases.devices[entry] >> bit & 1]
        self.gpu_meter.book(key, gpus, grant.requests.get(GPU, 0))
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
            spec.grace_seconds if spec.HasField("grace_seconds") else limits.DEFAULT_GRACE_SECONDS,
            traceparent,
            port_count=spec.ports,
            cgroup=self.cgroups.cgroup_for(key, grant.requests),
            account=identity.account,
            refusal=identity.refusal,
            needs_directory=spec.needs_directory,
        )


def _place(leases: Leases, key: Key, entry: int) -> dict[str, str]:
    """Which job it is, and where it stands in its array or gang."""
    spec, environment = leases.specs[leases.spec[entry]], {}
    environment["MOORAGE_JOB_ID"], environment["MOORAGE_ATTEMPT"] = map(str, key)
    if spec.HasField("array"):
        environment["MOORAGE_ARRAY_INDEX"] = str(spec.array.start + leases.member[entry])
    if entry in leases.rendezvous:
        environment["MOORAGE_RANK"] = str(leases.member[entry])
        world_size = leases.rendezvous[entry].world_size
        environment["MOORAGE_WORLD_SIZE"] = str(world_size)
        environment["MOORAGE_MIN_WORLD_SIZE"] = str(spec.scheduling.gang_min or world_size)
        environment["MASTER_ADDR"] = leases.rendezvous[entry].address
        environment["MASTER_PORT"] = str(leases.rendezvous[entry].port)
    return environment
