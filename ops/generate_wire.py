"""Generate libs/moorage_wire from protos/. With --check, fail if it is out of date."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WIRE = ROOT / "libs" / "moorage_wire"


def generate(folder: Path) -> dict[str, str]:
    protos = sorted((ROOT / "protos" / "moorage_wire").glob("*.proto"))
    with_services = [proto for proto in protos if "\nservice " in proto.read_text()]
    # protoc looks for grpclib's plugin on PATH.
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'protos'}"]
    subprocess.run([*protoc, f"--python_out={folder}", f"--pyi_out={folder}", *protos], check=True)
    subprocess.run([*protoc, f"--grpclib_python_out={folder}", *with_services], check=True, env=env)
    return {file.name: file.read_text() for file in (folder / "moorage_wire").iterdir()}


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
