"""All that the scheduler knows. Only `moorage_core.apply` changes it."""

from collections import OrderedDict

import numpy as np

from moorage_core.columns import Column
from moorage_core.demand import STATE_COUNT, Lines, Queues, Shapes
from moorage_core.fleet import BUILT_IN_RESOURCES, Executor, Nodes
from moorage_core.jobs import Jobs, holds_node
from moorage_core.references import DEFAULT_QUEUE
from moorage_core.table import Interned, add_rows
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model


class State:
    def __init__(self) -> None:
        # Of the last commit.
        self.position = 0
        self.time_us = 0
        self.epoch = 0
        self.leader = ""
        self.next_job = 1
        self.spec_floor = 0
        # Command id to the time and the encoded reply, oldest first.
        self.receipts: OrderedDict[bytes, tuple[int, bytes]] = OrderedDict()

        self.resources: Interned[str] = Interned(*BUILT_IN_RESOURCES)
        self.nodes = Nodes()
        self.queues = Queues()
        self.queues.save(model.Queue(name=DEFAULT_QUEUE, weight=1.0))
        self.jobs = Jobs()
        self.users: Interned[str] = Interned()
        self.job_sets: Interned[str] = Interned()
        self.shapes = Shapes()
        self.lines = Lines()

        # Counts that let derived indexes see what is stale: rows, lines and shapes were renumbered;
        # a job left or rejoined its line other than by being submitted or placed.
        self.renumberings = 0
        self.reshuffles = 0

    def line_for(self, terms: log.Terms, user: str) -> int:
        return self.lines.number(
            self.queues.number(terms.queue),
            self.users.intern(user),
            self.shapes.number(terms.shape, self.resources),
            terms.priority,
            terms.gang_size,
            terms.time_limit_us,
        )

    def describe_line(self, line: int) -> log.Line:
        lines = self.lines
        terms = log.Terms(
            queue=self.queues.names.keys[lines.queue[line]],
            shape=self.shapes.described(lines.shape[line]),
            priority=lines.priority[line],
            gang_size=lines.gang_size[line],
            time_limit_us=lines.time_limit_us[line],
        )
        return log.Line(terms=terms, user=self.users.keys[lines.user[line]])

    def reintern(self, lines: list[log.Line], job_sets: list[str]) -> None:
        """Starts lines, shapes and job sets afresh, for jobs whose columns index the given lists."""
        self.shapes, self.lines = Shapes(), Lines()
        self.shapes.learn_resources(self.resources)
        self.users, self.job_sets = Interned(), Interned(*job_sets)
        for line in lines:
            self.line_for(line.terms, line.user)
        self.queues.jobs[:] = 0
        self.count(slice(None), 1)
        self.renumberings += 1

    def change_executor(self, change: log.ExecutorChanged) -> None:
        known = len(self.resources)
        for name in sorted({name for entry in change.nodes for name in entry.node.capacity}):
            self.resources.intern(name)
        if (width := len(self.resources)) > known:
            self.nodes.widen("capacity", width)
            self.nodes.widen("used", width)
            self.queues.widen("used", width)
            self.shapes.learn_resources(self.resources)
        self.nodes.change_executor(change, self.resources)

    def queue_of(self, rows: Column | slice) -> Column:
        queues: Column = self.lines.queue[self.jobs.line[rows]]
        return queues

    def requests_of(self, rows: Column) -> Column:
        requests: Column = self.shapes.request[self.lines.shape[self.jobs.line[rows]]]
        return requests

    def in_gang(self, rows: Column) -> Column:
        ganged: Column = self.lines.gang_size[self.jobs.line[rows]] > 1
        return ganged

    def rows_on(self, executor: Executor) -> Column:
        """The jobs that hold one of its nodes."""
        rows = np.flatnonzero(holds_node(self.jobs.state))
        own: Column = rows[self.nodes.executor[self.jobs.node[rows]] == executor.number]
        return own

    def unfinished_jobs(self) -> int:
        return int(self.queues.jobs[:, : model.SUCCEEDED].sum())

    def count(self, rows: Column | slice, sign: int) -> None:
        np.add.at(
            self.queues.jobs.reshape(-1), self.queue_of(rows) * STATE_COUNT + self.jobs.state[rows], sign
        )

    def book(self, rows: Column, sign: int) -> None:
        """Charges the jobs to their nodes and queues, or with -1 releases them."""
        requests = self.requests_of(rows)
        self.nodes.book(self.jobs.node[rows], requests, self.jobs.devices[rows], sign)
        add_rows(self.queues.used, self.queue_of(rows), requests * sign)
