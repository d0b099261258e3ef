"""How soon an api whose memory is capped refuses oversized, over-nested and inflating requests."""

import resource
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc
import psutil

from moorage import InvalidInput, JobSpec, LimitExceeded
from moorage_core import limits
from moorage_platform.home import Home
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from ops.bench.figures import NEVER, Sample, Target, require
from ops.bench.installations import with_host_executor
from ops.bench.options import Options
from ops.bench.workload import await_success
from tests.system.inside import tracebacks

# On top of what the idle api has.
_HEADROOM_BYTES = 512 * limits.MIB
_QUICKLY = Target("<=", 1000)
_NATIVE, _ARMADA = "/moorage.v1.Moorage/Submit", "/api.Submit/SubmitJobs"
_ROOM = limits.REQUEST_BYTES - 64
_AT_ONCE = 64


def measure(options: Options) -> Iterator[Sample]:
    with with_host_executor() as (installation, client):
        home, served = Home(installation.home), psutil.Process(installation.pid("api"))
        idle = served.memory_info()
        served.rlimit(resource.RLIMIT_DATA, (idle.data + _HEADROOM_BYTES,) * 2)
        send = partial(_refusal_seconds, home)
        for _ in range(options.repeats):
            for name, (method, request, compressed) in _requests().items():
                yield Sample(name, 1e3 * send(method, request, compressed), "ms", _QUICKLY)
            for name, source in _POLICIES.items():
                yield Sample(name, 1e3 * _timed(partial(client.apply_policy, source)), "ms", _QUICKLY)
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            started, case = time.perf_counter(), _requests()["4 MiB of empty specs, in 4 KiB of gzip"]
            list(threads.map(lambda _: send(*case), range(_AT_ONCE)))
            yield Sample(f"{_AT_ONCE} inflating requests at once", time.perf_counter() - started, "s")
        await_success(client, client.submit(JobSpec(["true"])))
        survived = installation.pid("api") == served.pid and not tracebacks(installation)
        yield Sample("crashes and tracebacks of the api", not survived, target=NEVER)
        yield Sample("growth of its peak memory", (_peak_bytes(served) - idle.rss) / limits.MIB, "MiB")


_POLICIES = {
    "a policy of 30,000 nested lists": "actions: " + "[" * 30_000 + "]" * 30_000,
    "a policy whose aliases multiply": "a0: &a0 [x]\n"
    + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)),
}


def _requests() -> dict[str, tuple[str, bytes, bool]]:
    """The method, the message, and whether gRPC is to compress it."""
    specs = api.SubmitRequest.DESCRIPTOR.fields_by_name["specs"].number
    after = model.JobSpec.DESCRIPTOR.fields_by_name["after"].number
    empty_specs = _field(specs, b"") * (_ROOM // 2)
    one = _field(after, b"")
    sweep = model.Array(grid=[model.Parameter(name=f"p{n}", step=1, count=10**6) for n in range(8)])
    inflating_array = api.SubmitRequest(specs=[model.JobSpec(command=["true"], array=sweep)])
    # Armada's request has its jobs in field 3, a job its pods in 7, and a pod its containers in 2.
    queue_and_set = _field(1, b"default") + _field(2, b"set")
    return {
        "64 MiB": (_NATIVE, bytes(64 * limits.MIB), False),
        "32 MiB of zeros, in 32 KiB of gzip": (_NATIVE, bytes(32 * limits.MIB), True),
        "groups nested 1,000,000 deep": (_NATIVE, b"\x7b" * 10**6 + b"\x7c" * 10**6, False),
        "4 MiB of empty specs, in 4 KiB of gzip": (_NATIVE, empty_specs, True),
        "4 MiB of empty dependencies in one spec": (_NATIVE, _field(specs, one * (_ROOM // len(one))), False),
        "a sweep of 10^48 tasks": (_NATIVE, inflating_array.SerializeToString(), False),
        "Armada: 4 MiB of empty jobs": (_ARMADA, queue_and_set + _field(3, b"") * (_ROOM // 2), False),
        "Armada: 4 MiB of empty pods": (
            _ARMADA,
            queue_and_set + _field(3, _field(7, b"") * (_ROOM // 2)),
            False,
        ),
        "Armada: 4 MiB of empty containers": (
            _ARMADA,
            queue_and_set + _field(3, _field(7, _field(2, b"") * (_ROOM // 2))),
            False,
        ),
    }


def _field(number: int, data: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _refusal_seconds(home: Home, method: str, request: bytes, compressed: bool) -> float:
    """The sender's own time to compress is in it."""
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    with grpc.insecure_channel(home.endpoints()["grpc"], options) as channel:
        started = time.perf_counter()
        try:
            channel.unary_unary(method)(
                request,
                metadata=[("authorization", f"Bearer {home.token('api')}")],
                compression=grpc.Compression.Gzip if compressed else None,
            )
        except grpc.RpcError as refusal:
            expected = refusal.code().name in ("INVALID_ARGUMENT", "RESOURCE_EXHAUSTED", "UNAVAILABLE")
            require(expected, f"{method} failed with {refusal.code().name}: {refusal.details()}")
            return time.perf_counter() - started
    raise AssertionError(f"{method} accepted it")


def _timed(refused: Callable[[], object]) -> float:
    started = time.perf_counter()
    try:
        refused()
    except (InvalidInput, LimitExceeded):
        return time.perf_counter() - started
    raise AssertionError("it was accepted")


def _peak_bytes(process: psutil.Process) -> int:
    with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
        return 1024 * next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
