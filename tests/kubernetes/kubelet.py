"""Plays the kubelets: writes pods' status as they would, and serves logs to the API server."""

import ssl
import threading
from collections import defaultdict
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def path_of(pod):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


class Kubelet:
    def __init__(self, cluster):
        self._cluster = cluster
        self._changed = threading.Condition()
        # By pod and container.
        self._lines, self._ended = defaultdict(list), set()
        kubelet = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.end_headers()
                kubelet._serve_log(urlsplit(self.path), self.wfile)

            def log_message(self, *_):
                pass

        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cluster.certificate, cluster.key)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self._server.handle_error = lambda *_: None
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.socket.close()

    def start(self, pod):
        self.set_status(pod, "Running", {"running": {"startedAt": now()}})

    def hold(self, pod, reason, message=""):
        self.set_status(pod, "Pending", {"waiting": {"reason": reason, "message": message}})

    def end(self, pod, exit_code=0, reason="", **status):
        end = {"exitCode": exit_code, "reason": reason, "startedAt": now(), "finishedAt": now()}
        with self._changed:
            self._ended.add(pod["metadata"]["name"])
            self._changed.notify_all()
        self.set_status(pod, "Failed" if exit_code else "Succeeded", {"terminated": end}, **status)

    def refuse(self, pod, reason, message):
        status = {"phase": "Failed", "reason": reason, "message": message}
        self._cluster.call("PATCH", f"{path_of(pod)}/status", {"status": status})

    def set_status(self, pod, phase, state, **more):
        ran = {} if "waiting" in state else {"containerID": "test://1"}
        containers = [{"name": one["name"], "state": state, **ran} for one in pod["spec"]["containers"]]
        status = {"phase": phase, "startTime": now(), "containerStatuses": containers, **more}
        self._cluster.call("PATCH", f"{path_of(pod)}/status", {"status": status})

    def say(self, pod, text, container=0):
        stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f000Z")
        with self._changed:
            lines = self._lines[pod["metadata"]["name"], pod["spec"]["containers"][container]["name"]]
            lines += [(stamp, line) for line in text.splitlines(keepends=True)]
            self._changed.notify_all()

    def _serve_log(self, url, out):
        query, (pod, container), sent = dict(parse_qsl(url.query)), url.path.split("/")[-2:], 0
        with self._changed:
            while True:
                for stamp, line in self._lines[pod, container][sent:]:
                    sent += 1
                    if stamp[:19] >= query.get("sinceTime", "")[:19]:
                        out.write(f"{stamp} {line}".encode() if query.get("timestamps") else line.encode())
                if not query.get("follow") or pod in self._ended:
                    return
                self._changed.wait()
