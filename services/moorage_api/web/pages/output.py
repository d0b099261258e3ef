"""A job's output in pieces, for the page that follows it.

ReadOutput asks the leader where the job is, at each call. Pages call again for every piece, so they
remember that, and ask the executor straight away.
"""

from contextlib import closing

from starlette.responses import Response

from moorage_api.output import HOLD_SECONDS
from moorage_api.relay import Relay
from moorage_api.web.pages.job import find
from moorage_api.web.visit import Place, Visit
from moorage_core import limits
from moorage_core.decide.job_names import unknown_job
from moorage_core.errors import Conflict, NotFound, Unavailable
from moorage_platform.auth import caller, require
from moorage_wire import model_pb2 as model
from moorage_wire.executor_pb2 import OutputReply, OutputRequest

STREAMS = {"stdout": model.STDOUT, "stderr": model.STDERR}

_PIECE_BYTES = 128 * limits.KIB
_REMEMBERED = 1_000


async def _place_of(visit: Visit, attempt: int) -> Place:
    if (place := visit.places.get((visit.named["job"], attempt))) is None:
        job = await find(visit)
        if not (executor := next((one.executor for one in job.attempts if one.number == attempt), "")):
            raise NotFound(f"Job {job.id} has had no attempt {attempt}.")
        if len(visit.places) >= _REMEMBERED:
            visit.places.clear()
        place = visit.places[str(job.id), attempt] = Place(job.id, job.queue, job.user, executor)
    if not caller.get().may(model.VERB_WATCH, place.queue, place.owner):
        raise unknown_job(visit.named["job"])
    await require(model.VERB_READ, place.queue, place.owner)
    return place


async def piece(visit: Visit) -> Response:
    """From the offset on. If that is far from the end, only the end."""
    fields = visit.fields
    attempt, offset = fields.number("attempt", 1), fields.number("offset", most=1 << 62)
    place = await _place_of(visit, attempt)
    request = OutputRequest(
        job=place.job,
        attempt=attempt,
        stream=STREAMS[fields.choice("stream", STREAMS, "stdout")],
        offset=offset,
        max_bytes=_PIECE_BYTES,
        wait_seconds=HOLD_SECONDS if fields.text("hold") else 0,
    )
    with visit.gate.holding(visit.proof, caller.get()):
        reply = await _ask(visit, place, request)
        if reply.size > offset + _PIECE_BYTES:
            request.offset = reply.size - _PIECE_BYTES
            reply = await _ask(visit, place, request)
    headers = {"Moorage-Offset": str(request.offset)}
    if reply.complete or reply.unknown:
        headers["Moorage-Ended"] = "unknown" if reply.unknown else "complete"
    return Response(reply.data, headers=headers, media_type="application/octet-stream")


async def _ask(visit: Visit, place: Place, request: OutputRequest) -> OutputReply:
    with closing(Relay(visit.bus, place.executor)) as relay:
        reply = await relay.ask(request, end=request.offset + request.max_bytes)
    if reply is None:
        raise Unavailable(f"Executor {place.executor!r}, which has the output, is not connected.")
    if reply.error:
        raise Conflict(f"Executor {place.executor!r} cannot read the output: {reply.error}")
    return reply
