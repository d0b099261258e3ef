"""Several users and executors at one real installation."""

import hashlib
import queue
from pathlib import Path
from types import SimpleNamespace

import grpc
import psutil
import pytest

from moorage import Client, JobSpec, NotFound, PermissionDenied, Unauthenticated
from moorage_armada.ids import Ids
from moorage_platform.home import Home
from moorage_platform.methods import ANYONE, HTTP, SERVICES
from moorage_wire import api_pb2 as api
from moorage_wire import executor_pb2 as protocol
from moorage_wire import model_pb2 as model
from moorage_wire.files_pb2 import UploadPart
from moorage_wire.load_pb2 import ReportLoadRequest
from tests.access.calls import channel_to, methods_of, open_call, outcome, path_of, request_for
from tests.access.issuer import AUDIENCE, MockIssuer
from tests.metrics.scraping import get
from tests.support.installation import Installation
from tests.support.waiting import wait_until

WATCH_EVENTS, CONNECT = "/moorage.v1.Moorage/WatchEvents", "/moorage.v1.Executors/Connect"


@pytest.fixture(scope="module")
def site():
    """The admin's job `canary` runs in `vault`, which `watcher` may watch and `outsider` may not."""
    with MockIssuer() as issuer, Installation() as installation:
        installation.up(
            "--cpu", "4", env={"MOORAGE_OIDC_ISSUER": issuer.url, "MOORAGE_OIDC_AUDIENCE": AUDIENCE}
        )
        home = Home(installation.home)
        endpoints = home.endpoints()
        with (
            Client(home=home.path) as admin,
            channel_to(endpoints["grpc"]) as users,
            channel_to(endpoints["executor_grpc"]) as executors,
        ):

            def new_user(name, **settings):
                admin.create_user(name, **settings)
                token = admin.create_token(name)
                return token, Client(endpoints["grpc"], token.secret)

            admin.create_queue("vault")
            admin.grant("vault", "watch", users="watcher")
            script = "echo $HIDDEN | tee note; exec sleep 600"
            spec = JobSpec(
                ["sh", "-c", script],
                name="canary",
                queue="vault",
                job_set="night",
                env={"HIDDEN": "hush"},
                working_directory="",
            )
            job = admin.submit(spec).first
            assert next(admin.logs(job, follow=True)) == b"hush\n"
            wait_until(lambda: admin.job(job).state == "running")
            outsider, watcher = new_user("outsider"), new_user("watcher")
            yield SimpleNamespace(**locals())


def test_the_table_has_exactly_the_methods_that_are_served_and_each_asks_what_it_says(site):
    served, executor_token = set(), site.admin.invite_executor("unused").secret
    for channel in (site.users, site.executors):
        for method in methods_of(channel):
            service, path, request = method.containing_service.full_name, path_of(method), request_for(method)
            rule = SERVICES.get(service, {}).get(method.name)
            if rule == ANYONE:
                served.add((service, method.name))
                continue
            status, words = outcome(channel, path, request, "")
            if status == "UNIMPLEMENTED":
                continue
            assert status == "UNAUTHENTICATED", words
            served.add((service, method.name))
            user_token = site.outsider[0].secret
            other_kind = user_token if rule.who == "executor" else executor_token
            assert outcome(channel, path, request, other_kind)[0] == "UNAUTHENTICATED", path
            if rule.rights:
                assert outcome(channel, path, request, user_token)[0] == "PERMISSION_DENIED", path
    # Reflection does not list itself, and no HTTP route is served without a rule.
    services = [service for service in SERVICES if service != HTTP and "reflection" not in service]
    listed = {(service, name) for service in services for name in SERVICES[service]}
    assert served == listed


