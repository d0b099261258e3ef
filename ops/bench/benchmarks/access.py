"""What the checks cost a user beside the admin, and how soon a revoked token's stream ends."""

import time
from collections.abc import Iterator
from contextlib import suppress

from moorage import Client, Unauthenticated
from moorage_platform.home import Home
from ops.bench.figures import Sample, Target, require
from ops.bench.installations import without_executor
from ops.bench.options import Options
from ops.bench.usage import metered
from ops.bench.workload import distinct_jobs, submit_new

_QUEUES = 200


def measure(options: Options) -> Iterator[Sample]:
    count = options.size(100_000, quick=20_000)
    with without_executor() as (installation, admin):
        address = Home(installation.home).endpoints()["grpc"]
        admin.create_group("team")
        for number in range(_QUEUES):
            admin.create_queue(f"queue-{number}")
            admin.grant(f"queue-{number}", "all", groups="team" if number % 20 == 0 else f"others-{number}")
        admin.create_user("ada", groups="team")
        for repeat in range(options.repeats):
            token = admin.create_token("ada")
            with Client(address, token.secret) as ada:
                for who, client in (("a user", ada), ("the admin", admin)):
                    with metered(installation) as usage:
                        last = submit_new(client, distinct_jobs(count, f"{who}-{repeat}"))[-1]
                        require(client.jobs(limit=1)[0].id == last.first, "The last job is not shown.")
                    yield Sample(
                        f"{who}: submitted and visible", count / usage.seconds, "/s", Target(">=", 20_000)
                    )
                    checking = usage.cpu_seconds["api"] + usage.cpu_seconds["scheduler"]
                    yield Sample(f"{who}: CPU per job in api and scheduler", 1e6 * checking / count, "µs")

                # The admin's jobs are the newest, and hidden from her.
                started = time.perf_counter()
                own = ada.jobs(limit=100)
                yield Sample(
                    "a user's newest 100 jobs", 1e3 * (time.perf_counter() - started), "ms", Target("<=", 300)
                )
                require({job.user for job in own} == {"ada"}, "She sees another's job.")

                events = ada.event_pages(own[0].id, follow=True)
                next(events)
                started = time.perf_counter()
                admin.revoke_token(token.id)
                with suppress(Unauthenticated):
                    list(events)
                yield Sample(
                    "revocation to a stream's end", time.perf_counter() - started, "s", Target("<=", 1)
                )
