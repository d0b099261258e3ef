"""Heaps, and their kernel parts."""

from moorage_core.round.jit import part
from moorage_core.round.structs import (
    Floats,
    Indices,
    Ints,
    Struct,
)


class Heaps(Struct):
    """Binary min-heaps that lie side by side, ordered by rank and then by age."""

    start: Ints  # [heap]
    size: Ints  # [heap]
    rank: Floats  # [entry]
    age: Indices  # [entry]
    item: Indices  # [entry]


@part
def put(heaps: Heaps, entry: int, rank: float, age: int, item: int) -> None:
    heaps.rank[entry] = rank
    heaps.age[entry] = age
    heaps.item[entry] = item


@part
def move(heaps: Heaps, source: int, target: int) -> None:
    put(heaps, target, heaps.rank[source], heaps.age[source], heaps.item[source])


@part
def precedes(heaps: Heaps, entry: int, rank: float, age: int) -> bool:
    return bool(heaps.rank[entry] < rank or (heaps.rank[entry] == rank and heaps.age[entry] < age))


@part
def append(heaps: Heaps, heap: int, rank: float, age: int, item: int) -> None:
    """Out of order until `heapify`."""
    put(heaps, heaps.start[heap] + heaps.size[heap], rank, age, item)
    heaps.size[heap] += 1


@part
def sift_down(heaps: Heaps, heap: int, place: int) -> None:
    start, size = heaps.start[heap], heaps.size[heap]
    rank, age, item = heaps.rank[start + place], heaps.age[start + place], heaps.item[start + place]
    while 2 * place + 1 < size:
        child = start + 2 * place + 1
        if child + 1 < start + size and precedes(heaps, child + 1, heaps.rank[child], heaps.age[child]):
            child += 1
        if not precedes(heaps, child, rank, age):
            break
        move(heaps, child, start + place)
        place = child - start
    put(heaps, start + place, rank, age, item)


@part
def heapify(heaps: Heaps, heap: int) -> None:
    for place in range(heaps.size[heap] // 2 - 1, -1, -1):
        sift_down(heaps, heap, place)


@part
def pop(heaps: Heaps, heap: int) -> int:
    start = heaps.start[heap]
    item = heaps.item[start]
    heaps.size[heap] -= 1
    move(heaps, start + heaps.size[heap], start)
    sift_down(heaps, heap, 0)
    return int(item)
