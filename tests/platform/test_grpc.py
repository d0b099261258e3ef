"""Both gRPC ports, as another implementation of gRPC sees them."""

import gzip
import struct

import grpc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool
from grpclib.client import Channel
from grpclib.health.v1 import health_pb2 as health
from grpclib.reflection.v1 import reflection_pb2 as reflection

from moorage_core import limits
from moorage_core.errors import InvalidInput
from moorage_platform.home import Home, split_address
from moorage_platform.rpc_server import _inflate
from moorage_wire import api_pb2 as api
from moorage_wire import executor_pb2 as protocol
from moorage_wire import model_pb2 as model

SERVICES = {
    "grpc": api.DESCRIPTOR.services_by_name["Moorage"],
    "executor_grpc": protocol.DESCRIPTOR.services_by_name["Executors"],
}
SUBMIT = "moorage.v1.Moorage/Submit"


@pytest.fixture
def call(installation):
    home = Home(installation.home)

    def call(method, request, port="grpc", token=home.token("api"), compression=None):
        """The first answer, as bytes."""
        data = request if isinstance(request, bytes) else request.SerializeToString()
        metadata = [("authorization", f"Bearer {token}")] if token else []
        with grpc.insecure_channel(home.endpoints()[port], [("grpc.enable_http_proxy", 0)]) as channel:
            send = channel.stream_stream(f"/{method}")
            return next(send(iter([data]), metadata=metadata, compression=compression))

    return call


def refusal(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as refused:
        call(*arguments, **options)
    return refused.value.code().name


def a_request(padding):
    spec = model.JobSpec(command=["true", "x" * 100_000])
    return api.SubmitRequest(specs=[spec] * (padding // 100_000))


@pytest.mark.parametrize("port", SERVICES)
def test_every_method_needs_its_own_ports_token(installation, call, port):
    other = Home(installation.home).token("executor" if port == "grpc" else "api")
    for method in SERVICES[port].methods:
        for token in ("", "wrong" * 8, other):
            name = f"{SERVICES[port].full_name}/{method.name}"
            assert refusal(call, name, b"", port, token) == "UNAUTHENTICATED", name


@pytest.mark.parametrize("port", SERVICES)
def test_health_needs_no_token(call, port):
    for service in ("", SERVICES[port].full_name):
        answer = call("grpc.health.v1.Health/Check", health.HealthCheckRequest(service=service), port, "")
        assert health.HealthCheckResponse.FromString(answer).status == health.HealthCheckResponse.SERVING


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
@pytest.mark.parametrize("port", SERVICES)
def test_reflection_tells_enough_to_call_every_method(call, port, version):
    name, pool = SERVICES[port].full_name, descriptor_pool.DescriptorPool()

    def ask(**question):
        method = f"grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
        answer = call(method, reflection.ServerReflectionRequest(**question), port, "")
        return reflection.ServerReflectionResponse.FromString(answer)

    def learn(**question):
        data = ask(**question).file_descriptor_response.file_descriptor_proto[0]
        for dependency in descriptor_pb2.FileDescriptorProto.FromString(data).dependency:
            learn(file_by_filename=dependency)
        pool.AddSerializedFile(data)

    assert name in [service.name for service in ask(list_services="").list_services_response.service]
    learn(file_containing_symbol=name)
    assert list(pool.FindServiceByName(name).methods_by_name) == list(SERVICES[port].methods_by_name)


@pytest.mark.parametrize("compression", [None, grpc.Compression.Gzip])
def test_a_request_may_be_as_large_as_the_limit_and_no_larger(call, compression):
    assert refusal(call, SUBMIT, a_request(limits.REQUEST_BYTES + 100_000), compression=compression) == (
        "RESOURCE_EXHAUSTED"
    )
    request = a_request(limits.REQUEST_BYTES)
    answer = api.SubmitResponse.FromString(call(SUBMIT, request, compression=compression))
    assert len(answer.first_job) == len(request.specs)


def test_what_cannot_be_understood_is_refused(call):
    unknown_field = a_request(100_000).SerializeToString() + b"\xf8\x01\x01"
    assert refusal(call, SUBMIT, b"\xff\xff") == "INVALID_ARGUMENT"
    assert refusal(call, SUBMIT, unknown_field) == "INVALID_ARGUMENT"
    assert refusal(call, SUBMIT, a_request(100_000), compression=grpc.Compression.Deflate) == "INVALID_ARGUMENT"


def test_part_of_a_gzip_stream_is_not_taken_for_the_request():
    packed = gzip.compress(b"request")
    for body in (packed[:-4], packed + packed):
        with pytest.raises(InvalidInput, match="whole gzip"):
            _inflate(body)
