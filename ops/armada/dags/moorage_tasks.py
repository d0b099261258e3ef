"""Two tasks for the Armada operator. Airflow runs this file, in its own environment."""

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


amounts = {"cpu": {"string": "100m"}, "memory": {"string": "32Mi"}}
for name, script in (("succeeds", "sleep 2"), ("fails", "exit 3")):
    container = {
        "name": "main",
        "image": "busybox",
        "command": ["sh", "-c", script],
        "resources": {"requests": amounts, "limits": amounts},
    }
    with DAG(name, schedule=None):
        ArmadaOperator(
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
