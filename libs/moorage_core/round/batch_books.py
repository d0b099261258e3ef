"""What the optimise action and its kernel parts hand each other."""

from moorage_core.round.structs import Floats, Indices, Ints, Masks, Struct

# Batch.task. RESTORE is PUT, but on the devices that are given.
LIFT, PUT, RESTORE, PRICE_SLOTS = range(4)


class Batch(Struct):
    task: int
    # Places in the plan, in the order in which they are put; and where to.
    entry: Ints
    node: Ints
    devices: Masks
    # What the policy's node costs come to for these.
    cost: float

    # To price: a shape, and how many copies of it at most on each node.
    shape: int
    depth: Ints
    # Each further copy that fits, by node, with what it costs after those before it.
    slot_node: Indices
    slot_price: Floats
    slot_devices: Masks
    slots: int
