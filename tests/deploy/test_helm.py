"""The charts, installed into a real kube-apiserver. No kubelet runs, so their pods run as local processes."""

import base64
import json
import re
import subprocess
from contextlib import ExitStack

import pytest
import yaml

from moorage import Client, JobSpec
from moorage_cli.installation_commands import SERVICES
from moorage_cli.local.ports import LOOPBACK
from tests.deploy.containers import ROOT, Container, Containers
from tests.metrics.scraping import get

NAMESPACE = "charts"
CORE, APPS = f"/api/v1/namespaces/{NAMESPACE}", f"/apis/apps/v1/namespaces/{NAMESPACE}"
NATS_SERVERS = [f"m-nats-{number}.m-nats.{NAMESPACE}.svc" for number in range(3)]
CONTROL_PLANE = {"image": "moorage", "policy": (ROOT / "ops" / "policies" / "spread.yaml").read_text()}
EXECUTOR = {
    "image": "moorage",
    "url": f"grpcs://m-executor-api.{NAMESPACE}.svc:50052",
    "tokenSecret": "invitation",
    "caSecret": "m-tls",
    "options": ["--node-selector=test=charts"],
    "settings": {"queues": {"*": {"namespaces": "charts-jobs"}, "lab": {"namespaces": ["charts-lab"]}}},
}


