"""What needs no cluster: the guard, the settings, pods' status, and a server that misbehaves."""

import asyncio
import json
import random
import ssl
import sys
from contextlib import asynccontextmanager

import anyio
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core
from armada_client.k8s.io.api.networking.v1 import generated_pb2 as networking
from armada_client.k8s.io.apimachinery.pkg.apis.meta.v1 import generated_pb2 as meta
from armada_client.k8s.io.apimachinery.pkg.runtime.generated_pb2 import Unknown

from moorage_core.errors import InvalidInput
from moorage_executor.kubernetes.access import Access, find_access
from moorage_executor.kubernetes.api import open_api, patiently
from moorage_executor.kubernetes.attempts import Attempt
from moorage_executor.kubernetes.endings import obstacle_of
from moorage_executor.kubernetes.exposure import Exposure
from moorage_executor.kubernetes.guard import Guard
from moorage_executor.kubernetes.logs import LogCopy
from moorage_executor.kubernetes.marks import Mark
from moorage_executor.kubernetes.settings import Allowance, Settings, read_settings
from moorage_executor.kubernetes.watching import Watch
from moorage_wire import model_pb2 as model

NAMED = {"localObjectReference": {"name": "x"}}
PRIVILEGED, HOST = {"allow": ("privileged",)}, {"allow": ("host-namespaces",)}


def in_container(**fields):
    return {"spec": {"containers": [{"name": "main", **fields}]}}


def as_volume(**source):
    return {"spec": {"volumes": [{"name": "v", "volumeSource": source}]}}


