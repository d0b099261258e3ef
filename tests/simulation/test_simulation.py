"""MOORAGE_SIMULATION_SEEDS chooses other seeds: one ("17"), or a range ("100-999")."""

import os
from collections import Counter
from functools import cache

import pytest

from moorage_core import snapshot
from moorage_core.draft import Draft
from moorage_core.state import State
from tests.simulation.control_plane import FencedLog
from tests.simulation.simulation import Simulation

_FIRST, _, _LAST = os.environ.get("MOORAGE_SIMULATION_SEEDS", "1-20").partition("-")


def simulate(seed: int) -> FencedLog:
    simulation = Simulation(seed)
    try:
        simulation.run()
    except Exception as error:
        error.add_note(f"Replay with: MOORAGE_SIMULATION_SEEDS={seed} pytest tests/simulation -k invariants")
        raise
    return simulation.log


@cache
def seen_with(seed: int) -> Counter[str]:
    stream = simulate(seed)
    return stream.checker.seen + Counter(fenced=stream.refusals)


@pytest.mark.parametrize("seed", range(int(_FIRST), int(_LAST or _FIRST) + 1))
def test_the_invariants_hold_through_faults_and_every_job_ends(seed):
    assert seen_with(seed)["leader_elected"]


def test_a_seed_repeats_exactly():
    assert simulate(1).commits == simulate(1).commits


def test_the_faults_reach_the_rare_paths():
    rare = {
        "EXECUTOR_LOST",
        "EXECUTOR_CLEARING",
        "CAUSE_GANG_RESTART",
        "CAUSE_EXITED",
        "CAUSE_CANCELLED",
        "CAUSE_PREEMPTED",
        "CAUSE_DRAINED",
        "CAUSE_NOT_NEEDED",
        "gated",
        "reopened",
        "amended",
        "forgotten",
        "fenced",
    }
    seen = Counter()
    for seed in range(1, 200):
        seen += seen_with(seed)
        if rare <= seen.keys():
            break
    assert rare <= seen.keys()


def forget_receipts(monkeypatch):
    monkeypatch.setattr(Draft, "receipt", lambda draft, command_id: None)


def book_nothing(monkeypatch):
    monkeypatch.setattr(State, "book", lambda state, rows, sign: None)


def lose_receipts_in_snapshots(monkeypatch):
    restore = snapshot.restore

    def restore_badly(data):
        state = restore(data)
        state.receipts.clear()
        return state

    monkeypatch.setattr(snapshot, "restore", restore_badly)


@pytest.mark.parametrize(
    ("plant", "finding"),
    [
        (forget_receipts, "twice|a refused job"),
        (book_nothing, "overfilled"),
        (lose_receipts_in_snapshots, "replay differs|twice"),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, plant, finding):
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=finding) as caught:
        for seed in range(100):
            simulate(seed)
    assert "MOORAGE_SIMULATION_SEEDS=" in caught.value.__notes__[0]
