"""A job's output, as binoculars serves it."""

from collections import deque
from contextlib import aclosing
from datetime import UTC, datetime

from armada_client.armada.binoculars_pb2 import LogLine, LogRequest, LogResponse

from moorage_api.armada.parts import Parts
from moorage_api.armada.queries import stored_jobs
from moorage_api.output import read_output
from moorage_core.errors import InvalidInput, NotFound, quoted
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model

_REPLY_BYTES = 2_000_000


async def read(parts: Parts, request: LogRequest) -> LogResponse:
    """Output is stored without times, so every line has that of the attempt's start."""
    number, since_us = parts.number_of(request.job_id), _parse_time(request.since_time)
    if not (jobs := await stored_jobs(parts, [number], details=False)):
        raise NotFound(f"There is no job {quoted(request.job_id)}. Check the id.")
    if not jobs[0].started_us or 0 < jobs[0].ended_us < since_us:
        return LogResponse()
    stamp = datetime.fromtimestamp(jobs[0].started_us / 1e6, UTC).isoformat().replace("+00:00", "Z")
    last = request.log_options.tailLines if request.log_options.HasField("tailLines") else None
    lines: deque[bytes] = deque(maxlen=None if last is None else max(last, 0))
    for stream in (model.STDOUT, model.STDERR):
        if output := await _output(parts, number, stream, from_end=last is not None):
            lines += output.removesuffix(b"\n").split(b"\n")
    response, size = LogResponse(), 0
    for line in lines:
        shown = LogLine(timestamp=stamp, line=line.decode(errors="replace"))
        if (size := size + shown.ByteSize()) > _REPLY_BYTES:
            break
        response.log.append(shown)
    return response


async def _output(parts: Parts, number: int, stream: model.OutputStream, from_end: bool) -> bytes:
    kept = b""
    request = api.ReadOutputRequest(job=str(number), stream=stream)
    async with aclosing(read_output(parts.bus, parts.lookup, parts.tail, request)) as pieces:
        async for piece in pieces:
            kept = (kept + piece.data)[-_REPLY_BYTES if from_end else 0 :]
            if not from_end and len(kept) >= _REPLY_BYTES:
                break
    return kept


def _parse_time(text: str) -> float:
    try:
        return datetime.fromisoformat(text).timestamp() * 1e6 if text else 0
    except ValueError:
        raise InvalidInput(
            f"since_time: {quoted(text)} is no time. Write it like 2030-01-31T12:00:00Z."
        ) from None
