# Short jobs end and leave a long one on every node. Moving three of those lets the gang start hours sooner.
nodes:
- {count: 4, gpus: 8}
jobs:
- {name: long, gpus: 2, run: 10h, count: 4, every: 2s, movable: true, stop-takes: 30s}
- {name: short, gpus: 6, at: 1s, run: 30m, count: 4, every: 2s}
- {name: train, members: 3, gpus: 8, at: 1h, run: 2h}
