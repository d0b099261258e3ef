# Every job of one queue fails, beside another queue whose jobs work. No node is taken out for that.
nodes:
- {count: 8, gpus: 8}
queues:
- {name: broken}
- {name: working}
jobs:
- {name: burst, queue: broken, user: bo, gpus: 1, run: 2s, exit-code: 1, count: 1000}
- {name: trickle, queue: broken, user: bo, gpus: 1, run: 2s, exit-code: 1, at: 10m, count: 200, every: 10s}
- {name: train, queue: working, user: ann, gpus: 2, run: 5m, count: 100, every: 30s}
