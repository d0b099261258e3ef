"""A channel with credentials for armada-client, and small jobs to submit through it."""

from collections.abc import Callable
from typing import Any

import grpc
from armada_client.armada.submit_pb2 import JobSubmitRequestItem
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core


def channel_to(address: str, authorization: str) -> Any:
    def intercept(_: object, proceed: Callable[..., object], details: Any, request: object) -> object:
        return proceed(details._replace(metadata=[("authorization", authorization)]), request)

    kinds = {
        "intercept_unary_unary": grpc.UnaryUnaryClientInterceptor,
        "intercept_unary_stream": grpc.UnaryStreamClientInterceptor,
        "intercept_stream_stream": grpc.StreamStreamClientInterceptor,
    }
    interceptors = [type("Credentials", (kind,), {name: intercept})() for name, kind in kinds.items()]
    return grpc.intercept_channel(grpc.insecure_channel(address), *interceptors)


def a_container(
    *command: str, name: str = "main", cpu: str = "100m", memory: str = "32Mi", **fields: Any
) -> core.Container:
    amounts: Any = {"cpu": {"string": cpu}, "memory": {"string": memory}}
    resources = core.ResourceRequirements(requests=amounts, limits=amounts)
    return core.Container(name=name, image="busybox", args=command, resources=resources, **fields)


def a_job(script: str = "true", cpu: str = "100m", pod: Any = None, **fields: Any) -> JobSubmitRequestItem:
    pod_spec = core.PodSpec(**{"containers": [a_container("sh", "-c", script, cpu=cpu)], **(pod or {})})
    return JobSubmitRequestItem(**{"namespace": "team", "pod_spec": pod_spec, **fields})
