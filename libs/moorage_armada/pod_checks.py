"""Checks a pod that came ready-made through the native API, whose sender could have written anything."""

from collections.abc import Sequence

from armada_client.armada import submit_pb2 as armada
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core
from google.protobuf.message import DecodeError

from moorage_armada import pod_rules
from moorage_armada.exposure import check_exposure
from moorage_armada.pod_terms import requests_of
from moorage_core.admission import spec_field
from moorage_core.errors import InvalidInput
from moorage_core.terms import parse_request
from moorage_wire import model_pb2 as model


def check_pods(specs: Sequence[model.JobSpec]) -> None:
    for index, spec in enumerate(specs):
        if spec.HasField("pod"):
            try:
                _check(spec)
            except DecodeError:
                raise InvalidInput(f"{spec_field(index, len(specs))}pod: its bytes are malformed.") from None
            except InvalidInput as error:
                raise InvalidInput(f"{spec_field(index, len(specs))}pod: {error}") from None


def _check(spec: model.JobSpec) -> None:
    if spec.pod.name or spec.pod.services or spec.pod.ingresses:
        raise InvalidInput("only a lease has a name, services and ingresses. Leave them out.")
    pod = core.PodSpec.FromString(spec.pod.spec)
    if not pod.containers:
        raise InvalidInput("it has no containers. Give it one.")
    for name, amount in requests_of(pod).items():
        if amount > parse_request(name, spec.scheduling.resources.get(name, "0")):
            raise InvalidInput(f"it requests more {name} than its job does. Give the job as much.")
    if spec.pod.origin:
        check_exposure(armada.JobSubmitRequestItem.FromString(spec.pod.origin))
        pod_rules.settle(pod)
