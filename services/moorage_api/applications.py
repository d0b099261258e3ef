"""Saves and lists applications, and adds their settings to the specs that name them."""

import re

from moorage_api.scheduler import Scheduler
from moorage_api.uploads import Uploads
from moorage_core import limits
from moorage_core.admission import spec_field
from moorage_core.errors import InvalidInput, LimitExceeded, NotFound, quoted
from moorage_platform.uploads import uploads_among
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from moorage_wire.commands_pb2 import Command

_REFERENCE = re.compile(r"([^@]+)(?:@([1-9]\d{0,8}))?", re.ASCII)


class Applications:
    def __init__(self, scheduler: Scheduler, uploads: Uploads) -> None:
        self._scheduler, self._uploads = scheduler, uploads

    async def save(self, request: api.ApplicationRequest) -> model.Application:
        await self._uploads.hold("files", uploads_among(request.application.files))
        reply = await self._scheduler.order(Command(save_application=request.application), request.request_id)
        return reply.applications.applications[-1]

    async def switch(self, request: api.ApplicationRequest) -> model.Application:
        command = Command(switch_application=request.application)
        return (await self._scheduler.order(command, request.request_id)).applications.applications[-1]

    async def find(self, reference: str) -> list[model.Application]:
        """Oldest version first. With no reference, the latest version of each."""
        wanted = model.Application()
        if reference:
            if not (match := _REFERENCE.fullmatch(reference)):
                raise InvalidInput(
                    f"application: {quoted(reference)} is malformed. Write NAME or NAME@VERSION."
                )
            wanted.name, wanted.version = match[1], int(match[2] or 0)
        return (await self._scheduler.ask(Command(get_applications=wanted))).applications.applications[:]

    async def added_to(self, request: api.SubmitRequest) -> api.SubmitRequest:
        """A completed copy, or the request itself if it names no application."""
        if not any(spec.application for spec in request.specs):
            return request
        completed = api.SubmitRequest()
        completed.CopyFrom(request)
        found: dict[str, model.Application] = {}
        size = request.ByteSize()
        for index, spec in enumerate(completed.specs):
            if reference := spec.application:
                if reference not in found:
                    found[reference] = await self._usable(reference, spec_field(index, len(request.specs)))
                size += _add(found[reference], spec)
                if size > limits.SPEC_BLOCK_BYTES:
                    raise LimitExceeded(
                        f"specs: with their applications' settings they pass "
                        f"{limits.SPEC_BLOCK_BYTES // limits.MIB} MiB. Submit at most {index:,} at once."
                    )
        return completed

    async def _usable(self, reference: str, field: str) -> model.Application:
        try:
            application = (await self.find(reference))[-1]
        except (InvalidInput, NotFound) as error:
            words = str(error).removeprefix("application: ").removeprefix("name: ")
            raise type(error)(f"{field}application: {words}") from None
        if application.disabled:
            raise InvalidInput(
                f"{field}application: {quoted(application.name)} is disabled. Use another, or ask "
                f"{application.owner} to run: moorage app enable {application.name}"
            )
        return application


def _add(application: model.Application, spec: model.JobSpec) -> int:
    """The spec's own settings win. Returns by how many bytes it has grown."""
    before = spec.ByteSize()
    spec.application = f"{application.name}@{application.version}"
    spec.image, spec.setup = spec.image or application.image, spec.setup or application.setup
    if application.HasField("grace_seconds") and not spec.HasField("grace_seconds"):
        spec.grace_seconds = application.grace_seconds
    for own, defaults in ((spec.env, application.env), (spec.scheduling.resources, application.resources)):
        own.update({name: value for name, value in defaults.items() if name not in own})
    # Later files replace earlier ones. Archives add to their folder, so both are kept.
    replaced = {file.path for file in spec.files if not file.unpack}
    for file in reversed(application.files):
        if file.path not in replaced:
            spec.files.insert(0, file)
    return spec.ByteSize() - before
