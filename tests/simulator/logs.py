"""Small SWF logs, and EASY and first come, first served in plain Python to judge them by."""

import random
from pathlib import Path
from typing import NamedTuple


class Job(NamedTuple):
    submit: int
    run: int
    size: int
    limit: int
    user: int = 1


def write_swf(jobs, processors, name="log.swf"):
    lines = [
        f"{number} {submit} -1 {run} {size} -1 -1 {size} {limit} -1 1 {user} 1 -1 -1 -1 -1 -1"
        for number, (submit, run, size, limit, user) in enumerate(jobs, 1)
    ]
    Path(name).write_text("\n".join([f"; MaxProcs: {processors}", *lines, ""]))
    return Path(name)


def random_jobs(seed, count, processors):
    """Busy, and in round numbers, so that ends and arrivals often coincide."""
    draw, jobs, now = random.Random(seed), [], 0
    for _ in range(count):
        now += draw.choice([0, 0, 10, 20, 100])
        limit = draw.choice([10, 30, 100, 300, 600])
        size = draw.choice([1, 1, 2, 3, 4, processors // 2, processors])
        run = draw.choice([limit, 10, draw.randint(1, limit)])
        jobs.append(Job(now, run, size, limit, draw.randint(1, 3)))
    return jobs


def plain_starts(jobs, processors, backfill):
    starts, waiting, running = {}, [], []
    coming = list(range(len(jobs)))
    while coming or waiting:
        now = min([jobs[n].submit for n in coming[:1]] + [starts[n] + jobs[n].run for n in running])
        running = [n for n in running if starts[n] + jobs[n].run > now]
        while coming and jobs[coming[0]].submit <= now:
            waiting.append(coming.pop(0))
        free, reserved_at, spare = processors - sum(jobs[n].size for n in running), None, 0
        for number in waiting[:]:
            job = jobs[number]
            if reserved_at is None and job.size > free:
                if not backfill:
                    break
                ends = [(starts[n] + jobs[n].limit, jobs[n].size) for n in running]
                room = {at: free + sum(size for end, size in ends if end <= at) for at, _ in ends}
                reserved_at = min(at for at in room if room[at] >= job.size)
                spare = room[reserved_at] - job.size
            in_time = reserved_at is None or now + job.limit <= reserved_at
            if job.size <= free and (in_time or job.size <= spare):
                spare -= 0 if in_time else job.size
                free -= job.size
                starts[number] = now
                waiting.remove(number)
                running.append(number)
    return [starts[number] for number in range(len(jobs))]
