"""Binary min-heaps that lie side by side in shared arrays, ordered by rank and then by age."""

from typing import NamedTuple

from moorage_core.columns import Column
from moorage_core.round.jit import part


class Heaps(NamedTuple):
    start: Column  # i8[heap]
    size: Column  # i8[heap]
    rank: Column  # f8[entry]
    age: Column  # i4[entry]: a row of the job DB
    item: Column  # i4[entry]


@part
def put(heaps: Heaps, entry: int, rank: float, age: int, item: int) -> None:
    heaps.rank[entry], heaps.age[entry], heaps.item[entry] = rank, age, item


@part
def copy(heaps: Heaps, source: int, target: int) -> None:
    put(heaps, target, heaps.rank[source], heaps.age[source], heaps.item[source])


@part
def precedes(heaps: Heaps, entry: int, rank: float, age: int) -> bool:
    return bool(heaps.rank[entry] < rank or (heaps.rank[entry] == rank and heaps.age[entry] < age))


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
        copy(heaps, child, start + place)
        place = child - start
    put(heaps, start + place, rank, age, item)


@part
def heapify(heaps: Heaps, heap: int) -> None:
    for place in range(heaps.size[heap] // 2 - 1, -1, -1):
        sift_down(heaps, heap, place)


@part
def drop_top(heaps: Heaps, heap: int) -> None:
    heaps.size[heap] -= 1
    copy(heaps, heaps.start[heap] + heaps.size[heap], heaps.start[heap])
    sift_down(heaps, heap, 0)
