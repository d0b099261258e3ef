"""Kernel parts that take planned jobs off their nodes, price the room, and put the jobs elsewhere."""

import numpy as np

from moorage_core.round.batch_books import LIFT, PRICE_SLOTS, RESTORE
from moorage_core.round.fragmentation import worth
from moorage_core.round.jit import part
from moorage_core.round.lists import attach, detach
from moorage_core.round.placing import book
from moorage_core.round.quotas import charge
from moorage_core.round.room import NODE_BITS, derive_free, fits, key_of
from moorage_core.round.trial import NEVER, Trial
from moorage_core.round.vectors import FOR_LONG, add, choose_devices, look


@part
def price_of(t: Trial, shape: int, node: int, devices: np.uint64) -> float:
    """What the greedy walk would reckon for one more job there."""
    price = float(key_of(t, node) >> NODE_BITS)
    if t.mix.kinds:
        look(t, node, FOR_LONG)
        before, vector = worth(t, node), t.search.vector
        add(t, vector.reshape((1, vector.size)), 0, shape, devices, -1)
        price += t.mix.weight * (before - worth(t, node))
    return price


@part
def lift(t: Trial) -> None:
    """The last first, so that each is priced as it would be when put."""
    plan, batch = t.plan, t.batch
    for place in range(batch.entry.size - 1, -1, -1):
        entry = batch.entry[place]
        row, node, devices = plan.row[entry], plan.node[entry], plan.devices[entry]
        charge(t, t.tree.used, row, node, -1)
        detach(t, row)
        book(t, row, node, devices, -1)
        batch.cost += price_of(t, t.lines.shape[t.rows.line[row]], node, devices)


@part
def put(t: Trial) -> None:
    plan, batch = t.plan, t.batch
    for place in range(batch.entry.size):
        entry, node = batch.entry[place], batch.node[place]
        row = plan.row[entry]
        shape = t.lines.shape[t.rows.line[row]]
        look(t, node, FOR_LONG)
        devices = batch.devices[place] if batch.task == RESTORE else choose_devices(t, node, shape)
        batch.cost += price_of(t, shape, node, devices)
        book(t, row, node, devices, 1)
        attach(t, row, node, devices)
        charge(t, t.tree.used, row, node, 1)
        plan.node[entry] = node
        plan.devices[entry] = devices


@part
def price_slots(t: Trial) -> None:
    batch, shape = t.batch, t.batch.shape
    batch.slots = 0
    for node in range(batch.depth.size):
        first = batch.slots
        while batch.slots - first < batch.depth[node] and fits(t, shape, node):
            look(t, node, FOR_LONG)
            devices = choose_devices(t, node, shape)
            batch.slot_node[batch.slots] = node
            batch.slot_devices[batch.slots] = devices
            batch.slot_price[batch.slots] = price_of(t, shape, node, devices)
            batch.slots += 1
            add(t, t.nodes.now, node, shape, devices, -1)
            derive_free(t, node)
        for slot in range(first, batch.slots):
            add(t, t.nodes.now, node, shape, batch.slot_devices[slot], 1)
        if batch.slots > first:
            derive_free(t, node)


@part
def rearrange(t: Trial) -> None:
    # No job of the batch is on reserved room.
    t.unit.ends_us = NEVER
    t.batch.cost = 0.0
    if t.batch.task == LIFT:
        lift(t)
    elif t.batch.task == PRICE_SLOTS:
        price_slots(t)
    else:
        put(t)
