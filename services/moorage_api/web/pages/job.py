"""One job: why it stands as it does, its attempts, what it used, its pipeline and its spec."""

from typing import NamedTuple

import anyio
import yaml
from armada_client.k8s.io.api.core.v1.generated_pb2 import PodSpec
from google.protobuf.json_format import MessageToDict
from starlette.responses import RedirectResponse, Response

from moorage_api.web import graph, words
from moorage_api.web.charts import outcome_of, timeline
from moorage_api.web.live import Interest
from moorage_api.web.visit import Page, Visit, or_trouble, url
from moorage_core.decide.job_names import unknown_job
from moorage_core.lifecycle import FINAL_STATES
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI
from moorage_core.references import format_range
from moorage_platform.auth import caller
from moorage_platform.clock import now_us
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from moorage_wire.api_grpc import MoorageBase

_ATTEMPTS_SHOWN = 20
_STEPS_SHOWN = 40
# The rest of the page is still useful while no scheduler leads.
_PIPELINE_SECONDS = 5.0
# Why a job waits, and what it uses, change without an event of its own.
_REFRESH_SECONDS = {model.QUEUED: 3, model.LEASED: 5, model.RUNNING: 5}


class Use(NamedTuple):
    resource: str
    requested: int
    # None if it was not measured.
    used: float | None
    measure: str


async def find(visit: Visit) -> api.Job:
    """The first, if the path names several."""
    query = api.JobQuery(jobs=[visit.named["job"]])
    request = api.ListJobsRequest(query=query, ascending=True, limit=1, details=True, without_reasons=True)
    if not (jobs := (await visit.calls.ask(MoorageBase.ListJobs, request)).jobs):
        raise unknown_job(visit.named["job"])
    return jobs[0]


def heading_of(job: api.Job) -> dict[str, object]:
    """What all of a job's tabs show."""
    verbs = {"read": model.VERB_READ, "cancel": model.VERB_CANCEL, "change": model.VERB_REPRIORITIZE}
    return {
        "job": job,
        "has_ended": job.state in FINAL_STATES,
        "may": {name: caller.get().may(verb, job.queue, job.user) for name, verb in verbs.items()},
    }


def title_of(job: api.Job) -> str:
    return f"Job {job.id} {job.name}".strip()


def own_changes(job: api.Job, seconds: float = 60) -> Interest:
    return Interest(jobs=range(job.id, job.id + 1), seconds=seconds)


async def show(visit: Visit) -> Page | Response:
    job = await find(visit)
    if visit.named["job"] != str(job.id):
        whole = url("/jobs", within=format_range(job.group_first, job.group_size))
        return RedirectResponse(whole if job.group_size > 1 else f"/jobs/{job.id}", 303)
    request = api.GetPipelineRequest(job=str(job.id), limit=_STEPS_SHOWN)
    pipeline = api.Pipeline()
    with anyio.move_on_after(_PIPELINE_SECONDS) as timer:
        pipeline = await visit.calls.ask(MoorageBase.GetPipeline, request)
    earlier, attempts = job.attempts[:-_ATTEMPTS_SHOWN], job.attempts[-_ATTEMPTS_SHOWN:]
    spans = timeline(job, attempts, earlier[-1].ended_us if earlier else job.submitted_us, now_us())
    shown = {
        **heading_of(job),
        "why": await or_trouble(visit.reasons.why(job, visit.is_live)) if job.state == model.QUEUED else None,
        "attempts": attempts,
        "outcomes": [outcome_of(attempt) for attempt in attempts],
        "spans": spans,
        "uses": _uses(job),
        "graph": graph.lay_out(pipeline) if pipeline.edges else None,
        "box_size": (graph.BOX_WIDTH, graph.BOX_HEIGHT),
        "has_more_steps": pipeline.more,
        "trace_link": job.trace_id and visit.address.trace_link(job.trace_id),
        "stream": visit.fields.choice("stream", ("stdout", "stderr"), "stdout"),
        "attempt": visit.fields.number("attempt", job.attempt, most=job.attempt),
    }
    interest = own_changes(job, 1 if timer.cancelled_caught else _REFRESH_SECONDS.get(job.state, 60))
    if pipeline.edges:
        end = max(step.group_first + step.group_size for step in pipeline.steps)
        interest = interest._replace(jobs=range(min(step.group_first for step in pipeline.steps), end))
    return Page("job.html", title_of(job), shown, interest)


async def show_spec(visit: Visit) -> Page:
    job = await find(visit)
    spec = MessageToDict(job.spec, preserving_proto_field_name=True)
    for unreadable in ("origin", "services", "ingresses"):
        spec.get("pod", {}).pop(unreadable, None)
    if job.spec.pod.spec:
        spec["pod"]["spec"] = MessageToDict(PodSpec.FromString(job.spec.pod.spec))
    text = yaml.dump(spec, Dumper=yaml.CSafeDumper, allow_unicode=True, sort_keys=False, width=1 << 20)
    return Page("job_spec.html", title_of(job), {**heading_of(job), "spec": text}, own_changes(job))


def _uses(job: api.Job) -> list[Use]:
    """Now while it runs, and otherwise over its latest attempt."""
    used = {name: (amount, "now") for name, amount in job.load.amounts.items()}
    if job.state != model.RUNNING and job.attempts:
        last = job.attempts[-1]
        ran_us = last.ended_us - last.started_us
        for name, field in ((CPU, "cpu_us"), (GPU, "gpu_us")):
            if last.used.HasField(field) and last.started_us and ran_us > 0:
                used[name] = MILLI * getattr(last.used, field) / ran_us, "on average"
        if last.used.HasField("peak_memory"):
            used[MEMORY] = last.used.peak_memory, "at its peak"
    names = words.in_order(
        {name: 0 for name in (*job.requests, *used) if job.requests.get(name) or name != GPU}
    )
    return [Use(name, job.requests.get(name, 0), *used.get(name, (None, ""))) for name in names]
