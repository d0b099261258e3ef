"""Turns leases into what the keeper launches: above all, each job's environment."""

import os
import shlex
import shutil
from collections.abc import Iterable, Sequence

from moorage_core import limits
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
_SHELL = shutil.which("bash", path=os.defpath) or "/bin/sh"
# A function has arguments of its own, so nothing in the set-up can change the command's.
_SETUP_SCRIPT = """\
trap 'status=$?; echo "moorage: The set-up failed, so the command did not run." >&2
exit $((status ? status : 1))' EXIT
moorage_setup() {{ eval {setup}; }}
set -e
moorage_setup
trap - EXIT
exec "$@"
"""


def inherited_environment() -> list[tuple[bytes, bytes]]:
    return [item for item in os.environb.items() if item[0] in _INHERITED or item[0].startswith(b"LC_")]


def launches_for(leases: Leases, fresh: Iterable[tuple[Key, int]], gpu_ids: Sequence[str]) -> list[Launch]:
    return [_launch(leases, key, entry, gpu_ids) for key, entry in fresh]


def _launch(leases: Leases, key: Key, entry: int, gpu_ids: Sequence[str]) -> Launch:
    spec = leases.specs[leases.spec[entry]]
    grant, parameters = leases.grants[leases.grant[entry]], parameters_at(leases, entry)
    command, environment = command_with(spec, parameters), variables_with(spec, parameters)
    if spec.setup and command:
        command = [_SHELL, "-c", _SETUP_SCRIPT.format(setup=shlex.quote(spec.setup)), "set-up", *command]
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
    environment["CUDA_VISIBLE_DEVICES"] = ""
    if devices := leases.devices[entry]:
        booked = [gpu for bit, gpu in enumerate(gpu_ids) if devices >> bit & 1]
        environment["CUDA_VISIBLE_DEVICES"] = ",".join(booked)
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
    )
