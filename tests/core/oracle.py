"""The allocate action in plain Python, with no index and no memory between rounds."""

from collections import defaultdict

from moorage_wire import model_pb2 as model

COST_UNIT = 1 << 28
WEIGHTS = {"gpu": 4.0}


class Machine:
    def __init__(self, number, node, usable):
        self.number, self.node, self.usable = number, node, usable
        self.free = defaultdict(int, node.capacity)
        self.devices = [1000] * (node.capacity.get("gpu", 0) // 1000)

    def allows(self, shape):
        labels = self.node.labels
        for selector in shape.selectors:
            matches = selector.key in labels and (
                not selector.values or labels[selector.key] in selector.values
            )
            if matches == selector.negated:
                return False
        tolerated = all(
            any(t.key == key and (not t.HasField("value") or t.value == value) for t in shape.tolerations)
            for key, value in self.node.taints.items()
        )
        return self.usable and tolerated and (self.node.runs_images or not shape.needs_images)

    def devices_for(self, shape):
        """None if the shape does not fit."""
        if not self.allows(shape) or any(amount > self.free[name] for name, amount in shape.requests.items()):
            return None
        milli = shape.requests.get("gpu", 0)
        if 0 < milli < 1000:
            roomy = [(free, device) for device, free in enumerate(self.devices) if free >= milli]
            return [min(roomy)[1]] if roomy else None
        whole = [device for device, free in enumerate(self.devices) if free == 1000]
        return whole[: milli // 1000] if len(whole) >= milli // 1000 else None

    def book(self, shape, devices, sign):
        for name, amount in shape.requests.items():
            self.free[name] -= sign * amount
        for device in devices:
            self.devices[device] -= sign * min(shape.requests["gpu"], 1000)


def expected_placements(state):
    """{job: (node, device mask)} for one round."""
    jobs = state.jobs
    machines = [Machine(n, node, state.nodes.usable[n]) for n, node in enumerate(state.nodes.described)]
    used, units = defaultdict(lambda: defaultdict(int)), defaultdict(list)
    for row in range(jobs.size):
        terms = state.lines.described(jobs.line[row]).terms
        if jobs.state[row] in (model.LEASED, model.RUNNING):
            mask = int(jobs.devices[row])
            machines[jobs.node[row]].book(terms.shape, [d for d in range(64) if mask >> d & 1], 1)
            # A job that is being stopped holds its node, but no longer counts towards a share.
            charge(used[terms.queue], terms.shape, int(not jobs.cause[row]))
        elif (terms.gang_size == 1 or jobs.member[row] == 0) and all(
            jobs.state[row : row + terms.gang_size] == model.QUEUED
        ):
            units[terms.queue].append((-terms.priority, int(jobs.number[row]), terms))

    names = [name for name in state.resources.keys if name != "jobs"]
    total = {name: sum(m.node.capacity.get(name, 0) for m in machines if m.usable) for name in names}
    largest = {name: max([1, *(m.node.capacity.get(name, 0) for m in machines)]) for name in names}
    oldest = {queue: min(number for _, number, _ in waiting) for queue, waiting in units.items()}

    def turn(queue):
        share = max([0, *(used[queue][name] * (1.0 / total[name]) for name in names if total[name])])
        return share / state.queues.saved[queue].weight, oldest[queue]

    def cost(machine):
        parts = (machine.free[name] * (COST_UNIT * WEIGHTS.get(name, 1.0) / largest[name]) for name in names)
        return sum(map(int, parts)), machine.number

    placements = {}
    for waiting in units.values():
        waiting.sort(key=lambda unit: unit[:2])
    while waiting_queues := [queue for queue in units if units[queue]]:
        queue = min(waiting_queues, key=turn)
        _, first, terms = units[queue].pop(0)
        tried = []
        for _ in range(terms.gang_size):
            if fitting := [machine for machine in machines if machine.devices_for(terms.shape) is not None]:
                best = min(fitting, key=cost)
                tried.append((best, best.devices_for(terms.shape)))
                best.book(terms.shape, tried[-1][1], 1)
        if len(tried) < terms.gang_size:
            for machine, devices in tried:
                machine.book(terms.shape, devices, -1)
            continue
        charge(used[queue], terms.shape, terms.gang_size)
        for member, (machine, devices) in enumerate(tried):
            placements[first + member] = machine.number, sum(1 << device for device in devices)
    return placements


def charge(account, shape, times):
    for name, amount in shape.requests.items():
        account[name] += times * amount
