"""What ops/dev runs: installs what is missing, then becomes `just`. It needs only the standard library."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "libs"), str(ROOT / "services")]

from moorage_cli.local.install import Archives, install_servers, installing  # noqa: E402
from moorage_cli.local.programs import library_folders, package_command, version_of  # noqa: E402
from moorage_core.errors import MoorageError  # noqa: E402

VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
JUST = VENV / "bin" / "just"
OLDEST_JUST = (1, 14)


def main(arguments: list[str]) -> None:
    locks = (
        ["requirements.lock"] if arguments[:1] == ["demo"] else ["requirements.lock", "requirements-dev.lock"]
    )
    with installing() as archives:
        install_packages(locks, archives)
        install_just(archives)
        install_servers(archives)
    os.execv(JUST, ["just", f"--justfile={ROOT / 'Justfile'}", *arguments])


def install_packages(locks: list[str], archives: Archives) -> None:
    stamps = {VENV / f"{lock}.installed": _fingerprint(lock) for lock in locks}
    if PYTHON.exists() and all(stamp.exists() and stamp.read_text() == stamps[stamp] for stamp in stamps):
        return
    print(f"Installing Python packages in {VENV}", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(VENV, clear=True, symlinks=True)
    _install_pip(archives)
    _run(PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-r", "ops/installer.lock")

    uv: list[str | Path] = [PYTHON, "-m", "uv", "pip", "install", "--quiet", "--python", PYTHON]
    # Where pip has been told about a mirror or a certificate, uv must be told too.
    env = {"UV_SYSTEM_CERTS": "1", **_pip_settings_for_uv(), **os.environ}
    _run(*uv, "--require-hashes", "--compile-bytecode", *(f"--requirement={lock}" for lock in locks), env=env)
    _run(*uv, "--no-deps", "--no-build-isolation", "--reinstall", "--editable", ".", env=env)
    _run(PYTHON, "-m", "compileall", "-q", "libs", "services")
    for stamp, fingerprint in stamps.items():
        stamp.write_text(fingerprint)


def install_just(archives: Archives) -> None:
    if version_of(JUST, {}) >= OLDEST_JUST:
        return
    JUST.unlink(missing_ok=True)
    if (on_path := shutil.which("just")) and version_of(Path(on_path), dict(os.environ)) >= OLDEST_JUST:
        JUST.symlink_to(on_path)
        return
    print(f"Installing just in {VENV}", file=sys.stderr)
    root = VENV / "just"
    command = [str(root / "usr" / "bin" / "just")]
    try:
        if archives.system.version("just") >= OLDEST_JUST:
            archives.system.unpack(["just"], root)
        else:
            # It needs a newer C library than Debian 12's. Its children do not inherit the loader's options.
            archives.debian_13.unpack(["just", "libc6", "libgcc-s1"], root)
            libraries = library_folders(root)[0]
            command[:0] = [str(next(Path(libraries).glob("ld-linux*"))), "--library-path", libraries]
    except MoorageError as error:
        raise MoorageError(
            f"Could not install just: {error}\nInstall it with:\n  {package_command('just')}\n"
            "or, where the system has no such package:\n  cargo install --locked just"
        ) from None
    JUST.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    JUST.chmod(0o755)


def _install_pip(archives: Archives) -> None:
    if _output(PYTHON, "-m", "pip", "--version") or _output(PYTHON, "-m", "ensurepip"):
        return
    # Debian leaves ensurepip out of python3, but has pip's wheel as a package.
    with tempfile.TemporaryDirectory() as folder:
        try:
            archives.system.unpack(["python3-pip-whl"], Path(folder))
        except MoorageError as error:
            command = package_command("python3-pip", **{"apt-get": "python3-venv"})
            raise MoorageError(f"Could not install pip: {error}\nInstall it with:\n  {command}") from None
        wheel = next(Path(folder).rglob("pip-*.whl"))
        _run(PYTHON, wheel / "pip", "install", "--quiet", "--no-index", wheel)


def _pip_settings_for_uv() -> dict[str, str]:
    variables = {"index-url": "UV_DEFAULT_INDEX", "cert": "SSL_CERT_FILE"}
    settings = {}
    for line in sorted(_output(PYTHON, "-m", "pip", "config", "list").splitlines(), reverse=True):
        key, _, value = line.partition("=")
        if variable := variables.get(key.rpartition(".")[2]):
            settings[variable] = value.strip("'")  # The environment's (":env:") sort last, and win.
    return settings


def _fingerprint(lock: str) -> str:
    contents = [(ROOT / name).read_bytes() for name in (lock, "ops/installer.lock", "pyproject.toml")]
    return hashlib.sha256(b"".join([bytes(ROOT), *contents])).hexdigest()


def _output(*command: str | Path) -> str:
    """Empty if the command fails."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return "" if done.returncode else done.stdout


def _run(*command: str | Path, env: dict[str, str] | None = None) -> None:
    if subprocess.run(command, cwd=ROOT, env=env, check=False).returncode:
        raise MoorageError(
            f"Set-up failed. To repeat the step, run in {ROOT}:\n  {shlex.join(map(str, command))}"
        )


if __name__ == "__main__":
    main(sys.argv[1:])
