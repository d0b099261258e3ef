# A day of three teams on 64 GPUs. Sweeps borrow what is idle, and give it back to training and notebooks.
# Try --policy default --policy fcfs --plot day.png.
nodes:
- {name: gpu-, count: 8, gpus: 8}
queues:
- {name: training, weight: 2, guarantee: {gpu: 32}}
- {name: notebooks, guarantee: {gpu: 8}}
- {name: sweeps, class: preemptible}
jobs:
- {name: sweep, queue: sweeps, gpus: 1, run: 50m, limit: 1h, count: 600, every: 30s, stop-takes: 10s}
- {name: train, queue: training, members: 4, gpus: 8, run: 3h, limit: 4h, at: 2h, count: 4, every: 5h}
- {name: notebook, queue: notebooks, gpus: 0.5, run: 90m, limit: 2h, at: 1h, count: 60, every: 8m}
