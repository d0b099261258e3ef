"""Where the API server is and how to prove oneself to it: from a kubeconfig, or as the pod that this is."""

import base64
import json
import os
import ssl
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from moorage_core.errors import InvalidInput, Unavailable, quoted
from moorage_platform.data_files import read_text

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_PLUGIN_SECONDS = 60
_UNSUPPORTED = ("auth-provider", "username", "as", "proxy-url", "insecure-skip-tls-verify")

Section = dict[str, Any]


@dataclass(frozen=True)
class Access:
    server: str
    tls: ssl.SSLContext
    # Tokens are replaced while a process lives, so it is asked again from time to time. It may block.
    token: Callable[[], str]
    server_name: str | None = None


def find_access(kubeconfig: Path | None, context: str | None) -> Access:
    """Never ~/.kube/config unasked, whose current context may be any cluster that one has last looked at."""
    if kubeconfig:
        return _from_kubeconfig(kubeconfig, context)
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    if context or not host or not (_SERVICE_ACCOUNT / "token").exists():
        raise InvalidInput("--kubeconfig: give one, or run the executor in a pod with a service account.")
    return Access(
        f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        ssl.create_default_context(cafile=_SERVICE_ACCOUNT / "ca.crt"),
        (_SERVICE_ACCOUNT / "token").read_text,
    )


def _from_kubeconfig(path: Path, context: str | None) -> Access:
    try:
        config = yaml.safe_load(read_text(path))
        chosen = _named(path, config, "context", context or config["current-context"])
        cluster, user = (_named(path, config, kind, chosen[kind]) for kind in ("cluster", "user"))
        if unsupported := [key for key in _UNSUPPORTED if cluster.get(key) or user.get(key)]:
            raise InvalidInput(
                f"{path}: {unsupported[0]} is not supported. Use a certificate authority, "
                "and a token, a client certificate or an exec plugin."
            )
        authority = _content(cluster, "certificate-authority", path.parent)
        tls = ssl.create_default_context(cadata=authority or None)
        if certificate := _content(user, "client-certificate", path.parent):
            # The ssl module reads a key only from a file.
            with tempfile.NamedTemporaryFile("w") as both:
                print(certificate, _content(user, "client-key", path.parent), sep="\n", file=both, flush=True)
                tls.load_cert_chain(both.name)
        server = cluster["server"].rstrip("/")
    except yaml.YAMLError:  # Its message would quote the file, which holds secrets.
        raise InvalidInput(f"{path} is not valid YAML. Try it with kubectl.") from None
    except (AttributeError, KeyError, TypeError, ValueError, ssl.SSLError) as error:
        raise InvalidInput(f"{path} is no complete kubeconfig ({error}). Try it with kubectl.") from None
    return Access(server, tls, lambda: _token(user, path.parent), cluster.get("tls-server-name"))


def _named(path: Path, config: Section, kind: str, name: str) -> Section:
    sections = {entry["name"]: entry[kind] or {} for entry in config[f"{kind}s"]}
    if name not in sections:
        raise InvalidInput(f"{path} has no {kind} {quoted(name)}. Use one of: {', '.join(sections)}.")
    return dict(sections[name])


def _content(section: Section, key: str, folder: Path) -> str:
    if data := section.get(f"{key}-data"):
        return base64.b64decode(data).decode()
    return read_text(folder / section[key]) if section.get(key) else ""


def _token(user: Section, folder: Path) -> str:
    if user.get("tokenFile"):
        return read_text(folder / user["tokenFile"])
    if not (plugin := user.get("exec")):
        return str(user.get("token", ""))
    try:
        request = {
            "apiVersion": plugin["apiVersion"],
            "kind": "ExecCredential",
            "spec": {"interactive": False},
        }
        environment = {name: value for name, value in os.environ.items() if not name.startswith("MOORAGE_")}
        environment |= {variable["name"]: variable["value"] for variable in plugin.get("env") or ()}
        environment["KUBERNETES_EXEC_INFO"] = json.dumps(request)
        command = [plugin["command"], *(plugin.get("args") or ())]
        said = subprocess.check_output(command, env=environment, cwd=folder, timeout=_PLUGIN_SECONDS)
        return str(json.loads(said)["status"]["token"])
    except (OSError, subprocess.SubprocessError, KeyError, TypeError, ValueError) as error:
        raise Unavailable(
            f"The kubeconfig's exec plugin gave no token ({error}). Try it with kubectl."
        ) from None
