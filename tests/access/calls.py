"""Calls any method that a port serves, with a request that is made from its description."""

from contextlib import contextmanager

import grpc
from google.protobuf import descriptor_pool
from google.protobuf.message_factory import GetMessageClass
from grpclib.reflection.v1 import reflection_pb2 as reflection

import moorage_api.service  # noqa: F401
import moorage_executor_api.service  # noqa: F401 (between them, they load every description)


@contextmanager
def channel_to(address):
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


def open_call(channel, path, request, token):
    """The answers, as bytes. It may send more for as long as `request` yields."""
    requests = [request] if hasattr(request, "SerializeToString") else request
    metadata = [("authorization", f"Bearer {token}")] if token else []
    return channel.stream_stream(path)((one.SerializeToString() for one in requests), metadata=metadata)


def outcome(channel, path, request, token):
    """The status, and all that was said."""
    said = b""
    try:
        for answer in open_call(channel, path, request, token):
            said += answer
    except grpc.RpcError as error:
        return error.code().name, said + error.details().encode()
    return "OK", said


def methods_of(channel):
    """By what the port says that it serves."""
    path = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
    _, answer = outcome(channel, path, reflection.ServerReflectionRequest(list_services=""), "")
    names = [
        one.name
        for one in reflection.ServerReflectionResponse.FromString(answer).list_services_response.service
    ]
    return [method for name in names for method in descriptor_pool.Default().FindServiceByName(name).methods]


def path_of(method):
    return f"/{method.containing_service.full_name}/{method.name}"


def request_for(method, values=None):
    """With each text field that `values` names filled in, at any depth."""
    return _filled(GetMessageClass(method.input_type)(), values or {})


def _filled(message, values):
    for field in message.DESCRIPTOR.fields:
        if field.name not in values:
            if field.name in ("selection", "address", "job") and field.message_type:
                _filled(getattr(message, field.name), values)
        elif field.message_type:
            _filled(getattr(message, field.name), values)
        elif field.is_repeated:
            getattr(message, field.name).append(values[field.name])
        else:
            setattr(message, field.name, values[field.name])
    return message
