"""Generate libs/moorage_wire and docs/asyncapi.yaml from protos/. With --check, fail if they are stale."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from armada_client.armada import event_pb2, job_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorSet

ROOT = Path(__file__).resolve().parent.parent
WIRE = ROOT / "libs" / "moorage_wire"
# How protoc's output names the modules of the files that armada-client brings.
_WHEEL_MODULE = re.compile(r"(?<![\w.'\"/])(?=(armada|k8s\.io)\b[\w.]*(_pb2\b| import \w+_pb2\b))")


def wheel_descriptors() -> bytes:
    """armada-client has no .proto files. With these, ours can import "armada/..." and "k8s.io/..."."""
    files, waiting = FileDescriptorSet(), [event_pb2.DESCRIPTOR, job_pb2.DESCRIPTOR]
    while waiting:
        file = waiting.pop()
        if all(file.name != known.name for known in files.file):
            files.file.add().ParseFromString(file.serialized_pb)
            waiting += file.dependencies
    return files.SerializeToString()


def generate(folder: Path) -> dict[str, str]:
    protos = sorted((ROOT / "protos" / "moorage_wire").glob("*.proto"))
    with_services = [proto for proto in protos if "\nservice " in proto.read_text()]
    # protoc looks for grpclib's plugin on PATH.
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'protos'}"]
    (descriptors := folder / "wheel.pb").write_bytes(wheel_descriptors())
    protoc.append(f"--descriptor_set_in={descriptors}")
    subprocess.run([*protoc, f"--python_out={folder}", f"--pyi_out={folder}", *protos], check=True)
    subprocess.run([*protoc, f"--grpclib_python_out={folder}", *with_services], check=True, env=env)
    written = (folder / "moorage_wire").iterdir()
    return {file.name: _WHEEL_MODULE.sub("armada_client.", file.read_text()) for file in written}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        fresh = generate(Path(folder))
    stored = {file.name: file.read_text() for file in WIRE.glob("[!_]*.py*")}
    if "--check" in sys.argv:
        if fresh != stored:
            sys.exit("libs/moorage_wire does not match protos/. Run: just protos")
        return
    for name in stored.keys() - fresh.keys():
        (WIRE / name).unlink()
    for name, text in fresh.items():
        (WIRE / name).write_text(text)


if __name__ == "__main__":
    main()
    # In a process of its own, since it imports what was just written.
    sys.exit(subprocess.call([sys.executable, ROOT / "ops" / "generate_asyncapi.py", *sys.argv[1:]]))