def test_no_method_shows_or_touches_a_job_beyond_the_callers_verbs(site):
    ids, job = Ids(site.admin.status().incarnation), site.job
    armada = {
        **dict.fromkeys(("job_id", "job_ids"), ids.job(job)),
        **dict.fromkeys(("job_set_id", "jobset", "id"), "night"),
        "run_ids": ids.run(job, 1),
        "queue": "vault",
        "name": "vault",
        **dict.fromkeys(("expand_job_spec", "expand_job_run"), True),
    }
    native = {"details": True, "path": b"note", "by": "name", "hold": True, "name": str(job)}
    by_number = {"job": str(job), "jobs": str(job)}
    by_set = {"job_set": "night", "queue": "vault"}
    unknown = {ids.job(job): ids.job(999), ids.run(job, 1): ids.run(999, 1), "vault": "ghost"}
    shown_to_admin = set()
    for method in methods_of(site.users):
        service, path = method.containing_service.full_name, path_of(method)
        rule = SERVICES[service][method.name]
        if rule == ANYONE or rule.rights or path == "/api.Event/Watch":  # That one never ends.
            continue
        is_native = service == "moorage.v1.Moorage"
        for values in [native, native | by_number, native | by_set] if is_native else [armada]:
            request = request_for(method, values)
            status, said = outcome(site.users, path, request, site.outsider[0].secret)
            asked = request.SerializeToString()
            secrets = [b"canary", b"hush", b"sleep", b"vault", b"night"]
            assert not [secret for secret in secrets if secret in said and secret not in asked], (path, said)
            if rule.verb and not is_native:
                other = request_for(method, {field: unknown.get(one, one) for field, one in values.items()})
                other_status, echo = outcome(site.users, path, other, site.outsider[0].secret)
                for own, ghost in unknown.items():
                    echo = echo.replace(ghost.encode(), own.encode())
                assert status == other_status and (status != "OK" or said == echo), path
            if method.name != "Wait":
                assert b"hush" not in outcome(site.users, path, request, site.watcher[0].secret)[1], path
                is_query = rule.verb in (model.VERB_WATCH, model.VERB_READ)
                if is_query and b"hush" in outcome(site.users, path, request, site.home.token("api"))[1]:
                    shown_to_admin.add(method.name)
    assert shown_to_admin >= {"ListJobs", "ReadOutput", "ReadFile", "Logs"}
    assert [event.type for event in site.admin.events(job)] == ["submitted", "leased", "running"]


def test_a_watcher_sees_the_job_but_not_its_environment(site):
    watcher = site.watcher[1]
    seen = watcher.job("canary")
    assert (seen.spec_withheld, seen.spec.env, seen.spec.command[0]) == (True, {}, "sh")
    assert [one.queue for one in watcher.usage()] == ["vault"]
    assert {event.job for event in watcher.events()} == {site.job, None}
    assert not [event for event in watcher.events() if "outsider" in event.reason]
    with pytest.raises(PermissionDenied, match="lacks the verb 'read' in queue 'vault'"):
        list(watcher.logs(site.job))


def test_lists_and_streams_hold_ones_own_jobs_and_those_of_watched_queues(site):
    admin, (_, ada) = site.admin, site.new_user("ada")
    admin.create_queue("shared")
    admin.grant("shared", ["submit", "watch"], users="ada")
    following = ada.event_pages(follow=True)
    next(following)
    turns = [(ada, "default"), (admin, "default"), (ada, "shared"), (admin, "shared")] * 2
    jobs = [
        client.submit(JobSpec(["true"], queue=name, job_set="mixed", hold=True)).first
        for client, name in turns
    ]
    visible = [job for job, turn in zip(jobs, turns, strict=True) if turn != (admin, "default")][::-1]
    assert [job.id for job in ada.jobs()] == visible == [job.id for job in ada.jobs(job_set="mixed")]
    assert [job.id for job in ada.jobs(limit=2)] == visible[:2]
    assert [job.id for job in ada.jobs(queue="default", states="queued")] == [jobs[4], jobs[0]]
    heard = []
    while visible[0] not in heard:
        heard += [event.job for event in next(following) if event.job]
    assert heard[::-1] == visible
    with pytest.raises(NotFound):
        ada.job(jobs[1])


def test_from_the_command_line(site):
    cli = site.installation.cli
    cli("group", "create", "ops", "--right", "nodes,watch")
    cli("user", "create", "olga", "--group", "ops")
    secret = cli("token", "create", "olga", "--expires", "1h").stdout.strip()
    (file := site.installation.folder / "token").write_text(f"\ufeff{secret}\r\n")
    as_olga = {"MOORAGE_TOKEN_FILE": str(file)}
    assert cli("whoami", env=as_olga).stdout.split() == [
        "User",
        "olga",
        "Groups",
        "ops",
        "Rights",
        "nodes,",
        "watch",
    ]
    refused = cli("queue", "grant", "vault", "all", "--group", "ops", env=as_olga, check=False)
    assert (refused.returncode, "needs the right 'queues'" in refused.stderr) == (1, True)
    audit = [(one.actor, one.type) for one in site.admin.events() if "olga" in one.reason]
    assert audit == [(site.admin.whoami().name, kind) for kind in ("user-saved", "token-saved")]
    log = b"".join(path.read_bytes() for path in site.home.path.glob("nats/*/*/streams/*EVENTS/msgs/*.blk"))
    assert hashlib.sha256(secret.encode()).digest() in log and secret.encode() not in log


