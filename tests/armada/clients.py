"""The real armada-client, sync and async, behind one face, and what a watcher has seen through it."""

import asyncio
import inspect
import itertools
import threading
from collections import defaultdict

import grpc
from armada_client.armada import submit_pb2
from armada_client.asyncio_client import ArmadaAsyncIOClient
from armada_client.client import ArmadaClient

LAST_EVENTS = ("succeeded", "cancelled", "failed")
_numbers = itertools.count(1)


def _async_channel_to(address, authorization):
    async def intercept(_, proceed, details, request):
        return await proceed(details._replace(metadata=[("authorization", authorization)]), request)

    kinds = {
        "intercept_unary_unary": grpc.aio.UnaryUnaryClientInterceptor,
        "intercept_unary_stream": grpc.aio.UnaryStreamClientInterceptor,
    }
    interceptors = [type("Credentials", (kind,), {name: intercept})() for name, kind in kinds.items()]
    return grpc.aio.insecure_channel(address, interceptors=interceptors, compression=grpc.Compression.Gzip)


class Blocking:
    """The asyncio client, on a loop in another thread."""

    def __init__(self, address, authorization):
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._channel = self._run(_async_channel_to, address, authorization)
        self._client = self._run(ArmadaAsyncIOClient, self._channel)

    def __getattr__(self, name):
        return lambda *args, **options: self._run(getattr(self._client, name), *args, **options)

    def get_job_events_stream(self, *args):
        stream = self._run(self._client.get_job_events_stream, *args)
        try:
            while True:
                yield self._run(stream.__anext__)
        finally:
            self._run(self._client.unwatch_events, stream)

    def close(self):
        self._run(self._channel.close)
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _run(self, function, *args, **options):
        async def call():
            result = function(*args, **options)
            return await result if inspect.iscoroutine(result) else result

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result()


def in_gang(gang_id, size):
    return {"armadaproject.io/gangId": gang_id, "armadaproject.io/gangCardinality": str(size)}


class JobSet:
    """A fresh job set, and what a watcher has seen of it."""

    def __init__(self, client, queue):
        self.client, self.queue, self.name = client, queue, f"set-{next(_numbers)}"
        self.events = defaultdict(list)
        self._stream = None

    def submit(self, *items):
        response = self.client.submit_jobs(self.queue, self.name, list(items))
        return [item.job_id for item in response.job_response_items]

    def until(self, job_id, *kinds, count=1):
        """Watches until the job has had so many of these events, by default its last. Returns the latest."""
        self._stream = self._stream or self.client.get_job_events_stream(self.queue, self.name)
        while len(found := [one for one in self.events[job_id] if _is_one_of(one, kinds)]) < count:
            event = ArmadaClient.unmarshal_event_response(next(self._stream))
            self.events[event.message.job_id].append(event)
        return found[-1].message

    def story(self, job_id):
        self.until(job_id)
        return " ".join(event.type.value for event in self.events[job_id])

    def state(self, job_id):
        return submit_pb2.JobState.Name(self.client.get_job_status([job_id]).job_states[job_id])

    def close(self):
        if self._stream is not None:
            (self._stream.close if inspect.isgenerator(self._stream) else self._stream.cancel)()


def _is_one_of(event, kinds):
    if kinds:
        return event.type.value in kinds
    return event.type.value in LAST_EVENTS and not getattr(event.message, "retryable", False)
