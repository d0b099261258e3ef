"""What a lease entry gives as a file. The rest of it is read by `moorage_core.leased`."""

from moorage_platform.chunk_files import format_inputs
from moorage_wire.executor_pb2 import Leases


def inputs_at(leases: Leases, entry: int) -> bytes | None:
    """The content of INPUTS_FILE, for a job that reads chunks."""
    return format_inputs(leases.inputs[entry].chunks) if entry in leases.inputs else None
