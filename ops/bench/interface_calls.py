"""Every CLI command, SDK call and Armada method, in an order that leaves an installation as it was."""

import inspect
import shlex
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import click
from google.protobuf.message_factory import GetMessageClass

from moorage import Chunk, Client, JobSpec
from moorage_api.armada.service import SERVICES
from moorage_cli.main import moorage
from moorage_core.policy.shipped import shipped
from ops.bench.wide_cluster import JOB_SET
from ops.bench.wide_installation import Site
from tests.support.armada_jobs import a_job

# Its name, and the call. The generator that yields it goes on once it is made.
Calls = Iterator[tuple[str, Callable[[], object]]]

_STARTS = "it starts or stops processes; see the benchmarks up and cold_start"
_WHOLE = "it copies or rebuilds the whole installation"
_LOCAL = "it does not use the installation"
_GONE = "it needs an executor that is gone; the benchmark holds has its command"
LEFT_OUT = {
    **{f"moorage {name}": _STARTS for name in ("up", "down", "serve")},
    **{f"moorage executor {name}": _STARTS for name in ("host", "join", "kubernetes", "simulated")},
    **{f"moorage {name}": _WHOLE for name in ("backup", "restore", "rebuild")},
    **dict.fromkeys(("moorage simulate", "Client.close"), _LOCAL),
    **dict.fromkeys(("moorage executor forget", "Client.forget_executor", "Executor/DeleteExecutor"), _GONE),
    **dict.fromkeys(("moorage profile", "Client.profile"), "it lasts as long as it is told to"),
    "moorage executor invite": "it needs a port that is open to other hosts; its SDK call is timed",
    "moorage ui": "it opens a browser",
}

_CLI = """
status; doctor; whoami; completion bash; top --once; report; usage; nodes; node list; executor list
queue list; jobs; jobs --state running; jobs --queue team-0; job {queued}; why {queued}
events --job {ended}
run -d --hold --set {new} -- true; sweep -d --hold --set {new} --grid n=1..1000 -- true; submit job.yaml
hold --set {new}; reprioritize --set {new} --priority 3; cancel --set {new}; retry {failed}; wait {ended}
hold {queued}; release {queued}
logs {ended}; files list {ended}; files cat {ended} out; files get {ended} out --force
app save {new} --cpu 1; app show {new}; app list; app disable {new}; app enable {new}
data register {new} chunks.csv; data list; data show {new}; data inputs {reader}; data remove {new}
user create {new}; user update {new} --add-right watch; user disable {new}; user enable {new}; user list
group create {new}; group update {new} --add-right watch; group list; group delete {new}
token create {new}; token list; token revoke {token}
queue create {new}; queue update {new} --weight 2; queue show team-0; queue cordon {new}; queue uncordon {new}
queue drain {new}; queue open {new}; queue grant {new} watch --user {new}
queue withdraw {new} watch --user {new}; queue delete {new}; user delete {new}
node cordon node-1; node drain node-1; node uncordon node-1; node release node-1
executor cordon site-1; executor drain site-1; executor uncordon site-1
policy show; policy check policy.yaml; policy apply policy.yaml --dry-run; policy apply policy.yaml
pause; resume
"""


