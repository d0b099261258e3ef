"""What the SDK makes of a spec before anything is sent."""

import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from moorage import InvalidInput, JobSpec, LimitExceeded, Submission
from moorage.batches import Batch
from moorage.encoding import encode_one
from moorage.selection import references
from moorage_core import limits

NOT_UTF8 = b"caf\xe9".decode(errors="surrogateescape")


def encoded(**fields):
    return encode_one(JobSpec(**{"command": ["true"], **fields})).specs[0]


def test_python_values_are_accepted_where_they_are_natural():
    spec = encoded(
        command=("cat", Path("/etc/hostname")),
        env={"DATA": Path("/data")},
        cpu=0.5,
        memory=2**30,
        time_limit=timedelta(hours=1),
        grace="1m30s",
        array=range(5, 8),
    )
    assert list(spec.command) == ["cat", "/etc/hostname"]
    assert dict(spec.env) == {"DATA": "/data"}
    assert dict(spec.scheduling.resources) == {"cpu": "0.5", "memory": "1073741824"}
    assert (spec.scheduling.time_limit_seconds, spec.grace_seconds) == (3600, 90)
    assert (spec.array.start, spec.array.count) == (5, 3)


def test_a_gpu_model_becomes_a_selector():
    scheduling = encoded(gpus="a100,h100:8").scheduling
    assert scheduling.resources["gpu"] == "8"
    assert [(rule.key, list(rule.values)) for rule in scheduling.selectors] == [
        ("gpu-model", ["a100", "h100"])
    ]


def test_selectors_and_tolerations_in_both_spellings():
    rules = encoded(
        selectors=["zone=a,b", "zone!=c", "ssd", "!spot"], tolerations=["spot", "team="]
    ).scheduling
    assert [(rule.key, list(rule.values), rule.negated) for rule in rules.selectors] == [
        ("zone", ["a", "b"], False),
        ("zone", ["c"], True),
        ("ssd", [], False),
        ("spot", [], True),
    ]
    assert [(rule.key, rule.HasField("value")) for rule in rules.tolerations] == [
        ("spot", False),
        ("team", True),
    ]
    assert encoded(selectors={"zone": "ab"}, tolerations={"spot": None}) == encoded(
        selectors="zone=ab", tolerations=["spot"]
    )


def test_the_working_directory_is_the_callers_unless_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert encoded().working_directory == str(tmp_path)
    assert encoded(working_directory="runs").working_directory == str(tmp_path / "runs")
    assert encoded(working_directory="").working_directory == ""
    tmp_path.rmdir()
    assert encoded().working_directory == ""


@pytest.mark.parametrize(
    ("fields", "blamed"),
    [
        ({"command": "echo hello"}, "command"),
        ({"command": None}, "command"),
        ({"command": ["sleep", 1]}, "command[1]"),
        ({"command": ["cat", NOT_UTF8]}, "command[1]"),
        ({"name": 7}, "name"),
        ({"key": NOT_UTF8}, "key"),
        ({"queue": ["a"]}, "queue"),
        ({"env": {"SEED": 1}}, "env.SEED"),
        ({"env": ["A=1"]}, "env"),
        ({"cpu": float("nan")}, "resources.cpu"),
        ({"cpu": True}, "resources.cpu"),
        ({"memory": -1}, "resources.memory"),
        ({"memory": 10**5000}, "resources.memory"),
        ({"gpus": ":8"}, "gpus"),
        ({"cpu": 1, "resources": {"cpu": 2}}, "resources.cpu"),
        ({"selectors": ["zone="]}, "selectors"),
        ({"selectors": ["!zone=a"]}, "selectors"),
        ({"tolerations": [None]}, "tolerations"),
        ({"priority": 2**40}, "priority"),
        ({"priority": 1.5}, "priority"),
        ({"time_limit": "10"}, "time_limit"),
        ({"grace": float("inf")}, "grace"),
        ({"nodes": 0}, "nodes"),
        ({"array": range(0)}, "array"),
        ({"array": range(0, 10, 2)}, "array"),
        ({"array": range(2**70)}, "array"),
        ({"array": 10}, "array"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_protobuf_would_reject_is_refused_by_field_name(fields, blamed):
    with pytest.raises(InvalidInput) as refusal:
        Batch([JobSpec(["true"]), JobSpec(**{"command": ["true"], **fields})])
    assert str(refusal.value).startswith(f"specs[1].{blamed}: ")


def test_an_oversized_spec_names_its_largest_field():
    with pytest.raises(LimitExceeded, match=r"^env: "):
        encoded(env={"BLOB": "x" * limits.SPEC_BYTES})


def test_specs_of_one_batch_do_not_borrow_each_others_settings():
    specs = [
        JobSpec(["a"], resources={"x": 1}, env={"A": "1"}, name="a"),
        JobSpec(["b"], resources={"x": 2}),
        JobSpec(["c"], resources={"x": 1}),
        JobSpec(["d"], array=range(2)),
        JobSpec(["e"], selectors=["ssd"]),
        JobSpec(["f"]),
    ]
    assert list(Batch(specs).parts[0].specs) == [encode_one(spec).specs[0] for spec in specs]


@pytest.mark.parametrize(
    ("count", "fields", "sizes"),
    [
        (limits.SPECS_PER_REQUEST + 1, {}, [limits.SPECS_PER_REQUEST, 1]),
        (3, {"array": range(limits.JOBS_PER_REQUEST // 2)}, [2, 1]),
        (50, {"env": {"BLOB": "x" * 100_000}}, [41, 9]),
    ],
)
def test_a_batch_is_split_at_each_limit_and_keeps_its_order(count, fields, sizes):
    parts = Batch([JobSpec(["echo", str(index)], **fields) for index in range(count)]).parts
    assert [len(part.specs) for part in parts] == sizes
    assert max(part.ByteSize() for part in parts) < limits.REQUEST_BYTES
    assert [int(spec.command[1]) for part in parts for spec in part.specs] == list(range(count))


def test_neighbouring_submissions_are_named_as_one_range():
    submissions = [Submission(1, 1, False), Submission(2, 5, False), Submission(9, 1, False)]
    assert references([*submissions, 10, "big"]) == ["10", "big", "1-6", "9"]


def test_the_sdk_and_the_jobs_command_stay_light():
    program = "import sys, moorage_cli.main, moorage_cli.job_commands; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "nats", "rich", "anyio", "asyncpg", "opentelemetry"} & set(loaded)
