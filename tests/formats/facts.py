"""What a stored fixture means, in terms that no later build has a reason to change."""

import hashlib
from collections import Counter

from moorage_core.lifecycle import STATE_NAMES

UPLOAD = b"an input file"
UPLOAD_SHA256 = hashlib.sha256(UPLOAD).hexdigest()


def facts_of(state, listed):
    jobs = Counter(
        f"{job.name or '-'} of {job.user} in {job.queue}: {STATE_NAMES[job.state]}, attempt {job.attempt}"
        for job in listed
    )
    return {
        "next job": state.next_job,
        "remembered jobs": dict(Counter(STATE_NAMES[one] for one in state.jobs.state.tolist())),
        "booked": {
            name: int(state.nodes.used[:, state.resources.numbers[name]].sum()) for name in ("cpu", "gpu")
        },
        "queues": sorted(state.queues.saved),
        "applications": sorted(state.applications),
        "users": sorted(state.directory.users),
        "tokens": sorted(state.directory.tokens),
        "policy revision": state.policy.revision,
        "listed jobs": dict(sorted(jobs.items())),
    }
