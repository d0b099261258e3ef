"""All that the scheduler knows. Only `moorage_core.apply` changes it."""

import itertools
from collections import OrderedDict
from collections.abc import Iterable

import numpy as np

from moorage_core.columns import Claimed, Column
from moorage_core.demand import Dependencies, Lines, Shapes
from moorage_core.directory import Directory
from moorage_core.fleet import Executor, Nodes
from moorage_core.gangs import Gatherings
from moorage_core.jobs import Jobs
from moorage_core.locality.catalogue import Catalogue
from moorage_core.queues import STATE_COUNT, Queues
from moorage_core.references import DEFAULT_QUEUE, EVERYONE
from moorage_core.reliability import Reliability, kin_of
from moorage_core.resources import GPU_COLUMN, JOBS_COLUMN, Resources, is_implied
from moorage_core.table import Interned, add_rows, blocks_of, keep_used, renumber
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

# That of the shipped policy "default", which holds until another is applied.
DEFAULT_HALF_LIFE_US = 12 * 3600 * 1_000_000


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
        self.policy = log.PolicyApplied(half_life_us=DEFAULT_HALF_LIFE_US)

        self.pause = log.PauseSwitched()
        self.restores: list[log.Restored] = []

        self.resources = Resources({})
        self.nodes = Nodes()
        self.reliability = Reliability()
        self.queues = Queues()
        anyone_submits = model.Permission(subjects=[model.Subject(group=EVERYONE)], verbs=[model.VERB_SUBMIT])
        self.queues.save(
            model.Queue(name=DEFAULT_QUEUE, weight=1.0, access=model.Access(permissions=[anyone_submits]))
        )
        self.directory = Directory()
        self.jobs = Jobs()
        # In the order in which they were made. The members of a gang are consecutive.
        self.claims = Claimed.of(log.Claimed())
        # When each move of the hour up to the latest was ordered.
        self.moved_us: Column = np.zeros(0, np.int64)
        self.dependencies = Dependencies()
        self.data = Catalogue()
        # Every version of each, oldest first.
        self.applications: dict[str, list[model.Application]] = {}
        self.retry_policies: dict[str, model.RetryPolicy] = {}
        self.gatherings = Gatherings()
        self.users: Interned[str] = Interned()
        self.job_sets: Interned[str] = Interned()
        self.shapes = Shapes()
        self.lines = Lines()

        # For the round's indexes: how many events could have let a job start; how often rows, lines,
        # shapes or columns were renumbered; and, once a planner asks for them, the rows that changed.
        self.stirrings = 0
        self.renumberings = 0
        self.changed_rows: list[Column] | None = None
        # For the dependencies' index: how often users have rerun jobs; and the jobs that have ended.
        self.reruns = 0
        self.ended_jobs: list[Column] | None = None

    def line_for(self, terms: log.Terms, user: str, surplus_of: int = 0, limited_with: int = 0) -> int:
        line = log.Line(terms=terms, user=user, surplus_of=surplus_of, limited_with=limited_with)
        return self.number_lines([line])[0]

    def number_lines(self, lines: Iterable[log.Line]) -> list[int]:
        """Adds those that are new, all at once. It takes the messages apart."""
        numbers, new = [], list[log.Line]()
        intern, known = self.lines.encoded.intern, self.lines.size
        for line in lines:
            line.terms.job_set = ""
            numbers.append(intern(line.SerializeToString(deterministic=True)))
            if numbers[-1] == known + len(new):
                new.append(line)
        if new:
            self._add_lines(new)
        return numbers

    def restore_lines(self, lines: Iterable[log.Line], job_sets: Iterable[str]) -> None:
        """For a job DB that indexes these, and nothing else that is derived from it."""
        self.job_sets = Interned(*job_sets)
        self.number_lines(lines)
        for block in blocks_of(self.jobs.size):
            self.count(block, 1)
        self._rebook()

    def keep_jobs(self, is_kept: Column) -> None:
        """Forgets the other rows, which must have ended, and all that only they refer to."""
        jobs, lines = self.jobs, self.lines
        for block in blocks_of(jobs.size):
            self.count(block.start + np.flatnonzero(~is_kept[block]), -1)
        jobs.keep(np.flatnonzero(is_kept))
        self.job_sets = keep_used(self.job_sets, jobs.job_set)
        lines.keep(renumber(jobs.line, lines.size))
        self.users = keep_used(self.users, lines.user)
        self.shapes.keep(renumber(lines.shape, self.shapes.size))
        self.arrange_resources()
        self.renumberings += 1
        if self.changed_rows:
            self.changed_rows.clear()

    def arrange_resources(self) -> None:
        """Leaves the columns that the policy, the nodes and the shapes call for."""
        before, requested = self.resources, np.count_nonzero(self.shapes.request, axis=0).tolist()
        resources = Resources(self.policy.floating)
        for name in sorted(self.nodes.resource_names()):
            resources.intern(name)
        for name in itertools.compress(before.keys, requested):
            if is_implied(name):
                resources.intern(name)
        if (resources.keys, resources.floating) == (before.keys, before.floating):
            return
        self.resources = resources
        gone = [column for column, name in enumerate(before.keys) if name not in resources.numbers]
        self.shapes.unknown |= self.shapes.request[:, gone].any(axis=1)
        sources = [before.numbers.get(name) for name in resources.keys]
        self.shapes.arrange("request", sources)
        self.queues.arrange("past", sources)
        self._measure()
        self._rebook()

    def change_executor(self, change: log.ExecutorChanged) -> None:
        nodes = self.nodes
        self._add_resources(name for entry in change.nodes for name in entry.node.capacity)
        busy = np.flatnonzero(nodes.used[:, JOBS_COLUMN])
        models = nodes.gpu_model[busy]
        nodes.change_executor(change, self.resources)
        self.reliability.records.extend(nodes.size - self.reliability.records.size)
        self.queues.widen("gpus", len(nodes.models))
        if (nodes.gpu_model[busy] != models).any():
            self._rebook()

    def queue_of(self, rows: Column | slice) -> Column:
        # `take` is several times quicker than indexing, when the indices are few and not int64.
        return self.lines.queue.take(self.jobs.line[rows])

    def requests_of(self, rows: Column) -> Column:
        return self.shapes.request.take(self.lines.shape.take(self.jobs.line[rows]), axis=0)

    def in_gang(self, rows: Column) -> Column:
        ganged: Column = self.lines.gang_size.take(self.jobs.line[rows]) > 1
        return ganged

    def is_essential(self, rows: Column) -> Column:
        """Members that their gang cannot do without."""
        essential: Column = self.in_gang(rows) & ~self.lines.surplus[self.jobs.line[rows]]
        return essential

    def unit_of(self, rows: Column) -> Column:
        """The row that keeps each one's count of retries: its gang's first, or its own."""
        units: Column = rows - self.jobs.member[rows] * self.is_essential(rows)
        return units

    def save_application(self, application: model.Application) -> None:
        versions = self.applications.setdefault(application.name, [])
        versions[application.version - 1 :] = [model.Application.FromString(application.SerializeToString())]

    def save_retry_policy(self, policy: model.RetryPolicy) -> None:
        self.retry_policies[policy.name] = model.RetryPolicy.FromString(policy.SerializeToString())

    def rows_on(self, executor: Executor) -> Column:
        """The jobs that hold one of its nodes."""
        if not self.nodes.used[list(executor.nodes.values()), JOBS_COLUMN].any():
            return np.zeros(0, np.int64)
        rows = self.jobs.placed_rows()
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
        amounts, queues = self.requests_of(rows), self.queue_of(rows)
        if sign < 0:
            np.negative(amounts, out=amounts)
        nodes, devices = self.jobs.node[rows], self.jobs.devices[rows]
        self.nodes.book(nodes, amounts, devices)
        add_rows(self.queues.used, queues, amounts)
        if np.count_nonzero(devices):
            cells = queues * self.queues.gpus.shape[1] + self.nodes.gpu_model[nodes]
            np.add.at(self.queues.gpus.reshape(-1), cells, amounts[:, GPU_COLUMN])

    def _add_lines(self, lines: list[log.Line]) -> None:
        all_terms = [line.terms for line in lines]
        shapes, owners = [terms.shape for terms in all_terms], []
        encoded = [shape.SerializeToString(deterministic=True) for shape in shapes]
        numbers = self.shapes.numbers(
            encoded, shapes, lambda names: self._add_resources(filter(is_implied, names))
        )
        for line, terms in zip(lines, all_terms, strict=True):
            owners.append((terms.queue, line.user))
            terms.queue = ""
            terms.ClearField("shape")
        self.lines.add(
            lines,
            shape=numbers,
            queue=[self.queues.number(queue) for queue, _ in owners],
            user=[self.users.intern(user) for _, user in owners],
            submitter=[self.reliability.submitters.number(*owner) for owner in owners],
            kin=[kin_of(*owner, shape) for owner, shape in zip(owners, encoded, strict=True)],
        )

    def _add_resources(self, names: Iterable[str]) -> Resources:
        if new := sorted(set(names) - self.resources.numbers.keys()):
            for name in new:
                self.resources.intern(name)
            self._measure()
        return self.resources

    def _measure(self) -> None:
        self.nodes.measure(self.resources)
        self.shapes.measure(self.resources)
        self.queues.set_width("used", len(self.resources))
        self.queues.set_width("past", len(self.resources))

    def _rebook(self) -> None:
        held = self.jobs.placed_rows()
        # A node may have shrunk under jobs that still hold its upper devices.
        self.nodes.widen("device_used", int(self.jobs.devices[held].max(initial=0)).bit_length())
        for bookings in (self.nodes.used, self.nodes.device_used, self.queues.used, self.queues.gpus):
            bookings[:] = 0
        self.book(held, 1)
