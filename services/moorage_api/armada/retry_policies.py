"""Saves, deletes and reads retry policies."""

from armada_client.armada import submit_pb2 as armada

from moorage_api.armada.parts import Parts
from moorage_armada.failures import retry_policy_of
from moorage_core.errors import InvalidInput
from moorage_wire.commands_pb2 import Command


async def create(parts: Parts, policy: armada.RetryPolicy) -> None:
    await parts.scheduler.order(Command(create_retry_policy=retry_policy_of(policy)), "")


async def update(parts: Parts, policy: armada.RetryPolicy) -> None:
    await parts.scheduler.order(Command(update_retry_policy=retry_policy_of(policy)), "")


async def delete(parts: Parts, request: armada.RetryPolicyDeleteRequest) -> None:
    await parts.scheduler.order(Command(delete_retry_policy=request.name), "")


async def get(parts: Parts, request: armada.RetryPolicyGetRequest) -> armada.RetryPolicy:
    if not request.name:
        raise InvalidInput("name: it is empty. Name a retry policy.")
    return (await _stored(parts, request.name))[0]


async def get_all(parts: Parts, _: armada.RetryPolicyListRequest) -> armada.RetryPolicyList:
    return armada.RetryPolicyList(retry_policies=await _stored(parts, ""))


async def _stored(parts: Parts, name: str) -> list[armada.RetryPolicy]:
    reply = await parts.scheduler.ask(Command(get_retry_policies=name))
    return [armada.RetryPolicy.FromString(policy.origin) for policy in reply.retry_policies.policies]
