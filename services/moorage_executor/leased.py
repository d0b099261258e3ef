"""What one entry of a lease message asks for, as every kind of executor reads it."""

from collections.abc import Mapping

from moorage_core.sweeps import substitute
from moorage_platform.chunk_files import format_inputs
from moorage_wire.executor_pb2 import Leases
from moorage_wire.model_pb2 import JobSpec


def parameters_at(leases: Leases, entry: int) -> Mapping[str, str]:
    return dict(leases.parameters[entry].values) if entry in leases.parameters else {}


def inputs_at(leases: Leases, entry: int) -> bytes | None:
    """The content of INPUTS_FILE, for a job that reads chunks."""
    return format_inputs(leases.inputs[entry].chunks) if entry in leases.inputs else None


def command_with(spec: JobSpec, parameters: Mapping[str, str]) -> list[str]:
    return [substitute(word, parameters) for word in spec.command] if parameters else spec.command[:]


def variables_with(spec: JobSpec, parameters: Mapping[str, str]) -> dict[str, str]:
    variables = {name: substitute(value, parameters) for name, value in spec.env.items()}
    return variables | {f"MOORAGE_PARAM_{name.upper()}": value for name, value in parameters.items()}
