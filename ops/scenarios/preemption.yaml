# The victim must not take the room back. A2 preempts C1 and starts once that has stopped, at 11 s. C1 stays
# queued, although its queue has the lowest share.
until: 50s
nodes:
- gpus: 12
queues:
- {name: a, guarantee: {gpu: 6}}
- {name: b, guarantee: {gpu: 6}}
- name: c
jobs:
- {name: A1, queue: a, gpus: 10}
- {name: C1, queue: c, gpus: 2, class: low, stop-takes: 10s}
- {name: A2, queue: a, gpus: 2, at: 1s}
