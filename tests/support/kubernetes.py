"""A real Kubernetes control plane on the loopback, for tests, benchmarks and recipes."""

import http.client
import json
import secrets
import ssl
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self

import yaml

from moorage_cli.local.launch import Launch
from moorage_cli.local.ports import LOOPBACK, reserve_port
from tests.support.waiting import wait_until

Json = dict[str, Any]

_RBAC = Path(__file__).resolve().parents[2] / "ops" / "kubernetes" / "rbac.yaml"


class ApiFailure(AssertionError):
    def __init__(self, code: int, text: str) -> None:
        super().__init__(f"Kubernetes answered {code}: {text}")
        self.code = code


class Cluster:
    """etcd and kube-apiserver, inside `with`. It has no node until one is added, or a kubelet joins."""

    def __init__(self, programs: Path, folder: Path, apiserver_flags: Sequence[str] = ()) -> None:
        self.programs, self.folder = programs, folder
        # An administrator's.
        self.kubeconfig, self.token = folder / "admin.kubeconfig", secrets.token_hex(16)
        # Self-signed: the API server's, which it also shows to kubelets.
        self.certificate, self.key = folder / "server.crt", folder / "server.key"
        self._held = ExitStack()
        self._flags = apiserver_flags
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self.port, self._etcd_port = reserve_port(self._held), reserve_port(self._held)
        self.url = f"https://{LOOPBACK}:{self.port}"

    def __enter__(self) -> Self:
        with ExitStack() as unless_started:
            unless_started.push(self)
            self._write_credentials()
            clients, peers = (f"http://{LOOPBACK}:{p}" for p in (self._etcd_port, reserve_port(self._held)))
            self.start(
                "etcd",
                f"--data-dir={self.folder / 'etcd'}",
                *(f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"),
                *(f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"),
                f"--initial-cluster=default={peers}",
                "--experimental-watch-progress-notify-interval=1s",
            )
            self.start_apiserver()
            self.add_namespace("default")
            unless_started.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        for name in reversed(list(self._processes)):
            self.stop(name)
        self._held.close()

    def start(self, program: str | Path, *arguments: str, env: Mapping[str, str] | None = None) -> None:
        """Runs one of the programs, or any other by its full path, for as long as the cluster lasts."""
        name = Path(program).name
        with (self.folder / f"{name}.log").open("ab") as log:
            self._processes[name] = Launch([self.programs / program, *arguments], env or {}).start(log)

    def stop(self, name: str) -> None:
        process = self._processes.pop(name)
        process.kill()
        process.wait()

    def check_alive(self) -> None:
        for name, process in self._processes.items():
            log = self.folder / f"{name}.log"
            assert process.poll() is None, f"{name} exited:\n{log.read_text(errors='replace')[-3000:]}"

    def start_apiserver(self) -> None:
        self.start(
            "kube-apiserver",
            f"--etcd-servers=http://{LOOPBACK}:{self._etcd_port}",
            *(f"--bind-address={LOOPBACK}", f"--advertise-address={LOOPBACK}", f"--secure-port={self.port}"),
            "--endpoint-reconciler-type=none",
            *(f"--tls-cert-file={self.certificate}", f"--tls-private-key-file={self.key}"),
            *(f"--kubelet-client-certificate={self.certificate}", f"--kubelet-client-key={self.key}"),
            "--kubelet-preferred-address-types=Hostname",
            *(f"--token-auth-file={self.folder / 'tokens.csv'}", "--authorization-mode=RBAC"),
            *(f"--service-account-key-file={self.key}", f"--service-account-signing-key-file={self.key}"),
            f"--service-account-issuer={self.url}",
            "--service-cluster-ip-range=10.0.0.0/20",
            # No controller runs that would lift these taints.
            "--disable-admission-plugins=TaintNodesByCondition",
            # So that the defaults of a cluster do not hide what a client lets through.
            "--allow-privileged=true",
            *self._flags,
        )
        wait_until(self._is_ready, 120)

    def start_controllers(self) -> None:
        """Those for Jobs, and for objects whose owner is gone."""
        self.start(
            "kube-controller-manager",
            *(f"--kubeconfig={self.kubeconfig}", "--secure-port=0", "--leader-elect=false"),
            "--controllers=job,garbagecollector",
        )

    def start_scheduler(self) -> None:
        """kube-scheduler, without its client's limit of 50 requests a second."""
        config = self.folder / "scheduler.json"
        settings = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 5000, "burst": 10000},
        }
        config.write_text(json.dumps(settings))
        self.start("kube-scheduler", "--secure-port=0", f"--config={config}")

    def call(self, method: str, path: str, body: object = None) -> Any:
        """As an administrator. PATCH is a merge patch."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        with closing(http.client.HTTPSConnection(LOOPBACK, self.port, context=self._tls)) as connection:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            text = response.read().decode()
        if response.status >= 400:
            raise ApiFailure(response.status, text)
        return json.loads(text) if "json" in response.headers.get("Content-Type", "") else text

    def create(self, manifest: Json) -> Json:
        version, kind = manifest["apiVersion"], manifest["kind"].lower()
        path = "/api/v1" if version == "v1" else f"/apis/{version}"
        if namespace := manifest["metadata"].get("namespace"):
            path += f"/namespaces/{namespace}"
        created: Json = self.call("POST", f"{path}/{kind}{'es' if kind.endswith('s') else 's'}", manifest)
        return created

    def add_namespace(self, name: str) -> None:
        """With the service account that a controller would give it."""
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "automountServiceAccountToken": False}
        for manifest in (namespace, {**account, "metadata": {"name": "default", "namespace": name}}):
            try:
                self.create(manifest)
            except ApiFailure as failure:
                if failure.code != http.client.CONFLICT:
                    raise

    def add_node(
        self,
        name: str,
        resources: Mapping[str, str],
        labels: Mapping[str, str] | None = None,
        taints: Sequence[Json] = (),
        kubelet_port: int = 0,
    ) -> None:
        """One that is ready and runs nothing. Without `kubelet_port`, it has no address to be called at."""
        amounts = {"pods": "110", **resources}
        status: Json = {
            "capacity": amounts,
            "allocatable": amounts,
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        if kubelet_port:
            status["addresses"] = [{"type": "Hostname", "address": LOOPBACK}]
            status["daemonEndpoints"] = {"kubeletEndpoint": {"Port": kubelet_port}}
        metadata = {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}}
        self.call(
            "POST", "/api/v1/nodes", {"metadata": metadata, "spec": {"taints": taints}, "status": status}
        )

    def pods(self, namespace: str, selector: str = "") -> list[Json]:
        items: list[Json] = self.call("GET", f"/api/v1/namespaces/{namespace}/pods?labelSelector={selector}")[
            "items"
        ]
        return items

    def install_executor_role(self) -> Path:
        """Applies the shipped manifest, and returns a kubeconfig with just the rights that it gives."""
        for manifest in yaml.safe_load_all(_RBAC.read_text()):
            self.create(manifest)
            if manifest["kind"] == "Namespace":
                self.add_namespace(manifest["metadata"]["name"])
        request = {"spec": {"expirationSeconds": 86_400}}
        answer = self.call(
            "POST", "/api/v1/namespaces/moorage/serviceaccounts/moorage-executor/token", request
        )
        return self.write_kubeconfig("executor", answer["status"]["token"])

    def grant(self, role: str, namespace: str) -> None:
        """Gives the executor one of the manifest's roles in a further namespace."""
        binding = {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"name": role, "namespace": namespace},
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": "moorage-executor", "namespace": "moorage"}],
        }
        self.create(binding)

    def write_kubeconfig(self, user: str, token: str) -> Path:
        cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
        }
        (path := self.folder / f"{user}.kubeconfig").write_text(json.dumps(config))
        return path

    def _write_credentials(self) -> None:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        request = ["req", "-x509", "-nodes", "-newkey", "rsa:2048", "-days", "7"]
        names = ["-subj", "/CN=kube-apiserver", "-addext", f"subjectAltName=IP:{LOOPBACK}"]
        files = ["-keyout", str(self.key), "-out", str(self.certificate)]
        subprocess.run(["openssl", *request, *names, *files], check=True, capture_output=True)
        self._tls = ssl.create_default_context(cafile=self.certificate)
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,1,system:masters\n")
        self.write_kubeconfig("admin", self.token)

    def _is_ready(self) -> bool:
        self.check_alive()
        try:
            self.call("GET", "/readyz")
        except (OSError, http.client.HTTPException, ApiFailure):
            return False
        return True
