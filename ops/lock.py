"""Pin the dependencies of pyproject.toml, with hashes. With --check, fail if a lock file is out of date.

Pins that still fit are kept. Other arguments go to `uv pip compile`, for example --upgrade.
"""

import hashlib
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RUNTIME = "requirements.lock"
# All end up in one environment, so the groups must agree with the runtime's pins.
SOURCES = {
    RUNTIME: ["pyproject.toml"],
    "requirements-dev.lock": ["--group=dev", f"--constraint={RUNTIME}"],
    "ops/installer.lock": [
        "--group=installer",
        f"--constraint={RUNTIME}",
        "--constraint=requirements-dev.lock",
    ],
}


def main(arguments: list[str]) -> None:
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text())
    python = pyproject["project"]["requires-python"]
    asked = repr([python, pyproject["project"]["dependencies"], pyproject["dependency-groups"]])
    header = (
        f"# Written by `just lock`, for dependencies {hashlib.sha256(asked.encode()).hexdigest()[:16]}.\n"
    )
    for name, sources in SOURCES.items():
        lock = ROOT / name
        if "--check" not in arguments:
            options = ["--universal", "--generate-hashes", "--no-header", "--quiet", f"--output-file={name}"]
            oldest = f"--python-version={python.removeprefix('>=')}"
            command = [sys.executable, "-m", "uv", "pip", "compile", *options, oldest, *sources, *arguments]
            if subprocess.run(command, cwd=ROOT, check=False).returncode:
                sys.exit(f"Could not resolve {name}. Loosen the requirement named above in pyproject.toml.")
            lock.write_text(header + lock.read_text())
        elif not lock.read_text().startswith(header):
            sys.exit(f"{name} does not match pyproject.toml. Run: just lock")


if __name__ == "__main__":
    main(sys.argv[1:])
