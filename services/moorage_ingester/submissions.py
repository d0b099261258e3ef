"""The rows of the tables `submissions` and `terms`. Only a gang's vacant place changes once it is written."""

from collections.abc import Sequence
from typing import Any

from moorage_core.resources import DEFAULT_POOL
from moorage_core.sweeps import task_count
from moorage_platform.database import bytes_key, command_line, join_labels, storable, text_key
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

# Its name, command, spec, sweep, external key and labels.
SpecColumns = tuple[str, str, bytes, bytes, int, str]
# The columns of `submissions`, which end with those.
Submission = tuple[Any, ...]


def describe_spec(specs: Sequence[model.JobSpec], entry: int) -> SpecColumns:
    """`specs` is empty for a block that is gone."""
    if not specs:
        return "", "", b"", b"", 0, ""
    spec, sweep = specs[entry], b""
    if spec.HasField("array") and (spec.array.grid or spec.array.table):
        sweep = model.JobSpec(command=spec.command, array=spec.array).SerializeToString()
        spec = _without_parameters(spec)
    command = storable(command_line(spec.command[:]))
    labels = join_labels({**spec.pod.labels, **spec.labels} if spec.HasField("pod") else spec.labels)
    return storable(spec.name), command, spec.SerializeToString(), sweep, text_key(spec.external_id), labels


def _without_parameters(spec: model.JobSpec) -> model.JobSpec:
    lean = model.JobSpec()
    lean.CopyFrom(spec)
    lean.array.count = task_count(spec.array)
    del lean.array.grid[:], lean.array.table[:]
    return lean


class TermsRows(dict[int, bytes]):
    """By key, the part of jobs' terms that may change between their attempts."""

    def key_of(self, terms: log.Terms) -> int:
        kept = log.Terms(priority=terms.priority, time_limit_us=terms.time_limit_us)
        kept.shape.requests.MergeFrom(terms.shape.requests)
        kept.shape.pool = terms.shape.pool or DEFAULT_POOL
        encoded = kept.SerializeToString(deterministic=True)
        self[key := bytes_key(encoded)] = encoded
        return key
