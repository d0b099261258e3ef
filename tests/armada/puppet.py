"""An executor that does only what a test tells it to."""

import itertools
import queue
import time

from moorage_platform.home import Home
from moorage_wire import executor_pb2 as protocol
from moorage_wire import model_pb2 as model
from tests.support.armada_jobs import channel_to

_numbers = itertools.count(1)


class Puppet:
    """Only pods with `pod` among their fields land on its nodes."""

    def __init__(self, installation, nodes=("n1", "n2")):
        self.name = f"puppet-{next(_numbers)}"
        self.pod = {
            "nodeSelector": {"puppet": self.name},
            "tolerations": [{"key": "puppet", "operator": "Exists"}],
        }
        self._batches, self._leases = itertools.count(1), []
        described = [
            model.Node(
                name=name,
                capacity={"cpu": 1000, "memory": 1 << 30},
                labels={"puppet": self.name},
                taints={"puppet": ""},
                runs_images=True,
                runs_pods=True,
            )
            for name in nodes
        ]
        self._outgoing = queue.Queue()
        self._outgoing.put(
            protocol.FromExecutor(hello={"executor": self.name, "instance": "one", "nodes": described})
        )
        self._outgoing.put(protocol.FromExecutor(credit=100))
        home = Home(installation.home)
        self._channel = channel_to(home.endpoints()["executor_grpc"], f"Bearer {home.token('executor')}")
        connect = self._channel.stream_stream(
            "/moorage.v1.Executors/Connect",
            protocol.FromExecutor.SerializeToString,
            protocol.ToExecutor.FromString,
        )
        self._incoming = connect(iter(self._outgoing.get, None))
        next(self._incoming)

    def lease(self):
        """Waits for the next. Returns the attempt, the node's name and the spec."""
        while not self._leases:
            leases = next(self._incoming).leases
            self._leases += [
                ((job, attempt), leases.node_names[node], leases.specs[spec])
                for job, attempt, node, spec in zip(
                    leases.job, leases.attempt, leases.node, leases.spec, strict=True
                )
            ]
        return self._leases.pop(0)

    def stop(self):
        """Waits for an order to stop one attempt."""
        while not (stops := next(self._incoming).stops).job:
            pass
        return stops.job[0], stops.attempt[0]

    def report(self, attempt, cause=0, exit_code=-1, started=True, detail="", **pod):
        now_us = int(time.time() * 1e6)
        reports = protocol.Reports(
            batch=next(self._batches),
            job=attempt[:1],
            attempt=attempt[1:],
            started_us=[now_us * started],
            ended_us=[now_us if cause else 0],
            cause=[cause],
            exit_code=[exit_code],
            detail={0: detail} if detail else {},
            pods={0: model.PodReport(**pod)} if pod else {},
        )
        self._outgoing.put(protocol.FromExecutor(reports=reports))

    def close(self):
        self._outgoing.put(None)
        self._channel.close()
