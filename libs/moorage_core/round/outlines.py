"""Kernel parts for outlines: an amount of CPU, memory and GPUs, rounded down into one word.

Each resource has a run of bits, one more for each doubling. What fits a node has no bit that the node's
outline lacks, so a search passes over full nodes many at a time, without reading their amounts.
"""

import numpy as np

from moorage_core.limits import MIB
from moorage_core.quantities import MILLI
from moorage_core.resources import CPU_COLUMN, GPU_COLUMN, JOBS_COLUMN, MEMORY_COLUMN
from moorage_core.round.jit import part
from moorage_core.round.structs import Indices, IntGrid

_BLOCK = 64


@part
def doublings(amount: int, least: int, bits: int) -> int:
    run = 0
    for bit in range(bits):
        run |= int(amount >= least << bit) << bit
    return run


@part
def outline_of(amounts: IntGrid, row: int) -> int:
    """For a demand, what is free, or a vector."""
    outline = int(amounts[row, JOBS_COLUMN] > 0)
    outline = outline << 11 | doublings(amounts[row, CPU_COLUMN], MILLI // 8, 11)
    outline = outline << 12 | doublings(amounts[row, MEMORY_COLUMN], 256 * MIB, 12)
    return outline << 7 | doublings(amounts[row, GPU_COLUMN], MILLI // 8, 7)


@part
def next_that_covers(outlines: Indices, start: int, stop: int, wanted: int) -> int:
    """The first place from `start` whose outline has all the bits of `wanted`, or `stop`."""
    bits = np.int32(wanted)
    while start < stop and outlines[start] & bits != bits:
        start += 1
        # With a fixed length, unsigned indices and no branch, this loop becomes a few vector instructions.
        while start % _BLOCK == 0 and start + _BLOCK <= stop:
            covers = False
            for step in range(_BLOCK):
                covers |= np.int32(outlines[np.uint64(start + step)] & bits) == bits
            if covers:
                break
            start += _BLOCK
    return start
