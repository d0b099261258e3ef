# `ops/dev RECIPE` installs what is missing, then runs the recipe.

set positional-arguments

export PATH := justfile_directory() / ".venv/bin:" + env_var("PATH")

_list:
    @just --list --unsorted

# Start Moorage in a throw-away home, run some real jobs, and stop
demo:
    @python -m ops.demo

# Run every check; arguments go to pytest
test *args: lint types
    @python -m tests.support.kubernetes_programs
    @python -m tests.support.browser
    python -m pytest -rfEs --numprocesses=2 --dist=loadgroup "$@"

# Only install, which ops/dev has done by now
setup:
    @echo "Ready. Next: source .venv/bin/activate && moorage up --detach"

# Check style, formatting, import contracts, and that generated files are fresh
lint:
    ruff check .
    ruff format --check .
    lint-imports
    python ops/generate_wire.py --check
    python ops/lock.py --check

# Check types strictly
types:
    python -m mypy

# Generate libs/moorage_wire and docs/asyncapi.yaml from protos/
protos:
    python ops/generate_wire.py

# Store a backup with every kind of event in tests/formats; after a release, give it a new, later NAME
fixture *name:
    python -m tests.formats "$@"

# Refresh the lock files after editing pyproject.toml; --upgrade also moves the pins forward
lock *args:
    python ops/lock.py "$@"

# Measure against the targets; --help lists the benchmarks
bench *args:
    @python -m ops.bench "$@"

# Draw the comparisons with peers, from files that `bench --json` printed
plot *args:
    @python -m ops.bench.plot "$@"

# Strike a replicated installation with real faults, and check every promise; --help lists the options
faults *args:
    @python -m ops.faults "$@"

# See that memory and disk level off under a steady load with short retention; takes 20 minutes
soak *args:
    @python -m ops.soak "$@"

# Run many seeds of the deterministic simulation, as in `simulation 1-10000`
simulation *args:
    @python -m tests.simulation "$@"

# Run a command beside a real kubelet; --help says what that needs
kubelet *args:
    @python -m ops.kubelet "$@"

# Run Armada's own programs against Moorage; --help says what that needs
armada *args:
    @python -m ops.armada "$@"
