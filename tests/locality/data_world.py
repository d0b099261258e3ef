"""A world whose jobs make and read chunks."""

from moorage_core import snapshot
from moorage_core.leader import Leader
from moorage_wire import data_pb2 as wire
from moorage_wire import model_pb2 as model
from tests.support.world import World

GB = 10**9


def chunks(*placed):
    """Each a node and a size in GB. They are named c0, c1 and so on."""
    return [wire.Chunk(name=f"c{n}", node=node, size=int(size * GB)) for n, (node, size) in enumerate(placed)]


def needs(job, condition=model.AFTER_OUTPUT):
    return [model.Dependency(condition=condition, job=str(job))]


def reading(*sets, **fields):
    return wire.Locality(data=sets, **fields)


class DataWorld(World):
    def send(self, actor="ada", **order):
        if "submit" in order:  # The log's checker takes a spec block's second use for a repeat.
            order["submit"].spec_block = len(self.log) + 1
        return super().send(actor, **order)

    def register_data(self, name, *placed, **sender):
        request = wire.RegisterDataRequest(name=name, chunks=chunks(*placed))
        return self.send(register_data=request, **sender).data_set

    def produce(self, job, *placed, error=""):
        command = self.report_command(job, ended=True)
        command.report.reports.chunks[0].CopyFrom(wire.Chunks(chunks=chunks(*placed), error=error))
        self.step(command)

    def inputs(self, job):
        return self.send(list_chunks=wire.ListChunksRequest(name=str(job), inputs=True)).chunks.chunks

    def names_read_by(self, job):
        return [chunk.name for chunk in self.inputs(job)]

    def sets(self, **sender):
        return self.send(list_data=wire.ListDataRequest(), **sender).data_sets.sets

    def occupy(self, node, **amounts):
        return self.submit(selectors=[model.Selector(key="host", values=[node])], **amounts)

    def add_hosts(self, *places, **amounts):
        """Each place is "CLUSTER/RACK"."""
        for place in places:
            labels = dict(zip(("cluster", "rack"), place.split("/"), strict=True))
            self.add_nodes(labels={**labels, "host": f"n{self.state.nodes.size + 1}"}, **amounts)
        return self

    def failure(self):
        return self.events("cancelled")[-1].detail

    def restart_from_snapshot(self):
        self.leader = Leader(snapshot.restore(b"".join(snapshot.capture(self.state))))