@pytest.fixture(scope="module")
def helm(deployment_tools, cluster, tmp_path_factory):
    env = {"KUBECONFIG": str(cluster.kubeconfig), "HOME": str(tmp_path_factory.mktemp("helm"))}

    def helm(verb, release, chart, values, check=True):
        command = [deployment_tools / "helm", *verb.split(), release, ROOT / "ops" / "helm" / chart]
        command += ["--namespace", NAMESPACE, "--values=-"]
        done = subprocess.run(command, input=json.dumps(values), env=env, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done

    return helm


@pytest.fixture(scope="module")
def workloads(helm, cluster):
    cluster.add_namespace(NAMESPACE)
    cluster.call(
        "PATCH", CORE, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    )
    helm("install", "m", "moorage", CONTROL_PLANE)
    helm("install", "x", "moorage-executor", EXECUTOR)
    found = [
        one
        for kind in ("deployments", "statefulsets")
        for one in cluster.call("GET", f"{APPS}/{kind}")["items"]
    ]
    return {one["metadata"]["name"]: one["spec"] for one in found}


def stored(cluster, kind, name):
    data = cluster.call("GET", f"{CORE}/{kind}/{name}")["data"]
    return (
        {key: base64.b64decode(value).decode() for key, value in data.items()} if kind == "secrets" else data
    )


def container_of(cluster, containers, workload, host):
    """What a kubelet would make of the pod."""
    pod = workload["template"]["spec"]
    (spec,), env = pod["containers"], {}
    for variable in spec["env"]:
        source = variable.get("valueFrom", {})
        if secret := source.get("secretKeyRef"):
            env[variable["name"]] = stored(cluster, "secrets", secret["name"])[secret["key"]]
        elif source:
            env[variable["name"]] = host.partition(".")[0]
        else:
            env[variable["name"]] = re.sub(r"\$\((\w+)\)", lambda name: env[name[1]], variable["value"])
    volumes, writable, files = {one["name"]: one for one in pod["volumes"]}, {}, {}
    for mount in spec["volumeMounts"]:
        volume, path = volumes.get(mount["name"], {}), mount["mountPath"]
        if source := volume.get("secret") or volume.get("configMap"):
            kind = "secrets" if "secret" in volume else "configmaps"
            data = stored(cluster, kind, source.get("secretName") or source["name"])
            items = {item["path"]: data[item["key"]] for item in source.get("items", ())} or data
            files |= {f"{path}/{name}": text for name, text in items.items()}
        elif not volume:
            writable[path] = containers.volume(host)
    services = [
        f"{one['metadata']['name']}.{NAMESPACE}.svc"
        for one in cluster.call("GET", f"{CORE}/services")["items"]
    ]
    command = spec.get("command", [] if spec["name"] == "postgres" else ["moorage"]) + spec["args"]
    return Container(host, command, env, [*services, *NATS_SERVERS], writable, files)


def is_ready(containers, workload, host):
    (spec,) = workload["template"]["spec"]["containers"]
    probe = spec["readinessProbe"]["httpGet"]
    port = next(port["containerPort"] for port in spec["ports"] if port["name"] == probe["port"])
    return get(f"{LOOPBACK}:{containers.port(host, port)}", probe["path"])[0] == 200


def test_every_pod_is_admitted_as_restricted_and_every_service_selects_one(cluster, workloads):
    assert {name: one["replicas"] for name, one in workloads.items()} == {
        **{f"m-{service}": 2 for service in SERVICES},
        "m-nats": 3,
        "m-postgres": 1,
        "x": 1,
    }
    for name, workload in workloads.items():
        spec = workload["template"]["spec"]
        claims = [claim["metadata"]["name"] for claim in workload.get("volumeClaimTemplates", ())]
        volumes = [*spec["volumes"], *({"name": claim, "emptyDir": {}} for claim in claims)]
        cluster.call(
            "POST",
            f"{CORE}/pods?dryRun=All",
            {"metadata": {"name": name}, "spec": {**spec, "volumes": volumes}},
        )

    for service in cluster.call("GET", f"{CORE}/services")["items"]:
        pod = workloads[service["metadata"]["name"]]["template"]
        assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
        ports = {(port["name"], port["containerPort"]) for port in pod["spec"]["containers"][0]["ports"]}
        assert {(port["name"], port["port"]) for port in service["spec"]["ports"]} <= ports


def test_an_upgrade_keeps_secrets_and_certificates(helm, cluster, workloads):
    def secrets():
        return [stored(cluster, "secrets", name) for name in ("m-secrets", "m-tls", "m-internal-tls")]

    before = secrets()
    helm("upgrade", "m", "moorage", {**CONTROL_PLANE, "monitoring": {"dashboard": True}})
    assert secrets() == before
    assert json.loads(stored(cluster, "configmaps", "m-dashboard")["moorage.json"])["uid"] == "moorage"

    renamed = helm("upgrade", "m", "moorage", {**CONTROL_PLANE, "tls": {"names": ["a.example"]}}, check=False)
    assert "Delete the Secret m-tls" in renamed.stderr


def test_with_ones_own_secrets_and_database_none_is_made_and_a_misspelt_value_is_refused(helm):
    values = {
        "image": "moorage",
        "secrets": {"existing": "mine"},
        "tls": {"plaintext": True, "existingInternal": "mine"},
        "postgres": {"existing": "mine"},
        "monitoring": {"operator": True, "labels": {"release": "prometheus"}},
    }
    made = list(filter(None, yaml.safe_load_all(helm("template", "m", "moorage", values).stdout)))

    assert [one["metadata"]["name"] for one in made if one["kind"] in ("Secret", "StatefulSet")] == ["m-nats"]
    (rules,) = (one for one in made if one["kind"] == "PrometheusRule")
    assert rules["spec"] == yaml.safe_load((ROOT / "ops" / "prometheus" / "alerts.yml").read_text())
    assert rules["metadata"]["labels"]["release"] == "prometheus"
    assert (
        "existng" in helm("template", "m", "moorage", {**values, "tls": {"existng": "x"}}, check=False).stderr
    )


def test_the_pods_form_a_cluster_over_tls_that_outlives_a_nats_server(cluster, workloads, monkeypatch):
    hosts = dict.fromkeys(NATS_SERVERS, workloads["m-nats"])
    hosts |= {f"m-{service}.{NAMESPACE}.svc": workloads[f"m-{service}"] for service in SERVICES}
    cluster.add_node("charts-node", {"cpu": "4", "memory": "8Gi"}, {"test": "charts"})
    cluster.add_namespace("charts-jobs")
    with ExitStack() as held:
        held.callback(cluster.call, "DELETE", "/api/v1/nodes/charts-node")
        held.callback(cluster.call, "DELETE", "/api/v1/namespaces/charts-jobs/pods?gracePeriodSeconds=0")
        containers = Containers(held)
        for host, workload in hosts.items():
            containers.start(container_of(cluster, containers, workload, host))
        postgres = container_of(cluster, containers, workloads["m-postgres"], f"m-postgres.{NAMESPACE}.svc")
        containers.start_postgres(postgres, postgres.env["POSTGRES_PASSWORD"])
        containers.wait(lambda: all(is_ready(containers, workload, host) for host, workload in hosts.items()))

        (authority := containers.folder / "ca.crt").write_text(stored(cluster, "secrets", "m-tls")["ca.crt"])
        monkeypatch.setenv("MOORAGE_TLS_CA", str(authority))
        url = f"grpcs://localhost:{containers.port(f'm-api.{NAMESPACE}.svc', 50051)}"
        client = held.enter_context(Client(url, stored(cluster, "secrets", "m-secrets")["admin-token"]))
        invitation = {"token": client.invite_executor("kubernetes").secret}
        cluster.call(
            "POST", f"{CORE}/secrets", {"metadata": {"name": "invitation"}, "stringData": invitation}
        )

        executor = container_of(cluster, containers, workloads["x"], "x")
        account = cluster.call("POST", f"{CORE}/serviceaccounts/x/token", {"spec": {}})["status"]["token"]
        containers.start(executor, f"--kubeconfig={cluster.write_kubeconfig('x', account)}")
        containers.wait(lambda: is_ready(containers, workloads["x"], "x"))
        containers.wait(lambda: client.policy().origin.endswith("policy.yaml"))

        containers.stop(NATS_SERVERS[0])
        job = client.submit(JobSpec(["true"], image="busybox:1.37"))
        (pod,) = containers.wait(lambda: cluster.pods("charts-jobs"))
        assert pod["spec"]["nodeName"] == "charts-node"
        assert [one.state for one in client.jobs(job)] == ["leased"]

    bindings = cluster.call("GET", "/apis/rbac.authorization.k8s.io/v1/rolebindings")["items"]
    own = [one["metadata"] for one in bindings if one["metadata"]["name"].startswith(f"x.{NAMESPACE}:")]
    assert {one["namespace"] for one in own} == {"charts-jobs", "charts-lab"}
