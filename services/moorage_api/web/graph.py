"""Lays a pipeline out from left to right."""

import graphlib
import statistics
from collections import defaultdict
from typing import NamedTuple

from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model

BOX_WIDTH, BOX_HEIGHT = 168, 50
_COLUMN, _ROW, _MARGIN = BOX_WIDTH + 56, BOX_HEIGHT + 14, 4
_CONDITIONS = {
    model.AFTER_ANY: "once it has ended in any way",
    model.AFTER_FAILURE: "if it does not succeed",
    model.AFTER_OUTPUT: "for its output",
}


class Box(NamedTuple):
    step: api.Job
    x: int
    y: int


class Arrow(NamedTuple):
    path: str
    # Empty for the usual one, success.
    condition: str


class Graph(NamedTuple):
    boxes: list[Box]
    arrows: list[Arrow]
    width: int
    height: int


def lay_out(pipeline: api.Pipeline) -> Graph:
    steps = {step.group_first: step for step in pipeline.steps}
    parents: dict[int, list[int]] = {first: [] for first in steps}
    for edge in pipeline.edges:
        parents[edge.dependant].append(edge.parent)
    depth: dict[int, int] = {}
    columns = defaultdict(list)
    for first in graphlib.TopologicalSorter(parents).static_order():
        depth[first] = max((depth[parent] + 1 for parent in parents[first]), default=0)
        columns[depth[first]].append(first)

    rows, boxes = max(map(len, columns.values())), dict[int, Box]()

    def beside_parents(first: int) -> tuple[float, int]:
        return statistics.fmean([boxes[parent].y for parent in parents[first]] or [0]), first

    for at in range(len(columns)):
        # A column is centred, unless that would put it far down. By whole rows, which keeps the gaps clear.
        top = _MARGIN + min((rows - len(columns[at])) // 2, 2) * _ROW
        for row, first in enumerate(sorted(columns[at], key=beside_parents)):
            boxes[first] = Box(steps[first], _MARGIN + at * _COLUMN, top + row * _ROW)
    arrows = [
        Arrow(_curve(boxes[edge.parent], boxes[edge.dependant]), _CONDITIONS.get(edge.condition, ""))
        for edge in pipeline.edges
    ]
    width = (len(columns) - 1) * _COLUMN + BOX_WIDTH + 2 * _MARGIN
    return Graph(list(boxes.values()), arrows, width, rows * _ROW + _MARGIN)


def _curve(parent: Box, dependant: Box) -> str:
    x, y = parent.x + BOX_WIDTH, parent.y + BOX_HEIGHT // 2
    end_x, end_y = dependant.x - 2, dependant.y + BOX_HEIGHT // 2
    if dependant.x - parent.x == _COLUMN:
        return f"M{x} {y}C{x + 28} {y} {end_x - 28} {end_y} {end_x} {end_y}"
    # Along the gap under the row, so that it does not seem to come from a box on its way.
    lane = y + _ROW // 2
    away = f"M{x} {y}C{x + 24} {y} {x + 20} {lane} {x + 44} {lane}"
    return f"{away}H{end_x - 48}C{end_x - 24} {lane} {end_x - 30} {end_y} {end_x} {end_y}"
