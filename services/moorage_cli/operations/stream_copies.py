"""Whole streams out of NATS and back, by its own API, which keeps their sequence numbers and holes."""

import json
from typing import IO, Any

import nats.errors
from nats.aio.client import Client

from moorage_core import limits
from moorage_core.errors import Conflict, Unavailable

_CHUNK_BYTES = 256 * limits.KIB
_ANSWER_SECONDS = 60
# The server unpacks and checks all of it before it answers.
_RESTORE_SECONDS = 3600


async def copy_out(client: Client, stream: str, target: IO[bytes]) -> dict[str, Any]:
    """Returns what `copy_in` must be given: the stream's "config" and "state"."""
    chunks = await client.subscribe(inbox := client.new_inbox())
    order = {"deliver_subject": inbox, "no_consumers": True, "chunk_size": _CHUNK_BYTES}
    answer = await _ask(client, f"$JS.API.STREAM.SNAPSHOT.{stream}", json.dumps(order).encode())
    try:
        while (chunk := await chunks.next_msg(_ANSWER_SECONDS)).data:
            target.write(chunk.data)
            if chunk.reply:
                await client.publish(chunk.reply)
    except nats.errors.Error as error:
        raise Unavailable(f"NATS stopped sending {stream} ({error}). Try again.") from None
    await chunks.unsubscribe()
    if (status := (chunk.headers or {}).get("Status", "204")) != "204":
        raise Unavailable(f"NATS gave up sending {stream}, with status {status}. Try again.")
    return {"config": answer["config"], "state": answer["state"]}


async def copy_in(client: Client, described: dict[str, Any], source: IO[bytes]) -> None:
    stream = described["config"]["name"]
    answer = await _ask(client, f"$JS.API.STREAM.RESTORE.{stream}", json.dumps(described).encode())
    while chunk := source.read(_CHUNK_BYTES):
        await _ask(client, answer["deliver_subject"], chunk)
    await _ask(client, answer["deliver_subject"], b"", _RESTORE_SECONDS)


async def _ask(client: Client, subject: str, data: bytes, seconds: float = _ANSWER_SECONDS) -> dict[str, Any]:
    try:
        reply = (await client.request(subject, data, seconds)).data
    except nats.errors.Error as error:
        raise Unavailable(f"NATS does not answer ({error}). Check its log and disk.") from None
    if reply.startswith(b"-ERR"):
        raise Conflict(f"NATS refuses: {reply.decode(errors='replace')}. Check its log and disk.")
    answer: dict[str, Any] = json.loads(reply or "{}")
    if "error" in answer:
        raise Conflict(f"NATS refuses: {answer['error'].get('description')}. Check its log and disk.")
    return answer