@pytest.mark.parametrize(
    ("pod", "allowance"),
    [
        *(({"spec": {field: True}}, HOST) for field in ("hostNetwork", "hostPID", "hostIPC")),
        (in_container(livenessProbe={"handler": {"httpGet": {"host": "example.org"}}}), HOST),
        (in_container(securityContext={"privileged": True}), PRIVILEGED),
        (
            {"spec": {"initContainers": [{"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}]}},
            PRIVILEGED,
        ),
        (in_container(securityContext={"procMount": "Unmasked"}), PRIVILEGED),
        (in_container(env=[{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]), PRIVILEGED),
        ({"spec": {"securityContext": {"seccompProfile": {"type": "Unconfined"}}}}, PRIVILEGED),
        ({"spec": {"securityContext": {"seLinuxOptions": {"type": "spc_t"}}}}, PRIVILEGED),
        ({"spec": {"securityContext": {"sysctls": [{"name": "kernel.msgmax"}]}}}, PRIVILEGED),
        (in_container(ports=[{"hostPort": 80}]), {"allow": ("host-ports",)}),
        (as_volume(hostPath={"path": "/data/sets"}), {"host_paths": ("/data/*",)}),
        (as_volume(nfs={"server": "example.org"}), {"volumes": ("nfs",)}),
        (as_volume(persistentVolumeClaim={"claimName": "x"}), {"volume_claims": ("x",)}),
        (as_volume(secret={"secretName": "x"}), {"secrets": ("x",)}),
        (as_volume(projected={"sources": [{"secret": NAMED}]}), {"secrets": ("x",)}),
        (as_volume(projected={"sources": [{"serviceAccountToken": {}}]}), {"service_accounts": ("default",)}),
        (in_container(env=[{"name": "A", "valueFrom": {"secretKeyRef": NAMED}}]), {"secrets": ("x",)}),
        (in_container(envFrom=[{"configMapRef": NAMED}]), {"config_maps": ("*",)}),
        ({"spec": {"serviceAccount": "x"}}, {"service_accounts": ("x",)}),
        ({"spec": {"automountServiceAccountToken": True}}, {"service_accounts": ("default",)}),
        ({"spec": {"priorityClassName": "system-node-critical"}}, {"priority_classes": ("system-*",)}),
        ({"spec": {"runtimeClassName": "x"}}, {"runtime_classes": ("x",)}),
        ({"metadata": {"annotations": {"iam.amazonaws.com/role": "x"}}}, {"metadata": ("iam.*",)}),
        ({"metadata": {"labels": {"pod-template-hash": "x"}}}, {"metadata": ("*",)}),
        # Nothing allows these.
        ({"metadata": {"labels": {"moorage/gang": "x"}}}, None),
        ({"spec": {"nodeName": "x"}}, None),
        (as_volume(hostPath={"path": "/data/../etc"}), None),
        (in_container(resources={"limits": {"nvidia.com/gpu": {"string": "1"}}}), None),
    ],
)
def test_a_pod_gains_no_right_that_its_queue_lacks(pod, allowance):
    generous = Allowance(host_paths=("*",), metadata=("*",))
    with pytest.raises(InvalidInput):
        Guard("q", Allowance() if allowance else generous).check_pod(core.Pod(**pod), {})
    if allowance:
        Guard("q", Allowance(**allowance)).check_pod(core.Pod(**pod), {})


def test_a_careful_pod_needs_no_allowance():
    security = {"privileged": False, "runAsUser": 0, "capabilities": {"drop": ["ALL"], "add": ["CHOWN"]}}
    pod = core.Pod(
        **in_container(securityContext=security), metadata={"labels": {"app.kubernetes.io/name": "x"}}
    )
    pod.spec.volumes.add(name="v").volumeSource.emptyDir.SetInParent()
    Guard("q", Allowance()).check_pod(pod, {})
    pod.spec.containers[0].securityContext.MergeFromString(b"\xf8\x07\x01")
    with pytest.raises(InvalidInput, match=r"spec\.containers\.securityContext: its unknown field 127"):
        Guard("q", Allowance()).check_pod(pod, {})


@pytest.mark.parametrize(
    ("kind", "spec", "words"),
    [
        (core.Service, {"externalIPs": ["192.0.2.1"]}, "externalIPs"),
        (core.Service, {"type": "LoadBalancer"}, "ClusterIP or NodePort"),
        (core.Service, {"type": "NodePort"}, "node-ports"),
        (networking.Ingress, {"rules": [{"host": "login."}]}, "must end in"),
        (networking.Ingress, {"defaultBackend": {}}, "only rules"),
    ],
)
def test_a_job_draws_no_traffic_of_others(kind, spec, words):
    encoded = [kind(metadata={"name": "pod-0"}, spec=spec).SerializeToString()]
    asked = model.Pod(
        name="pod", namespace="n", **{"services" if kind is core.Service else "ingresses": encoded}
    )
    with pytest.raises(InvalidInput, match=words):
        Exposure(asked, {}, Guard("q", Allowance()), Settings(ingress_domain="example.org"))


@pytest.mark.parametrize(
    ("reason", "message", "patience", "cause"),
    [
        ("ErrImagePull", "example:1: not found", 90, model.CAUSE_START_FAILED),
        ("ImagePullBackOff", "i/o timeout", 600, model.CAUSE_RETURNED),
        ("CreateContainerConfigError", 'secret "x" not found', 600, model.CAUSE_RETURNED),
    ],
)
def test_only_an_image_that_no_node_could_pull_fails_its_job(reason, message, patience, cause):
    waiting = {"name": "main", "state": {"waiting": {"reason": reason, "message": message}}}
    pod = core.Pod(status={"phase": "Pending", "startTime": {"seconds": 1}, "containerStatuses": [waiting]})
    seconds, ending = obstacle_of(pod, stuck_after=600, image_patience=90)
    assert (seconds, ending.cause, message in ending.detail) == (patience, cause, True)


def test_settings_build_on_those_for_all_queues(tmp_path):
    text = '\ufeffstuck-after: 2m\r\nqueues:\r\n  "*": {secrets: a}\r\n\r\n'
    text += '  ml: {namespaces: "x, y"}\r\nguests: {x: ml}\r\n'
    (file := tmp_path / "settings.yaml").write_bytes(text.encode())
    settings = read_settings(file)
    assert (settings.stuck_after, settings.guests) == (120, {"x": ("ml",)})
    assert settings.allowance_of("ml") == Allowance(namespaces=("x", "y"), secrets=("a",))
    file.write_text("queues:\n  ml:\n    allow: [priviledged]\n")
    with pytest.raises(InvalidInput, match=r"line 3: .*Did you mean 'privileged'"):
        read_settings(file)


def test_a_kubeconfig_may_get_its_token_from_a_program(tmp_path):
    plugin = {
        "apiVersion": "v1",
        "command": sys.executable,
        "args": ["-c", 'print(\'{"status": {"token": "t"}}\')'],
    }
    config = {
        "contexts": [{"name": "a", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": "https://cluster.invalid/"}}],
        "users": [{"name": "u", "user": {"exec": plugin}}],
    }
    (file := tmp_path / "config").write_text(json.dumps(config))
    assert find_access(file, "a").token() == "t"
    with pytest.raises(InvalidInput, match="no context 'b'"):
        find_access(file, "b")


@asynccontextmanager
async def api_of(handler):
    async with RawTestServer(handler) as server:
        access = Access(str(server.make_url("")).rstrip("/"), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), str)
        async with open_api(access) as api:
            yield api


def enveloped(message):
    return b"k8s\0" + Unknown(raw=message.SerializeToString()).SerializeToString()


@pytest.mark.anyio
async def test_after_a_429_every_call_waits_as_long_as_it_says():
    arrivals = []

    async def handler(request):
        arrivals.append(anyio.current_time())
        return web.Response(status=429 if len(arrivals) == 1 else 200, headers={"Retry-After": "1"})

    async with api_of(handler) as api:
        with pytest.raises(Exception, match="Too Many"):
            await api.call("GET", "/first")
        await asyncio.gather(*(patiently(lambda: api.call("GET", "/other")) for _ in range(3)))
    assert min(arrivals[1:]) - arrivals[0] >= 0.99


@pytest.mark.anyio
async def test_a_watch_resumes_and_lists_again_only_when_it_must():
    def pod(uid, version):
        return core.Pod(metadata={"uid": uid, "resourceVersion": version})

    def event(kind, message):
        encoded = meta.WatchEvent(type=kind, object={"raw": enveloped(message)}).SerializeToString()
        return len(encoded).to_bytes(4) + encoded

    answers = [
        enveloped(core.PodList(metadata={"continue": "more"}, items=[pod("a", "1")])),
        enveloped(core.PodList(metadata={"resourceVersion": "2"}, items=[pod("b", "2")])),
        event("MODIFIED", pod("a", "3"))
        + event("BOOKMARK", pod("", "4"))
        + event("DELETED", pod("a", "5"))[:9],
        event("ERROR", meta.Status(code=410)),
        enveloped(core.PodList(metadata={"resourceVersion": "9"}, items=[pod("b", "8")])),
    ]
    asked, told, done = [], [], asyncio.Event()

    async def handler(request):
        asked.append(request.query.get("resourceVersion", "list"))
        if not answers:
            done.set()
        return web.Response(body=answers.pop(0) if answers else b"")

    async with api_of(handler) as api, anyio.create_task_group() as tasks:
        watch = Watch(
            api, core.Pod, lambda pod: told.append(pod.metadata.uid), lambda uid, _: told.append(f"-{uid}")
        )
        tasks.start_soon(watch.run)
        await done.wait()
        tasks.cancel_scope.cancel()
    assert (asked[:6], told) == (["list", "list", "2", "4", "list", "9"], ["a", "b", "a", "b", "-a"])


@pytest.mark.anyio
@pytest.mark.parametrize("seed", range(5))
async def test_a_log_is_copied_exactly_wherever_its_transfers_break_off(seed, tmp_path):
    chance, lines, tick = random.Random(seed), [], 10
    for number in range(40):
        # Lines may share a time, and the two streams may be a little out of order.
        tick += chance.choice([0, 0, 1, 3])
        at = tick - (chance.random() < 0.2 and tick % 10 > 0)
        lines.append(
            (f"2027-01-01T00:00:{at // 10:02}.{at % 10}00000000Z", f"{number} {'x ' * chance.randrange(9)}\n")
        )
    share = 0.0

    async def handler(request):
        since = request.query.get("sinceTime", "")[:19]
        whole = "".join(f"{stamp} {text}" for stamp, text in lines if stamp[:19] >= since)
        return web.Response(text=whole[: round(share * len(whole))])

    attempt = Attempt(Mark((1, 1), 0, False), str(tmp_path / "1.1"))
    attempt.pod, attempt.started_us = core.Pod(metadata={"name": "p", "namespace": "n"}, **in_container()), 1
    async with api_of(handler) as api:
        for share in [*(chance.random() / 2 for _ in range(8)), 1]:  # noqa: B007 (the handler reads it)
            await LogCopy(api, attempt, 1 << 20, asyncio.Semaphore()).catch_up()
    assert (tmp_path / "1.1.stdout").read_text() == "".join(text for _, text in lines)
