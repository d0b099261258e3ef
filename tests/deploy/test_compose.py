"""docker-compose.yml, as docker-compose reads it, run without containers. Only Jaeger has a stand-in."""

import json
import os
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import pytest

from moorage import Client, JobSpec
from moorage_cli.installation_commands import SERVICES
from moorage_cli.local.ports import LOOPBACK
from tests.deploy.containers import ROOT, Container, Containers
from tests.metrics.collector import collecting
from tests.metrics.scraping import get

BOUNDED_LABELS = {"queue", "parent", "pool", "resource", "state", "kind", "action", "component", "stream"}
BOUNDED_LABELS |= {"cordon", "health", "reason", "le"}
VARIABLES = {"$job": "moorage", "$queue": ".*", "$resource": "cpu", "$__rate_interval": "1m"}


class Stack:
    def __init__(self, held, services, prometheus_tools):
        self.services, self.containers = services, Containers(held, prometheus_tools)
        self.collector = held.enter_context(collecting())
        self.containers.stand_in("jaeger", 4318, self.collector.server_port)

    def container(self, name):
        service = self.services[name]
        networks = service.get("networks", {}).keys()
        peers = [other for other, one in self.services.items() if networks & one.get("networks", {}).keys()]
        writable, files = {}, {}
        for mount in service["volumes"]:
            source, target = mount["source"], mount["target"]
            if mount["type"] == "bind":
                files[target] = Path(source).read_text().replace("interval: 15s", "interval: 500ms")
            elif mount.get("read_only"):
                found = self.containers.volume(source).iterdir()
                files |= {f"{target}/{file.name}": file.read_text() for file in found}
            else:
                writable[target] = self.containers.volume(source)
        entrypoint = {"prometheus": ["prometheus"], "postgres": []}.get(name, ["moorage"])
        command = [
            word.replace("$$", "$")
            for word in (service["entrypoint"] or entrypoint) + (service["command"] or [])
        ]
        if os.geteuid() == 0:
            # Unlike the image's user, root may not share its account. It does run its own jobs.
            command = [word for word in command if word != "--share-account"]
            files = {path: re.sub("^admin:", "root:", text) for path, text in files.items()}
        env = {**service.get("environment", {}), "OTEL_BSP_SCHEDULE_DELAY": "50"}
        return Container(name, command, env, peers, writable, files)

    def make_secrets(self):
        maker = self.container("secrets")
        # Its volumes are folders of one parent.
        (parent := self.containers.folder / "secrets").mkdir(exist_ok=True)
        for target, volume in maker.writable.items():
            if not (link := parent / Path(target).name).exists():
                link.symlink_to(volume)
        maker.writable = {"/run/secrets": parent, "/opt/moorage": ROOT / "ops" / "compose"}
        assert self.containers.run(maker, maker.command) == (0, "")
        return {file: file.read_text() for volume in parent.iterdir() for file in volume.iterdir()}

    def up(self):
        self.make_secrets()
        for name in (*SERVICES, "nats", "executor", "prometheus"):
            self.containers.start(self.container(name))
        postgres = self.container("postgres")
        self.containers.start_postgres(postgres, postgres.files[postgres.env["POSTGRES_PASSWORD_FILE"]])
        for name in ("nats", "prometheus", *SERVICES, "executor"):
            self.containers.wait(lambda name=name: self.health(name)[0] == 200)

    def health(self, name):
        """What the address in its health check answers."""
        check = self.services[name]["healthcheck"]["test"][-1]
        port, path = re.search(r"http://127\.0\.0\.1:(\d+)([\w/-]+)", check).groups()
        return self.get(name, int(port), path)

    def passes_its_check(self, name):
        return (
            self.containers.run(self.container(name), self.services[name]["healthcheck"]["test"][1:])[0] == 0
        )

    def get(self, name, port, path, token=""):
        return get(f"{LOOPBACK}:{self.containers.port(name, port)}", path, token)

    def secret(self, name):
        return (self.containers.volume(f"{name}-secret") / "token").read_text()

    def client(self):
        return Client(f"{LOOPBACK}:{self.containers.port('api', 50051)}", self.secret("api"))

    def query(self, expression):
        status, text = self.get("prometheus", 9090, f"/api/v1/query?{urlencode({'query': expression})}")
        assert status == 200, f"{expression}: {text}"
        return json.loads(text)["data"]["result"]


