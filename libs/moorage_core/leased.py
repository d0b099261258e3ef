"""What one entry of a lease message asks for, as every kind of executor reads it."""

import shlex
from collections.abc import Mapping

from moorage_core import limits
from moorage_core.sweeps import substitute
from moorage_wire.executor_pb2 import Leases
from moorage_wire.model_pb2 import JobSpec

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


def parameters_at(leases: Leases, entry: int) -> Mapping[str, str]:
    return dict(leases.parameters[entry].values) if entry in leases.parameters else {}


def command_with(spec: JobSpec, parameters: Mapping[str, str]) -> list[str]:
    return [substitute(word, parameters) for word in spec.command] if parameters else spec.command[:]


def variables_with(spec: JobSpec, parameters: Mapping[str, str]) -> dict[str, str]:
    variables = {name: substitute(value, parameters) for name, value in spec.env.items()}
    return variables | {f"MOORAGE_PARAM_{name.upper()}": value for name, value in parameters.items()}


def place_variables(leases: Leases, entry: int) -> dict[str, str]:
    """Which job it is, and where it stands in its array or gang."""
    spec, environment = leases.specs[leases.spec[entry]], {}
    environment["MOORAGE_JOB_ID"], environment["MOORAGE_ATTEMPT"] = (
        str(leases.job[entry]),
        str(leases.attempt[entry]),
    )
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


def grace_of(spec: JobSpec) -> float:
    return spec.grace_seconds if spec.HasField("grace_seconds") else limits.DEFAULT_GRACE_SECONDS


def setup_script(setup: str, for_bash: bool) -> str:
    """Shell lines that run the set-up, and then become the command in their arguments."""
    return (_ON_FAILURE + (_BASH_SETUP if for_bash else _SH_SETUP)).format(setup=shlex.quote(setup))
