"""Checks specs, stores them, and has the scheduler admit their jobs."""

from contextlib import suppress

import numpy as np

from moorage_api.applications import Applications
from moorage_api.gangs import inherit_from_first, with_vacancy
from moorage_api.parents import abridge_parents, check_parents, with_dependant
from moorage_api.scheduler import Scheduler
from moorage_api.uploads import Uploads
from moorage_core.admission import prepare, spec_field, waits_of
from moorage_core.columns import U4, unpack
from moorage_core.decide.permissions import require_for_submit
from moorage_core.decide.queues import unknown_queue
from moorage_core.errors import Conflict, InvalidInput, LimitExceeded, NotFound, PermissionDenied
from moorage_platform.auth import caller
from moorage_platform.specs import SpecStore
from moorage_platform.tracing import Tracing
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log


class Submitter:
    def __init__(
        self,
        scheduler: Scheduler,
        specs: SpecStore,
        applications: Applications,
        uploads: Uploads,
        tracing: Tracing,
    ) -> None:
        self._applications, self._uploads = applications, uploads
        self._scheduler, self._specs, self._tracing = scheduler, specs, tracing

    async def submit(self, request: api.SubmitRequest, parent: str) -> api.SubmitResponse:
        # A repeat is known by what was sent, since its application may have a newer version by now.
        sent, request = request, await self._applications.added_to(request)
        waits = waits_of(request.specs)
        abridge_parents(request, waits)
        order = prepare(request.specs, request.dry_run)
        await _check_queues(order, request.dry_run)
        if request.dry_run:
            await check_parents(self._scheduler, waits, len(request.specs))
            return api.SubmitResponse()
        inherit_from_first(request.specs, order.joins)
        with self._tracing.span("submit", parent, {"moorage.specs": len(request.specs)}) as traceparent:
            order.spec_block = await self._specs.write(with_vacancy(request.specs, order), traceparent)
            try:
                await self._uploads.hold_for_specs(request.specs, order.spec_block)
                reply = await self._scheduler.order(
                    commands.Command(submit=order, waits=waits, traceparent=traceparent),
                    request.request_id,
                    request=sent,
                )
            # These are final. After Unavailable, the jobs may have been admitted.
            except (NotFound, InvalidInput, LimitExceeded, Conflict, PermissionDenied) as error:
                await self._specs.discard(order.spec_block)
                raise with_dependant(error, waits, len(request.specs)) from None
        return _response(order, reply.admitted)


async def _check_queues(order: log.Submitted, afresh: bool) -> None:
    """Refuses before any spec is stored. The scheduler decides."""
    if not afresh:
        with suppress(NotFound, PermissionDenied):
            _check_with_copy(order)
            return
    await caller.get().catch_up()  # A queue or a permission may be new.
    _check_with_copy(order)


def _check_with_copy(order: log.Submitted) -> None:
    require_for_submit(order, caller.get())
    known = caller.get().follower.state.queues.saved
    for number, terms in enumerate(order.terms[:]):
        if terms.queue not in known:
            terms_index = unpack(order.terms_index, U4)
            field = spec_field(int(np.argmax(terms_index == number)), terms_index.size)
            raise NotFound(f"{field}{unknown_queue(terms.queue, known)}")


def _response(order: log.Submitted, admitted: commands.Admitted) -> api.SubmitResponse:
    count = unpack(order.count, U4).astype(np.int64)
    duplicate = np.zeros(count.size, bool)
    repeated = admitted.duplicate_entry[:]
    members = admitted.member_entry[:]
    duplicate[repeated], count[repeated], count[members] = True, 0, 0
    first = admitted.first_job + count.cumsum() - count
    first[repeated], count[repeated] = admitted.duplicate_first[:], admitted.duplicate_count[:]
    first[members], count[members] = admitted.member_job[:], 1
    return api.SubmitResponse(
        first_job=first.tolist(), job_count=count.tolist(), duplicate=duplicate.tolist()
    )