@pytest.fixture(scope="module")
def services(deployment_tools):
    command = [deployment_tools / "docker-compose", "--env-file", os.devnull, "config", "--format=json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env={}))["services"]


@pytest.fixture(scope="module")
def stack(services, prometheus_tools):
    with ExitStack() as held:
        stack = Stack(held, services, prometheus_tools)
        stack.up()
        with stack.client() as client:
            client.update_queue("default", cap={"cpu": "100m"})
            client.submit(JobSpec(["sleep", "600"], cpu="100m", memory="16Mi", array=range(2)))
            client.create_queue("other")
        yield stack


def test_ports_are_on_the_loopback_and_jobs_get_only_their_executors_secret(services):
    assert {port["host_ip"] for one in services.values() for port in one.get("ports", ())} == {LOOPBACK}
    assert [name for name, one in services.items() if "healthcheck" not in one] == ["secrets"]
    executor = services["executor"]
    assert {mount["source"] for mount in executor["volumes"]} == {"executor", "executor-secret"}
    for server in ("nats", "postgres"):
        assert executor["networks"].keys().isdisjoint(services[server]["networks"])


def test_the_image_is_unprivileged_and_its_builder_gets_what_it_copies():
    lines = (ROOT / "ops" / "Dockerfile").read_text().splitlines()
    assert [line for line in lines if line.startswith("USER")] == ["USER 10001"]
    copies = [line.split()[1:-1] for line in lines if line.startswith("COPY") and "--from" not in line]
    sources = {word for words in copies for word in words if not word.startswith("--")}
    assert sources == set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert all((ROOT / source).exists() for source in sources)


def test_a_job_runs_and_its_trace_reaches_the_viewer(stack):
    command = ["moorage", "run", "--queue=other", "--cpu=100m", "--", "echo", "hello"]
    status, output = stack.containers.run(stack.container("api"), command)
    assert status == 0 and "hello\n" in output

    stack.containers.wait(
        lambda: {"submit", "round", "run"} <= {span.name for _, span in stack.collector.spans}
    )


def test_secrets_differ_and_outlast_another_start(stack):
    before = {name: stack.secret(name) for name in ("nats", "api", "executor", "metrics")}
    stack.make_secrets()
    assert {name: stack.secret(name) for name in before} == before
    assert len(set(before.values())) == len(before)


def test_every_query_of_the_dashboard_and_every_series_of_the_alerts_has_data(stack):
    dashboard = json.loads((ROOT / "ops" / "grafana" / "moorage.json").read_text())
    wanted = {
        target["expr"]: re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))
        for panel in dashboard["panels"]
        for target in panel.get("targets", ())
    }
    for variable in dashboard["templating"]["list"]:
        if listed := re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]):
            wanted[listed[1]] = [listed[2]]
    rules = json.loads(stack.get("prometheus", 9090, "/api/v1/rules")[1])["data"]["groups"]
    assert rules
    for rule in (rule for group in rules for rule in group["rules"]):
        wanted |= {series: [] for series in re.findall(r"moorage_\w+(?:{[^}]*})?", rule["query"])}

    def has_data(expression):
        found = stack.query(re.sub(r"\$\w+", lambda variable: VARIABLES[variable[0]], expression))
        return found and all(label in found[0]["metric"] for label in wanted[expression])

    for expression in wanted:
        try:
            stack.containers.wait(lambda expression=expression: has_data(expression), 60)
        except TimeoutError:
            pytest.fail(f"No data for {expression}")


def test_the_series_are_well_formed_documented_and_bounded(stack, prometheus_tools):
    _, text = stack.get("metrics", 9464, "/metrics", stack.secret("metrics"))
    subprocess.run([prometheus_tools / "promtool", "check", "metrics"], input=text, text=True, check=True)

    manual = (ROOT / "docs" / "observability.md").read_text()
    exported = re.findall(r"^# TYPE (\w+)", text, re.MULTILINE)
    assert [name for name in exported if f"`{name}`" not in manual] == []
    assert set(re.findall(r'[{,](\w+)="', text)) <= BOUNDED_LABELS


def test_without_its_servers_a_service_is_live_and_says_what_it_waits_for(stack):
    """Last, since it stops them."""
    stack.containers.wait(lambda: stack.passes_its_check("ingester"))
    stack.containers.stop("postgres")
    stack.containers.wait(lambda: stack.health("ingester") == (503, "waiting for PostgreSQL\n"))
    assert not stack.passes_its_check("ingester")
    stack.containers.wait(lambda: stack.get("api", 8080, "/health")[0] == 200)

    stack.containers.stop("nats")
    for name in ("api", "scheduler", "executor-api", "metrics"):
        stack.containers.wait(lambda name=name: stack.health(name) == (503, "waiting for NATS\n"))
    stack.containers.stop("executor-api")
    stack.containers.wait(lambda: stack.health("executor") == (503, "waiting for an executor-api\n"))
    for name in ("api", "scheduler", "ingester", "metrics", "executor"):
        assert stack.get(name, 8081, "/livez") == (200, "ok\n")
