import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage_core import limits
from moorage_core.admission import prepare
from moorage_core.errors import InvalidInput, LimitExceeded
from moorage_core.quantities import format_amount, parse_amount, parse_duration
from moorage_wire import model_pb2 as model
from tests.support.world import a_job


@pytest.mark.parametrize(
    ("resource", "text", "amount"),
    [
        ("cpu", "1500m", 1500),
        ("cpu", " .5 ", 500),
        ("gpu", "0.25", 250),
        ("memory", "1.5Gi", 1610612736),
        ("memory", "2 GB", 2_000_000_000),
        ("memory", "512MiB", 512 << 20),
        ("scratch", "1e9", 10**9),
        ("scratch", "1E3", 1000),
    ],
)
def test_quantities_are_exact(resource, text, amount):
    assert parse_amount(resource, text, "field") == amount


@pytest.mark.parametrize(
    "text", ["", "12XB", "-1", "1,5", "nan", "1e999", "2E", "٣", "512m", "1.5", "9" * 400]
)
def test_a_bad_quantity_is_refused_by_field(text):
    with pytest.raises(InvalidInput, match=r"^resources\.memory: "):
        prepare([a_job(memory=text)])


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(0, limits.AMOUNT))
def test_printed_cpus_read_back_the_same(millicores):
    assert parse_amount("cpu", format_amount("cpu", millicores), "cpu") == millicores


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("1h30m", 5400), ("2D", 172800), ("250ms", 0.25), ("0", 0)]
)
def test_durations(text, seconds):
    assert parse_duration(text, "--time") == seconds


@pytest.mark.parametrize("text", ["90", "1:30", "-5s", "", "99999d", "1w"])
def test_a_bad_duration_is_refused(text):
    with pytest.raises(InvalidInput, match="--time"):
        parse_duration(text, "--time")


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        (model.JobSpec(), "command"),
        (model.JobSpec(command=[" "]), "command"),
        (model.JobSpec(command=["a\0b"]), "command"),
        (model.JobSpec(command=["x" * 140_000]), "command"),
        (model.JobSpec(command=["x"], env={f"V{n}": "x" * 100_000 for n in range(3)}), "env"),
        (model.JobSpec(command=["x"], env={"A=B": ""}), "env"),
        (model.JobSpec(command=["x"], env={"CUDA_VISIBLE_DEVICES": "0"}), "env"),
        (model.JobSpec(command=["x"], working_directory="here"), "working_directory"),
        (model.JobSpec(command=["x"], grace_seconds=float("nan")), "grace_seconds"),
        (a_job(name="42"), "name"),
        (a_job(name="a\x1b[2J"), "name"),
        (a_job(gpu=1.5), r"resources\.gpu"),
        (a_job(cpu="0.0001"), r"resources\.cpu"),
        (a_job(queue="no spaces"), "queue"),
        (a_job(limit=-1), "time_limit_seconds"),
        (a_job(members=limits.GANG_SIZE + 1), "gang_size"),
        (a_job(members=2, array=2), "array"),
    ],
)
def test_one_bad_spec_refuses_the_request_and_names_its_field(spec, field):
    with pytest.raises((InvalidInput, LimitExceeded), match=rf"^specs\[1\]\.{field}: "):
        prepare([a_job(), spec])
