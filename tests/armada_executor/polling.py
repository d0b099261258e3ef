"""Speaks as Armada's executor does: gzip, basic credentials, one snapshot a call, and no half-close."""

import base64
import queue
from typing import NamedTuple

import grpc
from armada_client.armada.submit_pb2 import RUNNING, JobSubmitRequestItem
from google.protobuf.empty_pb2 import Empty

from moorage_wire import armada_executor_pb2 as wire
from tests.support.waiting import wait_until


class Answer(NamedTuple):
    leases: list[wire.RunLease]
    cancels: list[str]


def quantities(**amounts):
    return {name: {"string": str(amount)} for name, amount in amounts.items()}


def a_node(name, cpu=4, **fields):
    return wire.SnapshotNode(name=name, allocatable=quantities(cpu=cpu, memory="8Gi", pods=110), **fields)


def an_item(pod=(), **fields):
    amounts = quantities(cpu=1, memory="1Gi")
    container = {
        "name": "main",
        "image": "tools:1",
        "ports": [{"containerPort": 80}],
        "securityContext": {"runAsUser": 0},
        "resources": {"requests": amounts, "limits": amounts},
    }
    return JobSubmitRequestItem(namespace="team", pod_spec={"containers": [container], **dict(pod)}, **fields)


def running(run):
    return wire.RunEvent(running={"run": run})


def succeeded(run):
    return wire.RunEvent(succeeded={"run": run})


def erred(run, terminal=True, **error):
    return wire.RunEvent(errors={"run": run, "errors": [{"terminal": terminal, **error}]})


class PollingExecutor:
    """Its one node has its name. It holds each run that it is leased, until the test says otherwise."""

    def __init__(self, name, address, token):
        self.name, self.address = name, address
        self.authorization = "basic " + base64.b64encode(f"{name}:{token}".encode()).decode()
        self.nodes, self.held = [a_node(name)], set()

    def poll(self, most=100, runs_on_node=None):
        snapshot = wire.Snapshot(executor=self.name, pool="default", nodes=self.nodes, most_leases=most)
        if self.nodes:
            snapshot.nodes[0].runs.update(dict.fromkeys(self.held, RUNNING) | (runs_on_node or {}))
        else:
            snapshot.other_runs.extend(self.held)
        requests = queue.SimpleQueue()
        requests.put(snapshot)
        try:
            with self._channel() as channel:
                call = channel.stream_stream(
                    "/executorapi.ExecutorApi/LeaseJobRuns",
                    wire.Snapshot.SerializeToString,
                    wire.Order.FromString,
                )
                *orders, last = call(iter(requests.get, None), metadata=self._metadata(), wait_for_ready=True)
        finally:
            requests.put(None)
        assert last.HasField("end")
        leases = [order.lease for order in orders if order.HasField("lease")]
        self.held |= {lease.run for lease in leases}
        return Answer(leases, sorted(run for order in orders for run in order.cancel.runs))

    def report(self, *events):
        with self._channel() as channel:
            call = channel.unary_unary(
                "/executorapi.ExecutorApi/ReportEvents", wire.RunEvents.SerializeToString, Empty.FromString
            )
            call(
                wire.RunEvents(job_sets=[{"events": events}]), metadata=self._metadata(), wait_for_ready=True
            )

    def start_one(self):
        [lease] = wait_until(lambda: self.poll().leases)
        self.report(running(lease.run))
        return lease.run

    def _metadata(self):
        return [("authorization", self.authorization)]

    def _channel(self):
        options = [("grpc.enable_http_proxy", 0), ("grpc.initial_reconnect_backoff_ms", 100)]
        return grpc.insecure_channel(self.address, options, grpc.Compression.Gzip)
