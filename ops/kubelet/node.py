"""Starts the control plane, containerd and a kubelet, inside the namespaces."""

import hashlib
import io
import json
import os
import platform
import resource
import shutil
import subprocess
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ops.kubelet import IMAGE, NODE
from ops.kubelet.isolation import NODE_ADDRESS
from tests.support.kubernetes import Cluster
from tests.support.waiting import wait_until

_SOCKET = Path("/run/containerd/containerd.sock")
_CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet")
_RUNTIME = ("containerd", "containerd-shim-runc-v2", "ctr", "runc", "busybox", "ptp")
_CONTAINERD = """\
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{image}"
# Lowering a score needs CAP_SYS_RESOURCE, which root may lack in a container.
restrict_oom_score_adj = true
cni = {{ bin_dir = "{plugins}", conf_dir = "{networks}" }}
[plugins."io.containerd.internal.v1.opt"]
path = "/var/lib/containerd-opt"
"""
_NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "plugins": [
        {
            "type": "ptp",
            "ipam": {"type": "host-local", "subnet": "10.98.0.0/16", "routes": [{"dst": "0.0.0.0/0"}]},
        }
    ],
}


@dataclass(frozen=True)
class Programs:
    kubernetes: Path
    runtime: Path

    @property
    def path(self) -> str:
        return ":".join(str(self.runtime / part) for part in ("usr/bin", "usr/sbin", "bin", "usr/lib/cni"))

    def of_runtime(self, name: str) -> Path:
        return Path(shutil.which(name, path=self.path) or "")

    def lack(self) -> str:
        missing = [name for name in _CONTROL_PLANE if not (self.kubernetes / name).exists()]
        missing += (name for name in _RUNTIME if not self.of_runtime(name).name)
        return f"Not found under --kubernetes and --runtime: {', '.join(missing)}." if missing else ""


def run_with_node(programs: Programs, folder: Path, aliases: Sequence[str], command: Sequence[str]) -> int:
    env = {"PATH": f"{programs.path}:{os.environ['PATH']}"}
    with Cluster(programs.kubernetes, folder) as cluster:
        _start_containerd(cluster, programs, env)
        image = _image(programs.of_runtime("busybox"), [IMAGE, *aliases])
        load = [str(programs.of_runtime("ctr")), "--namespace=k8s.io", "images", "import", "-"]
        subprocess.run(load, input=image, stdout=subprocess.DEVNULL, check=True)
        _start_kubelet(cluster, env)
        cluster.start_controllers()
        cluster.start_scheduler()
        given = {"KUBECONFIG": cluster.kubeconfig, "EXECUTOR_KUBECONFIG": cluster.install_executor_role()}
        wait_until(lambda: _is_ready(cluster), 120)
        environment = os.environ | {name: str(path) for name, path in given.items()}
        return subprocess.run(command, env=environment, check=False).returncode


def _start_containerd(cluster: Cluster, programs: Programs, env: dict[str, str]) -> None:
    (networks := cluster.folder / "networks").mkdir()
    (networks / "pods.conflist").write_text(json.dumps(_NETWORK))
    config, plugins = cluster.folder / "containerd.toml", programs.of_runtime("ptp").parent
    config.write_text(_CONTAINERD.format(image=IMAGE, plugins=plugins, networks=networks))
    cluster.start(programs.of_runtime("containerd"), f"--config={config}", env=env)

    def listens() -> bool:
        cluster.check_alive()
        return _SOCKET.exists()

    wait_until(listens)


def _start_kubelet(cluster: Cluster, env: dict[str, str]) -> None:
    settings = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "address": "127.0.0.1",
        "readOnlyPort": 0,
        "containerRuntimeEndpoint": f"unix://{_SOCKET}",
        "cgroupDriver": "cgroupfs",
        "failCgroupV1": False,
        "failSwapOn": False,
        "protectKernelDefaults": True,
        "makeIPTablesUtilChains": False,
        "oomScoreAdj": 0,
        "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
        "resolvConf": "",
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "100Mi"},
        "authentication": {"x509": {"clientCAFile": str(cluster.certificate)}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
    }
    (config := cluster.folder / "kubelet.json").write_text(json.dumps(settings))
    identity = f"--node-ip={NODE_ADDRESS}", f"--hostname-override={NODE}"
    cluster.start("kubelet", f"--config={config}", f"--kubeconfig={cluster.kubeconfig}", *identity, env=env)


def _is_ready(cluster: Cluster) -> bool:
    cluster.check_alive()
    conditions = [
        one for node in cluster.call("GET", "/api/v1/nodes")["items"] for one in node["status"]["conditions"]
    ]
    return any((one["type"], one["status"]) == ("Ready", "True") for one in conditions)


def _image(busybox: Path, names: Sequence[str]) -> bytes:
    """As `docker save` writes one. Its own command only sleeps, so it also serves as the pause image."""
    commands = subprocess.run([busybox, "--list"], capture_output=True, text=True, check=True).stdout.split()
    links = {f"bin/{name}": "busybox" for name in commands if name != "busybox"}
    layer = _tar(
        {
            "bin/busybox": busybox.read_bytes(),
            "etc/passwd": b"root:x:0:0::/:/bin/sh\n",
            **links,
            "tmp/.keep": b"",
        }
    )
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"Cmd": ["sleep", "2147483647"], "Env": ["PATH=/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": names, "Layers": ["layer.tar"]}]
    documents = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    return _tar({"layer.tar": layer, **documents})


def _tar(entries: dict[str, bytes | str]) -> bytes:
    """Bytes are a file's content, and text is a link's target."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in entries.items():
            entry = tarfile.TarInfo(name)
            entry.mode = 0o755
            if isinstance(content, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, content
                archive.addfile(entry)
            else:
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()
