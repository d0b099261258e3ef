"""The nodes' room as it would be after some moves, with an undo log. Nothing else is changed."""

from typing import NamedTuple

import numpy as np

from moorage_core.columns import Column, device_list
from moorage_core.quantities import MILLI
from moorage_core.resources import GPU_COLUMN
from moorage_core.round.trial import Trial


class Spot(NamedTuple):
    node: int
    devices: int


def room_of(vectors: Column, width: int) -> Column:
    """Vectors as [column of Shapes.demand, node], in which a fit is a plain comparison."""
    devices = vectors[:, width:]
    return np.vstack((vectors[:, :width].T, (devices == MILLI).sum(axis=1), devices.max(axis=1))).clip(0)


class Sketch:
    def __init__(self, trial: Trial) -> None:
        self._trial, self._width, nodes = trial, trial.width, trial.nodes
        # Room that other jobs are still leaving is not counted on, as a move would have to wait for it.
        self.unclaimed: Column = nodes.now + np.minimum(nodes.soon, 0)
        self.vectors: Column = np.minimum(self.unclaimed, nodes.now + nodes.soon + nodes.later)
        self.room = room_of(self.vectors, self._width)
        self._undo: list[tuple[int, Column]] = []
        # By row: the jobs taken off their nodes, and where those and any others are put.
        self.lifted: dict[int, Spot] = {}
        self.placed: dict[int, Spot] = {}

    def mark(self) -> tuple[int, int, int]:
        return len(self._undo), len(self.lifted), len(self.placed)

    def undo(self, mark: tuple[int, int, int]) -> None:
        while len(self._undo) > mark[0]:
            self._set(*self._undo.pop())
        for entries, size in ((self.lifted, mark[1]), (self.placed, mark[2])):
            while len(entries) > size:
                entries.popitem()

    def shape_of(self, row: int) -> int:
        return int(self._trial.lines.shape[self._trial.rows.line[row]])

    def spot_of(self, row: int) -> Spot:
        return Spot(int(self._trial.rows.node[row]), int(self._trial.rows.devices[row]))

    def holding(self, row: int, devices: int) -> Column:
        demand, vector = self._trial.shapes.demand[self.shape_of(row)], np.zeros(self.vectors.shape[1], int)
        vector[: self._width] = demand[: self._width]
        vector[self._width :][device_list(devices)] = min(demand[GPU_COLUMN], MILLI)
        return vector

    def lift(self, row: int) -> None:
        spot = self.lifted[row] = self.spot_of(row)
        self._add(spot.node, self.holding(row, spot.devices))

    def put(self, row: int, spot: Spot) -> None:
        self.placed[row] = spot
        self._add(spot.node, -self.holding(row, spot.devices))

    def release_reservation(self, node: int) -> None:
        nodes = self._trial.nodes
        before = self.unclaimed[node]
        self._add(node, before - np.minimum(before, nodes.now[node] + nodes.soon[node] + nodes.later[node]))

    def fitting(self, shape: int, room: Column | None = None) -> Column:
        """bool[node], whatever the shape's node rules say."""
        room, demand = self.room if room is None else room, self._trial.shapes.demand[shape]
        fits = np.ones(room.shape[1], bool)
        for column in demand.nonzero()[0].tolist():
            fits &= room[column] >= demand[column]
        return fits

    def shortage(self, shape: int) -> Column:
        """Per node, the fractions of the shape's demands that it lacks, summed."""
        demand = self._trial.shapes.demand[shape]
        columns = demand.nonzero()[0]
        lacking: Column = (1 - self.room[columns] / demand[columns, None]).clip(0).sum(axis=0)
        return lacking

    def devices_for(self, shape: int, vector: Column) -> int | None:
        """As the round chooses them. None if the vector does not hold the shape."""
        demand, amounts = self._trial.shapes.demand[shape].tolist(), vector.tolist()
        if any(need > max(0, have) for need, have in zip(demand[: self._width], amounts, strict=False)):
            return None
        share, wanted = min(demand[GPU_COLUMN], MILLI), -(-demand[GPU_COLUMN] // MILLI)
        roomy = sorted((free, place) for place, free in enumerate(amounts[self._width :]) if free >= share)
        return sum(1 << place for _, place in roomy[:wanted]) if len(roomy) >= wanted else None

    def has_room_at(self, row: int, spot: Spot) -> bool:
        return bool((self.holding(row, spot.devices) <= self.vectors[spot.node].clip(0)).all())

    def _add(self, node: int, change: Column) -> None:
        self._undo.append((node, self.vectors[node].copy()))
        self._set(node, self.vectors[node] + change)

    def _set(self, node: int, vector: Column) -> None:
        self.vectors[node] = vector
        amounts = [max(0, amount) for amount in vector.tolist()]
        devices = amounts[self._width :]
        self.room[:, node] = [*amounts[: self._width], devices.count(MILLI), max(devices)]
