"""Distinct pods submitted, and their events watched, through armada-client."""

import time
from collections.abc import Iterator
from itertools import islice

from armada_client.armada import event_pb2
from armada_client.client import ArmadaClient

from moorage_platform.home import Home
from ops.bench.figures import Sample, Target, require
from ops.bench.installations import without_executor
from ops.bench.options import Options
from ops.bench.usage import metered
from tests.support.armada_jobs import a_job, channel_to

_JOBS_PER_REQUEST = 1_000
_EVENTS_PER_SECOND = 15_000


def measure(options: Options) -> Iterator[Sample]:
    count = options.size(50_000, quick=10_000)
    with without_executor() as (installation, _):
        home = Home(installation.home)
        channel = channel_to(home.endpoints()["grpc"], f"Bearer {home.token('api')}")
        client = ArmadaClient(channel)
        for repeat in range(options.repeats):
            name = f"repeat-{repeat}"
            items = [a_job(f"train --seed {n}", client_id=f"{name}-{n}") for n in range(count)]
            with metered(installation) as usage:
                for start in range(0, count, _JOBS_PER_REQUEST):
                    response = client.submit_jobs("default", name, items[start : start + _JOBS_PER_REQUEST])
                last = response.job_response_items[-1].job_id
                require(
                    client.get_job_details([last]).job_details, "The read model does not show the last job."
                )
            yield Sample(
                f"{count:,} jobs submitted and visible", count / usage.seconds, "/s", Target(">=", 10_000)
            )
            yield from usage.per_job(count)

            began, spent = time.perf_counter(), time.process_time()
            stream = client.get_job_events_stream("default", name)
            *_, final = map(client.unmarshal_event_response, islice(stream, 2 * count))
            seconds, spent = time.perf_counter() - began, time.process_time() - spent
            client.unwatch_events(stream)
            require(final.message.job_id == last, "The stream did not end with the last job.")
            yield Sample("events watched", 2 * count / seconds, "/s")
            yield Sample("the client's own limit: events per second of its CPU time", 2 * count / spent, "/s")
            needed = min(_EVENTS_PER_SECOND, 2 * count / spent)
            yield Sample(
                "watched, over the lesser of that and 15,000/s",
                2 * count / seconds / needed,
                "x",
                Target(">=", 1),
            )

            began = time.perf_counter()
            request = event_pb2.JobSetRequest(queue="default", id=name)
            read = len(list(client.event_stub.GetJobSetEvents(request)))
            yield Sample("events read by the bare stub", read / (time.perf_counter() - began), "/s")
