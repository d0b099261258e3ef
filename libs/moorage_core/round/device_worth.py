"""What the free part of one GPU is worth, given the fractions that jobs ask for.

Packing the fractions into the fewest devices is the cutting-stock problem (Gilmore and Gomory, 1961). Its
linear programme prices each fraction, in devices. A free part is worth the dearest fractions that it holds,
so a placement that belongs to the best packing costs just its own price, and any other costs more.
"""

from functools import lru_cache

import numpy as np

from moorage_core.columns import Column
from moorage_core.quantities import MILLI

_SIZES = 24
_PIVOTS = 10 * _SIZES
_TOLERANCE = 1e-9


def device_worth(sizes: Column, counts: Column) -> Column:
    """By the thousandths that are free, from 0 to 1,000. `sizes` ascend, and are below 1,000."""
    if sizes.size > _SIZES:
        # Neighbours are merged into the largest of them, in groups of about equal counts.
        group = (counts.cumsum() - counts) * _SIZES // counts.sum()
        starts = np.flatnonzero(np.diff(group, prepend=-1))
        sizes, counts = np.maximum.reduceat(sizes, starts), np.add.reduceat(counts, starts)
    return _solved(tuple(sizes.tolist()), tuple(counts.tolist()))


@lru_cache(maxsize=4)
def _solved(sizes: tuple[int, ...], counts: tuple[int, ...]) -> Column:
    """The simplex method, over fillings of a device that are found as they are needed."""
    milli, demand = np.array(sizes, int), np.array(counts, float)
    # Of the basis, in which at first each size has devices of its own.
    inverse = np.diag(1 / (MILLI // milli))
    for _ in range(_PIVOTS):
        prices = inverse.sum(axis=0)
        worth = _dearest_fillings(sizes, prices.tolist())
        if worth[MILLI] <= 1 + _TOLERANCE:
            break
        direction = inverse @ _dearest_filling(milli, prices, worth)
        steps = np.where(direction > _TOLERANCE, inverse @ demand / direction.clip(_TOLERANCE), np.inf)
        leaving = steps.argmin()
        pivot = inverse[leaving] / direction[leaving]
        inverse -= np.outer(direction, pivot)
        inverse[leaving] = pivot
    # Rounded, so that equal prices tie.
    scaled: Column = (worth * MILLI / max(1, worth[MILLI])).round(3)
    scaled[MILLI] = MILLI
    return scaled


def _dearest_fillings(sizes: tuple[int, ...], prices: list[float]) -> Column:
    """A knapsack of each capacity."""
    worth = np.zeros(MILLI + 1)
    for size, price in zip(sizes, prices, strict=True):
        copies = 1
        while copies * size <= MILLI and price > worth[size] * (copies == 1):
            np.maximum(
                worth[copies * size :], worth[: -copies * size] + copies * price, out=worth[copies * size :]
            )
            copies *= 2
    return worth


def _dearest_filling(sizes: Column, prices: Column, worth: Column) -> Column:
    """How many of each size."""
    filling, left = np.zeros(sizes.size), MILLI
    while worth[left] > 0:
        chosen = np.where((sizes <= left) & (prices > 0), worth[left - sizes] + prices, -1).argmax()
        filling[chosen] += 1
        left -= sizes[chosen]
    return filling