def test_an_oidc_group_gets_what_a_queue_grants_it(site):
    site.admin.grant("vault", "read", groups="auditors")
    with Client(site.endpoints["grpc"], site.issuer.token("ivy", groups=["auditors"])) as ivy:
        assert b"".join(ivy.logs(site.job)) == b"hush\n"


def test_metrics_are_for_those_who_watch_every_queue(site):
    address = site.endpoints["metrics"].split("/")[2]
    token, _ = site.new_user("dashboard", rights="watch")
    wait_until(lambda: get(address, "/metrics", token.secret)[0] == 200)
    assert get(address, "/metrics", site.watcher[0].secret)[0] == 403


@pytest.mark.parametrize(
    ("loss", "status"),
    [
        ("token", "UNAUTHENTICATED"),
        ("user", "UNAUTHENTICATED"),
        ("verb", "UNAVAILABLE"),
        ("group", "UNAVAILABLE"),
    ],
)
def test_an_open_stream_ends_with_what_allowed_it(site, loss, status):
    admin, name = site.admin, f"loses-{loss}"
    admin.create_group(name)
    token, client = site.new_user(name, groups=name)
    admin.grant("vault", "watch", groups=name)
    request = api.WatchEventsRequest(selection=model.Selection(jobs=[str(site.job)]), follow=True)
    stream = open_call(site.users, WATCH_EVENTS, request, token.secret)
    next(stream)
    {
        "token": lambda: admin.revoke_token(token.id),
        "user": lambda: admin.update_user(name, disabled=True),
        "verb": lambda: admin.withdraw("vault", "watch", groups=name),
        "group": lambda: admin.update_user(name, remove_groups=name),
    }[loss]()
    with pytest.raises(Unauthenticated if status == "UNAUTHENTICATED" else NotFound):
        client.job(site.job)
    with pytest.raises(grpc.RpcError) as ended:
        list(stream)
    assert ended.value.code().name == status


def test_an_executors_token_speaks_for_it_alone_until_it_is_revoked(site, tmp_path):
    admin, sent = site.admin, queue.Queue()
    token = admin.invite_executor()

    def status(method, request):
        return outcome(site.executors, f"/moorage.v1.Executors/{method}", request, token.secret)[0]

    def hello(name):
        node = model.Node(name=name, capacity={"cpu": 1000}, labels={"place": name}, taints={"fake": ""})
        return protocol.FromExecutor(hello=protocol.Hello(executor=name, instance="one", nodes=[node]))

    local = admin.executors()[0].name
    assert status("Connect", hello(local)) == "PERMISSION_DENIED"
    sent.put(hello("new"))
    stream = open_call(site.executors, CONNECT, iter(sent.get, None), token.secret)
    next(stream)
    assert status("Connect", hello("another")) == "PERMISSION_DENIED"
    assert status("ReportLoad", ReportLoadRequest(executor=local)) == "PERMISSION_DENIED"

    uploads = []
    for name, where in (
        ("own", {"selectors": ["place=new"], "tolerations": ["fake"]}),
        ("other", {"hold": True}),
    ):
        Path(tmp_path, name).write_text(name)
        job = admin.submit(JobSpec(["true"], files=[tmp_path / name], **where))
        uploads.append(UploadPart(sha256=admin.job(job).spec.files[0].source.removeprefix("upload:")))
    assert [status("ReadUpload", upload) for upload in uploads] == ["OK", "PERMISSION_DENIED"]

    admin.revoke_token(token.id)
    with pytest.raises(grpc.RpcError) as ended:
        list(stream)
    sent.put(None)
    assert ended.value.code().name == "UNAUTHENTICATED"


def test_a_new_api_knows_the_tokens_and_needs_no_postgres_for_them(site):
    site.watcher[1].whoami()  # A client is patient only with an address that has answered.
    postmaster = psutil.Process(site.installation.pid("postgres"))
    postmaster.suspend()
    try:
        psutil.Process(site.installation.pid("api")).kill()
        assert site.watcher[1].whoami().name == "watcher"
        assert next(site.watcher[1].events(site.job)).type == "submitted"
        assert site.new_user("late")[1].submit(JobSpec(["true"], hold=True))
    finally:
        postmaster.resume()
