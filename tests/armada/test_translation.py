"""Pods, priorities and job files on their way into Moorage's terms."""

import random

import pytest
from armada_client.armada import submit_pb2
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage_armada import classes
from moorage_armada.ids import Ids
from moorage_armada.pod_terms import requests_of, scheduling_of
from moorage_armada.submissions import specs_for
from moorage_cli.job_files.reading import read_job_file
from moorage_core.errors import InvalidInput
from tests.support.armada_jobs import a_container, a_job
from tests.support.world import World, a_node

GIB = 1 << 30
FILE = """\
queue: q
jobSetId: s
jobs:
  - priority: 2
    namespace: team
    services: [{type: Headless, ports: [80]}]
    podSpecs:
      - automountServiceAccountToken: false
        volumes:
          - name: config
            configMap: {name: settings, defaultMode: 0440}
        containers:
          - name: main
            image: busybox
            securityContext: {runAsUser: 0}
            readinessProbe:
              httpGet: {port: 80}
            livenessProbe:
              tcpSocket: {port: web}
            resources:
              requests: {cpu: 1.5, memory: 1.1Gi, nvidia.com/gpu: 1}
              limits: {cpu: 1500m, memory: 1181116006400m, nvidia.com/gpu: 1}
"""


def specs_of(*items):
    return specs_for(submit_pb2.JobSubmitRequest(queue="default", job_set_id="s", job_request_items=items))


def test_init_containers_a_sidecar_and_overhead():
    first, second = a_container(cpu="3", memory="8Gi"), a_container(cpu="5", memory="1Gi")
    sidecar = a_container(cpu="1", memory="2Gi", restartPolicy="Always")
    pod = {
        "initContainers": [first, sidecar, second],
        "containers": [a_container(cpu="3", memory="7Gi")],
        "overhead": {"cpu": {"string": "250m"}},
    }
    assert requests_of(core.PodSpec(**pod)) == {"cpu": 6250, "memory": 9 * GIB}
    nodes = [
        a_node(f"n{n}", cpu=cpu, memory=f"{gib}Gi") for n, cpu, gib in ((1, 6, 16), (2, 8, 8), (3, 7, 10))
    ]
    for node in nodes:
        node.runs_images = node.runs_pods = True
    world = World()
    world.register("cluster", *nodes)
    [job] = world.submit_all(*specs_of(a_job(pod=pod)))
    assert (world.node_of(job), world.usage(resource="cpu")) == ("n3", 6.25)


@pytest.mark.parametrize("seed", range(20))
def test_a_request_is_the_most_that_a_pod_ever_needs(seed):
    chance = random.Random(seed)
    inits = [(chance.randint(1, 9), chance.random() < 0.4) for _ in range(chance.randint(0, 5))]
    mains = [chance.randint(1, 9) for _ in range(chance.randint(1, 3))]
    moments = [
        sum(cpu for cpu, stays in inits[:step] if stays) + inits[step][0] for step in range(len(inits))
    ]
    moments.append(sum(cpu for cpu, stays in inits if stays) + sum(mains))
    pod = core.PodSpec(
        initContainers=[a_container(cpu=str(cpu), restartPolicy="Always" * stays) for cpu, stays in inits],
        containers=[a_container(cpu=str(cpu)) for cpu in mains],
    )
    assert requests_of(pod)["cpu"] == 1000 * max(moments)


def test_node_rules_decide_where_a_pod_may_go():
    rules = [{"key": "cores", "operator": "Gt", "values": ["8"]}, {"key": "spot", "operator": "DoesNotExist"}]
    required = {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": rules}]}
    }
    pod = core.PodSpec(affinity={"nodeAffinity": required}, tolerations=[{"operator": "Exists"}])
    world = World()
    world.register(
        "cluster",
        a_node("small", {"cores": "8"}),
        a_node("spot", {"cores": "64", "spot": ""}),
        a_node("right", {"cores": "64"}, taints={"any": "thing"}),
    )
    asked = scheduling_of(pod)
    assert world.node_of(world.submit(any_of=asked.any_of, tolerations=asked.tolerations)) == "right"


