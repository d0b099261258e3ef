"""Makes the cluster of `just kubelet` into one that Armada's cases expect."""

import json
import os
import socket
import socketserver
import ssl
import threading
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ops.kubelet import NODE

_POOL_LABEL = "armadaproject.io/node-pool"
EXECUTOR_SETTINGS = {
    "kubernetes": {
        "trackedNodeLabels": ["kubernetes.io/hostname", _POOL_LABEL],
        # The default keeps back a whole CPU, which may be half of what this machine has.
        "minimumResourcesMarkedAllocatedToNonArmadaPodsPerNode": {"cpu": "100m"},
    },
    "application": {
        "errorCategories": {
            "enabled": True,
            "categories": [
                {"name": "oom", "rules": [{"onConditions": ["OOMKilled"]}]},
                {"name": "user_error", "rules": [{"onExitCodes": {"operator": "In", "values": [1]}}]},
            ],
        }
    },
}


def kubernetes(method: str, path: str, body: object = None) -> Any:
    config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
    cluster, token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    request = urllib.request.Request(
        cluster["server"] + path,
        None if body is None else json.dumps(body).encode(),
        {"Authorization": f"Bearer {token}", "Content-Type": kind},
        method=method,
    )
    trust = urllib.request.HTTPSHandler(
        context=ssl.create_default_context(cafile=cluster["certificate-authority"])
    )
    with urllib.request.build_opener(trust, urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response) if "json" in response.headers["Content-Type"] else response.read().decode()


def prepare_cluster() -> None:
    namespace = "personal-anonymous"
    if not kubernetes("GET", f"/api/v1/namespaces?fieldSelector=metadata.name={namespace}")["items"]:
        kubernetes("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        account = {"metadata": {"name": "default"}, "automountServiceAccountToken": False}
        kubernetes("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts", account)
    kubernetes("PATCH", f"/api/v1/nodes/{NODE}", {"metadata": {"labels": {_POOL_LABEL: "node-ops"}}})


@contextmanager
def ingress_stand_in() -> Iterator[str]:
    """An ingress controller, which follows an Ingress and its Service to a pod. Yields its port."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Forwarder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield str(server.server_address[1])
        server.shutdown()


class _Forwarder(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        request = self.request.recv(65_536)
        for ingress in kubernetes("GET", "/apis/networking.k8s.io/v1/ingresses")["items"]:
            inside = f"/api/v1/namespaces/{ingress['metadata']['namespace']}"
            for rule in ingress["spec"]["rules"]:
                if f"Host: {rule['host']}\r\n".encode() in request:
                    backend = rule["http"]["paths"][0]["backend"]["service"]
                    selector = kubernetes("GET", f"{inside}/services/{backend['name']}")["spec"]["selector"]
                    labels = ",".join(map("=".join, selector.items()))
                    [pod] = kubernetes("GET", f"{inside}/pods?labelSelector={labels}")["items"]
                    with socket.create_connection(
                        (pod["status"]["podIP"], backend["port"]["number"])
                    ) as pipe:
                        self.request.sendall(pipe.makefile("rb").read())