class Fixtures:
    """What the calls refer to. Each pass has a new name for what it makes."""

    def __init__(self, site: Site) -> None:
        self.site, client, folder = site, site.client, site.installation.folder
        self.queued = client.jobs(job_set=JOB_SET, states=["queued"], limit=1)[0].id
        self.ended = client.run(JobSpec(["sh", "-c", "echo done | tee out"])).id
        self.chunks = [Chunk(f"part-{number}", 1 << 20, f"node-{number}") for number in range(100)]
        client.register_data("input", self.chunks)
        self.reader = client.submit(JobSpec(["true"], data=["input"], local_wait=0)).id
        self.failed = client.submit(JobSpec(["false"])).id
        client.wait(self.reader, self.failed)
        (folder / "job.yaml").write_text("command: echo hello\n")
        (folder / "policy.yaml").write_text(shipped("default"))
        (folder / "chunks.csv").write_text("name,size,node\npart,1,node-0\n")

    def cli_calls(self) -> Calls:
        token = self.site.client.create_token().id
        known, names = (
            sorted(_cli_names(), key=len, reverse=True),
            {**vars(self), "new": _new(), "token": token},
        )
        for line in filter(None, map(str.strip, _CLI.replace("\n", ";").split(";"))):
            name = next(name for name in known if f"moorage {line} ".startswith(f"{name} "))
            is_variant = f"moorage {line}" != name and ("--dry-run" in line or name == "moorage jobs")
            words = shlex.split(line.format_map(names))
            yield f"moorage {line}" if is_variant else name, partial(self.site.installation.cli, *words)

    def sdk_calls(self) -> Calls:
        client, new, queued, ended = self.site.client, _new(), self.queued, self.ended
        held, source = JobSpec(["true"], job_set=new, hold=True), shipped("default")

        def each(names: str, *arguments: object, **keywords: object) -> Calls:
            for name in names.split():
                yield f"Client.{name}", partial(_drained, getattr(client, name), *arguments, **keywords)

        yield from each("status queues executors nodes report usage whoami policy applications data_sets")
        yield from each("users groups tokens history pause resume")
        yield from each("jobs", limit=100)
        yield from each("count_jobs", by="queue")
        yield from each("job_ranges", job_set=JOB_SET)
        yield from each("job_pages", job_set=JOB_SET, limit=10_000)
        yield from each("job why hold release", queued)
        yield from each("wait logs files events event_pages", ended)
        yield from each("read_file", ended, "out")
        yield from each("download", ended, "out", self.site.installation.folder / new)
        yield from each("inputs", self.reader)
        yield from each("retry", self.failed)
        yield from each("run", JobSpec(["true"]))
        yield from each("submit", held)
        yield from each("check submit_many", [held] * 1_000)
        yield from each("reprioritize", job_set=new, priority=3)
        yield from each("cancel", job_set=new)
        yield from each("save_application application disable_application enable_application", new)
        yield from each("register_data", new, self.chunks)
        yield from each("chunks remove_data create_user update_user create_token invite_executor", new)
        yield from each("revoke_token", client.create_token().id)
        yield from each("create_group update_group delete_group create_queue", new)
        yield from each("update_queue", new, weight=2)
        yield from each("grant withdraw", new, ["watch"], users=[new])
        yield from each("cordon_queue uncordon_queue drain_queue open_queue delete_queue delete_user", new)
        yield from each("cordon_nodes drain_nodes uncordon_nodes release_nodes", "node-1")
        yield from each("cordon_executor drain_executor uncordon_executor", "site-1")
        yield from each("apply_policy", f"{source}# {new}\n")

    def armada_calls(self) -> Calls:
        new, methods = _new(), _armada_methods()

        def call(name: str, /, **fields: Any) -> Any:
            method = methods[name]
            request, reply = GetMessageClass(method.input_type), GetMessageClass(method.output_type)
            kind = (
                self.site.channel.unary_stream if method.server_streaming else self.site.channel.unary_unary
            )
            path = f"/{method.containing_service.full_name}/{method.name}"
            answer = kind(path, request.SerializeToString, reply.FromString)(request(**fields))
            if method.server_streaming:
                _drained(islice, answer, 100 if name == "Event/Watch" else None)
                answer.cancel()
            return answer

        def each(service: str, names: str, **fields: Any) -> Calls:
            for name in names.split():
                yield f"{service}/{name}", partial(call, f"{service}/{name}", **fields)

        for service in ("Submit", "QueueService"):
            yield from each(service, "CreateQueue UpdateQueue", name=service + new, priority_factor=1)
            queues = [{"name": f"{service}{new}-{number}", "priority_factor": 1} for number in range(10)]
            yield from each(service, "CreateQueues UpdateQueues", queues=queues)
            yield from each(service, "GetQueues")
            yield from each(service, "GetQueue DeleteQueue", name=service + new)
        yield from each("Submit", "Health")
        yield from each("Event", "Health")
        yield from each(
            "RetryPolicyService", "CreateRetryPolicy UpdateRetryPolicy", name=new, default_action=1
        )
        yield from each("RetryPolicyService", "GetRetryPolicies")
        yield from each("RetryPolicyService", "GetRetryPolicy DeleteRetryPolicy", name=new)

        queue, where = f"Submit{new}-0", {"queue": f"Submit{new}-0", "job_set_id": new}
        [short] = call(
            "Submit/SubmitJobs", **where, job_request_items=[a_job("echo done")]
        ).job_response_items
        self.site.client.wait(short.job_id)
        yield from each("Binoculars", "Logs", job_id=short.job_id, pod_namespace="team")
        run = call("Jobs/GetJobDetails", job_ids=[short.job_id]).job_details[short.job_id].latest_run_id
        yield from each("Jobs", "GetJobRunDetails", run_ids=[run])
        yield from each("QueueService", "CordonQueue", name=queue)
        items = [a_job(external_job_uri=f"uri-{number}") for number in range(500)]
        ids = [
            one.job_id
            for one in call("Submit/SubmitJobs", **where, job_request_items=items).job_response_items
        ]
        yield from each("Submit", "SubmitJobs", **where, job_request_items=items)
        yield from each("Jobs", "GetJobStatus GetJobDetails GetJobErrors", job_ids=ids)
        yield from each(
            "Jobs", "GetJobStatusUsingExternalJobUri", queue=queue, jobset=new, external_job_uri="uri-7"
        )
        yield from each("Jobs", "GetActiveQueues")
        yield from each("Event", "GetJobSetEvents", queue=queue, id=new)
        yield from each("Event", "Watch", **where)
        yield from each("SchedulerReporting", "GetSchedulingReport")
        yield from each("SchedulerReporting", "GetQueueReport", name=queue)
        yield from each("SchedulerReporting", "GetJobReport", name=ids[0])
        yield from each("Submit", "ReprioritizeJobs", **where, new_priority=2)
        yield from each("Submit", "PreemptJobs CancelJobs", **where, job_ids=ids)
        yield from each("Submit", "CancelJobSet", **where)
        yield from each("QueueService", "PreemptOnQueue UncordonQueue", name=queue)
        yield from each("QueueService", "CancelOnQueue", name=queue, jobStates=[0])
        yield from each(
            "Executor", "UpsertExecutorSettings", executor="site-2", cordoned=True, reason="bench"
        )
        yield from each("Executor", "DeleteExecutorSettings", executor="site-2")
        yield from each(
            "Executor", "PreemptOnExecutor CancelOnExecutor", executor="site-2", queues=["team-1"]
        )
        yield from each(
            "Node", "PreemptOnNode CancelOnNode", executor="site-2", node="node-200", queues=["team-1"]
        )
        yield from each("Binoculars", "Cordon", node_name="node-1")
        self.site.client.uncordon_nodes("node-1")


def all_names() -> set[str]:
    sdk = (f"Client.{name}" for name, _ in inspect.getmembers(Client, callable) if not name.startswith("_"))
    return {*_cli_names(), *sdk, *_armada_methods()}


def _cli_names(group: click.Group = moorage, path: str = "moorage") -> Iterator[str]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield from (
            _cli_names(command, f"{path} {name}") if isinstance(command, click.Group) else [f"{path} {name}"]
        )


def _armada_methods() -> dict[str, Any]:
    services = (file.services_by_name[name] for file, name, _ in SERVICES)
    return {f"{service.name}/{method.name}": method for service in services for method in service.methods}


def _drained(call: Callable[..., object], *arguments: object, **keywords: object) -> None:
    if isinstance(result := call(*arguments, **keywords), Iterator):
        for _ in result:
            pass


def _new() -> str:
    return f"new-{uuid.uuid4().hex[:8]}"
