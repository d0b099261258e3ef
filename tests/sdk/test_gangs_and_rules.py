"""What the SDK makes of mixed gangs, node rules and queue settings, before anything is sent."""

import pytest

from moorage import Gang, InvalidInput, JobSpec
from moorage.batches import Batch
from moorage.encoding import encode_one
from moorage.queue_settings import encode_queue
from moorage_core import limits

LONE = JobSpec(["true"])
GANG = Gang([LONE, JobSpec(["work"], nodes=2), LONE])


def test_a_gang_that_would_straddle_two_requests_moves_whole_to_the_second():
    first, second = Batch([*[LONE] * (limits.SPECS_PER_REQUEST - 2), GANG, LONE]).parts
    assert len(first.specs) == limits.SPECS_PER_REQUEST - 2
    assert [spec.joins_gang for spec in second.specs] == [False, True, True, False]


@pytest.mark.parametrize(
    ("entry", "field"), [(0, "specs[2]"), (1, "specs[3].specs[0]"), (3, "specs[3].specs[2]"), (4, "specs[4]")]
)
def test_a_complaint_names_the_spec_as_the_caller_counts(entry, field):
    batch = Batch([GANG, JobSpec(["true"], array=range(limits.JOBS_PER_REQUEST - 4)), LONE, GANG, LONE])
    assert batch.renumbered(f"specs[{entry}].cpu: no.", 1) == f"{field}.cpu: no."


def test_specs_that_differ_only_in_rules_or_class_are_not_mixed_up():
    fields = {
        "priority_class": "low",
        "min_nodes": 1,
        "same": "rack",
        "near": "rack, block",
        "start_timeout": "1m",
        "host_ports": [80],
        "affinity": ["a>-1 b<3"],
    }
    [request] = Batch([LONE, *(JobSpec(["true"], **{name: fields[name]}) for name in fields)]).parts
    assert len({spec.SerializeToString() for spec in request.specs}) == len(fields) + 1
    above, below = request.specs[-1].scheduling.any_of[0].all_of
    assert (above.key, above.above, below.key, below.below) == ("a", -1, "b", 3)


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        (Gang([]), "specs"),
        (Gang([LONE, GANG]), "specs"),
        (Gang([LONE, JobSpec("one string")]), r"specs\[1\]\.command"),
        (JobSpec(["true"], selectors=["cores>=8"]), "selectors"),
        (JobSpec(["true"], affinity=["cores>1.5"]), "affinity"),
        (JobSpec(["true"], host_ports=[65_536]), "host_ports"),
        (JobSpec(["true"], min_nodes=0), "min_nodes"),
    ],
)
def test_a_bad_field_is_refused_by_name(spec, field):
    with pytest.raises(InvalidInput, match=f"^{field}: "):
        encode_one(spec)


def test_queue_settings_are_checked_by_name():
    assert encode_queue("a", {"cap": {"gpu": None}, "max_running": 0}).cap == {"gpu": "", "jobs": "0"}
    with pytest.raises(InvalidInput, match=r"cap\.jobs: is given twice"):
        encode_queue("a", {"max_running": 1, "cap": {"jobs": 2}})
    with pytest.raises(InvalidInput, match="'wieght' is no setting"):
        encode_queue("a", {"wieght": 2})
