"""Jobs for the pods that others create in an executor's cluster.

Such a job has no command and no pod spec, and only its executor's nodes can take it. It is submitted as by a
user, so its queue must let the executor in.
"""

from collections.abc import Sequence

import numpy as np

from moorage_core import limits
from moorage_core.admission import prepare
from moorage_core.columns import Column
from moorage_core.errors import LimitExceeded, MoorageError, Unavailable
from moorage_core.jobs import is_final
from moorage_executor_api.session import actor
from moorage_platform.bus import Bus
from moorage_platform.commands import CommandSender
from moorage_platform.replica import Replica
from moorage_platform.specs import SpecStore
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model
from moorage_wire.executor_pb2 import GuestsRequest, GuestsResponse, GuestUnit

# Every executor is in it.
EXECUTORS_GROUP = "executors"

_EXPLAINED = 100_000


class GuestDesk:
    """For one request, of an executor whose credential has been checked."""

    def __init__(
        self, bus: Bus, replica: Replica, sender: CommandSender, specs: SpecStore, executor: str
    ) -> None:
        self._bus, self._replica, self._sender, self._specs = bus, replica, sender, specs
        self._executor = executor

    async def answer(self, request: GuestsRequest) -> GuestsResponse:
        if request.incarnation != self._bus.incarnation:
            raise Unavailable("The executor's job numbers are those of another log. It must connect again.")
        if len(request.submit) > limits.GUEST_UNITS_PER_REQUEST:
            raise LimitExceeded(f"submit: send at most {limits.GUEST_UNITS_PER_REQUEST} at once.")
        response = GuestsResponse()
        if request.cancel:
            await self._cancel(np.intersect1d(await self._unfinished(), request.cancel[:]).tolist())
        if request.submit:
            await self._submit([self._specs_of(unit) for unit in request.submit], response)
        if request.survey:
            response.unfinished.extend((await self._unfinished()).tolist())
            asked = response.unfinished[:_EXPLAINED]
            explanation = commands.Explanation(reasons=[""])
            if asked:
                explanation = (
                    await self._send(commands.Command(explain=commands.Explain(jobs=asked)))
                ).explanation
            response.reasons.extend(explanation.reasons)
            response.reason.extend([*explanation.reason, *[0] * (len(response.unfinished) - len(asked))])
        return response

    def _specs_of(self, unit: GuestUnit) -> list[model.JobSpec]:
        """Built field by field, so that nothing else gets through."""
        specs: list[model.JobSpec] = []
        for given in unit.specs:
            asked = given.scheduling
            scheduling = model.Scheduling(
                **{name: getattr(asked, name) for name in ("queue", "job_set", "priority_class", "same")},
                **{
                    name: getattr(asked, name) for name in ("resources", "selectors", "any_of", "tolerations")
                },
                host_ports=asked.host_ports,
                gang_size=len(given.pod.guests),
                executor=self._executor,
                needs_pods=True,
                # A pod cannot be bound twice. Whoever made it makes another.
                never_requeued=True,
                retry=model.Retry(lost=0, own=True),
            )
            # Without a guest, the job would be taken for one that the executor has to make a pod for.
            pod = model.Pod(namespace=given.pod.namespace, guests=given.pod.guests or {0: ""})
            key = f"{actor(self._executor)}/{unit.key}"
            specs.append(
                model.JobSpec(
                    name=given.name, key=key, scheduling=scheduling, pod=pod, joins_gang=bool(specs)
                )
            )
        return specs

    async def _submit(self, units: Sequence[list[model.JobSpec]], response: GuestsResponse) -> None:
        """A refusal is that of a whole request, so halves are tried until it is known whose it is."""
        try:
            response.first_job.extend(await self._admit(units))
        except Unavailable:
            raise
        except MoorageError as error:
            if len(units) == 1:
                response.refusals[len(response.first_job)] = str(error)
                response.first_job.append(0)
            else:
                await self._submit(units[: len(units) // 2], response)
                await self._submit(units[len(units) // 2 :], response)

    async def _admit(self, units: Sequence[list[model.JobSpec]]) -> list[int]:
        order = prepare(specs := [spec for unit in units for spec in unit] if all(units) else [])
        order.spec_block = await self._specs.write(specs)
        try:
            admitted = (await self._send(commands.Command(submit=order))).admitted
        except MoorageError as error:
            if not isinstance(error, Unavailable):
                await self._specs.discard(order.spec_block)
            raise
        known = dict(zip(admitted.duplicate_entry, admitted.duplicate_first, strict=True))
        firsts, entry, number = [], 0, admitted.first_job
        for unit in units:
            firsts.append(known.get(entry, number))
            number += 0 if entry in known else sum(spec.scheduling.gang_size or 1 for spec in unit)
            entry += len(unit)
        return firsts

    async def _cancel(self, jobs: list[int]) -> None:
        command = commands.Command(cancel=model.Selection(jobs=map(str, jobs)))
        while jobs and (more_from := (await self._send(command)).cancel.more_from):
            command.resume_from = more_from

    async def _unfinished(self) -> Column:
        await self._replica.reach(await self._bus.log_end())
        state = self._replica.state
        own = state.lines.user == state.users.numbers.get(actor(self._executor), -1)
        numbers: Column = state.jobs.number[own[state.jobs.line] & ~is_final(state.jobs.state)]
        return numbers

    async def _send(self, command: commands.Command) -> commands.Reply:
        command.actor = actor(self._executor)
        command.standing.groups.append(EXECUTORS_GROUP)
        return await self._sender.send(command)
