# A node fails every job in a second, so it is always the one with room, and would eat the whole backlog.
# It is quarantined, fails its probes, and is released by the first probe after it is mended.
nodes:
- {count: 8, gpus: 8}
jobs:
- {name: sweep, gpus: 1, run: 2m, count: 2000}
steps:
- {at: 0s, break: n1}
- {at: 20m, mend: n1}
