"""A pod gains nothing by coming through the native API."""

import pytest
from armada_client.armada.submit_pb2 import JobSubmitRequest

from moorage_armada.pod_checks import check_pods
from moorage_armada.submissions import specs_for
from moorage_core.errors import InvalidInput
from moorage_wire import model_pb2 as model
from tests.armada_executor.polling import an_item


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"pod": {"services": [b""]}}, "only a lease has"),
        ({"pod": {"spec": b"\xff"}}, "malformed"),
        ({"pod": {"origin": b"\xff"}}, "malformed"),
        ({"scheduling": {"resources": {"cpu": "100m"}}}, "more cpu than its job"),
    ],
)
def test_a_spec_that_armadas_api_could_not_have_made_is_refused(change, words):
    specs = specs_for(JobSubmitRequest(queue="q", job_set_id="s", job_request_items=[an_item(), an_item()]))
    check_pods(specs)
    specs[1].MergeFrom(model.JobSpec(**change))
    with pytest.raises(InvalidInput, match=rf"specs\[1\]\.pod: .*{words}"):
        check_pods(specs)