@pytest.mark.parametrize(
    ("item", "words"),
    [
        (submit_pb2.JobSubmitRequestItem(namespace="team"), "exactly one pod"),
        (a_job(client_id="x" * 101), "client_id"),
        (a_job(cpu="-1"), "not a quantity"),
        (a_job(pod={"containers": [core.Container(name="bare")]}), "'bare': it has no resources"),
        (a_job(pod={"containers": [a_container(memory="1000")]}), "below 1Mi"),
        (a_job(pod={"containers": [{"resources": {"requests": {"cpu": {"string": "1"}}}}]}), "cpu differ"),
        (a_job(pod={"terminationGracePeriodSeconds": 301}), "0 to 300"),
        (a_job(pod={"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}]}), "cannot keep"),
        (a_job(ingress=[{"ports": [80]}, {"ports": [80]}]), "in two of them"),
        (a_job(annotations={"armadaproject.io/gangId": "g"}), "gangCardinality"),
    ],
)
def test_a_bad_job_is_refused_with_its_place_and_cause(item, words):
    with pytest.raises(InvalidInput, match=f"job 1: .*{words}"):
        specs_of(a_job(), item)


def test_references_are_filled_in_for_a_host_unless_they_multiply():
    def spec_with(*variables):
        env = [{"name": f"V{number}", "value": value} for number, value in enumerate(variables)]
        container = a_container("$(V1) $$(V0) $(no $(V0)) $( $$", env=env)
        return specs_of(a_job(pod={"containers": [container]}))[0]

    plain = spec_with("a", "$(V0)$(V0)")
    assert (plain.command, plain.scheduling.needs_pods) == (["aa $(V0) $(no $(V0)) $( $"], False)
    multiplied = spec_with("a", *(f"$(V{number})" * 10 for number in range(7)))
    assert multiplied.scheduling.needs_pods and multiplied.ByteSize() < 10_000


def test_priorities_keep_their_order_and_ids_their_numbers():
    chance, ids = random.Random(1), Ids("a1b2c3d4e5f6")
    asked = sorted(chance.uniform(-5, 10 ** chance.randint(1, 12)) for _ in range(500))
    ranks = list(map(classes.to_moorage, asked))
    assert ranks == sorted(ranks, reverse=True) and (ranks[0], ranks[-1]) == (0, -1_000_000)
    assert [classes.to_armada(classes.to_moorage(one)) for one in (0, 1.5, 900_000)] == [0, 2, 900_000]
    for number, attempt in ((chance.randint(1, 10**12), chance.randint(1, 5000)) for _ in range(50)):
        assert (ids.number_of(ids.job(number)), ids.attempt_of(ids.run(number, attempt))) == (
            number,
            (number, attempt),
        )
    assert not ids.number_of(Ids("f" * 12).job(1))


def test_a_job_file_keeps_zeros_and_unfolds_kubernetes_s_shapes():
    [spec] = [one.message for one in read_job_file(FILE, "f").specs]
    pod = core.PodSpec.FromString(spec.pod.spec)
    container, volume = pod.containers[0], pod.volumes[0].volumeSource.configMap
    assert pod.HasField("automountServiceAccountToken") and container.securityContext.HasField("runAsUser")
    assert (volume.localObjectReference.name, volume.defaultMode) == ("settings", 0o440)
    assert container.readinessProbe.handler.httpGet.port.intVal == 80
    assert container.livenessProbe.handler.tcpSocket.port.strVal == "web"
    asked = spec.scheduling
    assert (asked.priority, asked.needs_pods, asked.time_limit_seconds) == (-2, True, 336 * 3600)
    assert [asked.resources[name] for name in ("cpu", "memory", "gpu")] == ["1.5", "1181116007", "1"]
    assert read_job_file(FILE.replace("jobSetId", "JOB_SET_ID"), "f").specs[0].message.scheduling == asked


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("image:", "imge:", "line 14: .*Did you mean 'image'"),
        ("Headless", "Headles", "line 6: .*NodePort or Headless"),
        ("runAsUser: 0", "runAsUser: root", "line 15: runAsUser"),
        ("    namespace: team\n", "", "line 4: namespace"),
        ("queue: q\n", "", "needs 'queue'"),
    ],
)
def test_a_bad_job_file_is_refused_with_its_line(old, new, words):
    with pytest.raises(InvalidInput, match=words):
        read_job_file(FILE.replace(old, new), "f")
