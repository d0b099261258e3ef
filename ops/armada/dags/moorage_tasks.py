"""Tasks for the Armada operator. Airflow runs this file, in its own environment."""

import os
from datetime import timedelta

import grpc
from airflow import DAG
from armada.model import GrpcChannelArgs
from armada.operators.armada import ArmadaOperator
from armada_client.armada.submit_pb2 import JobSubmitRequestItem


class Bearer(grpc.AuthMetadataPlugin):
    def __call__(self, context, callback):
        callback([("authorization", f"Bearer {os.environ['MOORAGE_TOKEN']}")], None)


class Interrupted(ArmadaOperator):
    """Its first try breaks off after submitting, as when a worker dies."""

    def _poll_for_termination(self, context, job):
        if context["ti"].try_number == 1:
            raise ConnectionError
        return super()._poll_for_termination(context, job)


amounts = {"cpu": {"string": "100m"}, "memory": {"string": "32Mi"}}
for name, script, operator in (
    ("succeeds", "sleep 2", ArmadaOperator),
    ("fails", "exit 3", ArmadaOperator),
    ("resumes", "sleep 2", Interrupted),
):
    container = {
        "name": "main",
        "image": "busybox",
        "command": ["sh", "-c", script],
        "resources": {"requests": amounts, "limits": amounts},
    }
    with DAG(name, schedule=None):
        operator(
            task_id="task",
            name=name,
            channel_args=GrpcChannelArgs(os.environ["MOORAGE_URL"], auth=Bearer()),
            armada_queue="work",
            job_set_prefix=name,
            job_request=JobSubmitRequestItem(namespace="default", pod_spec={"containers": [container]}),
            poll_interval=1,
            deferrable=False,
            reattach_policy="always",
            retries=1,
            retry_delay=timedelta(seconds=1),
        )
