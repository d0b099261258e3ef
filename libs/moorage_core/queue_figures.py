"""Queues' figures as columns. A message for each of thousands takes long, so each is made on demand."""

from collections.abc import Sequence

import numpy as np

from moorage_core.columns import U4, Column, pack, unpack
from moorage_core.lifecycle import queue_state_name
from moorage_core.queues import Queues, amounts_of
from moorage_wire import api_pb2 as api
from moorage_wire import web_pb2 as web

_F8 = np.dtype("<f8")


def grid_of(cells: Column, width: int = 0) -> web.Grid:
    """With further empty columns, up to `width`."""
    rows, columns = cells.nonzero()
    places = rows * (width or cells.shape[1]) + columns
    return web.Grid(places=pack(places, U4), values=pack(cells[rows, columns], _F8))


class QueueFigures:
    """`queues` gives the settings, and may be of another moment than the table."""

    def __init__(self, table: web.QueueTable, queues: Queues) -> None:
        self._queues = queues
        self._rows = {name: row for row, name in enumerate(table.queues[:])}
        self._resources, self._is_shared = table.resources[:], table.is_shared[:]
        self._holds = table.holds[:]

        def cells(grid: web.Grid, width: int) -> Column:
            flat = np.zeros(len(self._rows) * width)
            flat[unpack(grid.places, U4)] = unpack(grid.values, _F8)
            return flat.reshape(len(self._rows), width)

        self._used, self._demand, self._deserved = (
            cells(grid, len(self._resources)) for grid in (table.used, table.demand, table.deserved)
        )
        self._held_by, self._shares = cells(table.held_by, len(self._holds)), cells(table.shares, 2)
        self._jobs, self._own_jobs = cells(table.jobs, 2), cells(table.own_jobs, 2)

    @property
    def names(self) -> list[str]:
        return [name for name in self._rows if name in self._queues.saved]

    def report(self, name: str) -> api.QueueReport:
        saved, row = self._queues.saved[name], self._rows[name]
        (queued, running), (share, past_share) = self._jobs[row].tolist(), self._shares[row].tolist()
        cap, held_by = amounts_of(saved.cap), zip(self._holds, self._held_by[row].tolist(), strict=True)
        report = api.QueueReport(
            name=name,
            parent=saved.parent,
            pool=self._queues.pool_of(name),
            state=queue_state_name(saved),
            queued=int(queued),
            running=int(running),
            used=self._amounts(self._used[row]),
            demand=self._amounts(self._demand[row]),
            guarantee=amounts_of(saved.guarantee),
            deserved={**self._amounts(self._deserved[row]), **amounts_of(saved.deserved)},
            cap=cap,
            share=share,
            past_share=past_share,
            held_by={hold: int(jobs) for hold, jobs in held_by if jobs},
        )
        # What is capped shows its use, though it be no share of anything.
        for capped in cap.keys() & self._resources:
            report.used[capped] = self._used[row, self._resources.index(capped)]
        return report

    def demand(self, names: Sequence[str]) -> dict[str, float]:
        return self._amounts(self._demand[self._rows_of(names)].sum(axis=0))

    def own_jobs(self, names: Sequence[str]) -> tuple[Column, Column]:
        """Queued, and leased or running."""
        queued, running = self._own_jobs[self._rows_of(names)].T
        return queued, running

    def largest(self, names: Sequence[str], resource: str, count: int) -> list[str]:
        """By use, then by demand, and then in the order given."""
        if resource not in self._resources:
            return list(names[:count])
        cells = self._rows_of(names), self._resources.index(resource)
        return [names[at] for at in np.lexsort((-self._demand[cells], -self._used[cells]))[:count]]

    def _rows_of(self, names: Sequence[str]) -> Column:
        return np.fromiter(map(self._rows.__getitem__, names), np.int64, len(names))

    def _amounts(self, row: Column) -> dict[str, float]:
        entries = zip(self._resources, row.tolist(), self._is_shared, strict=True)
        return {name: amount for name, amount, is_shared in entries if amount and is_shared}
