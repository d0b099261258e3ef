# Two gangs, and room for one. A gets all of it and B follows whole: neither ever holds a part.
nodes:
- {count: 4, gpus: 8}
queues:
- name: a
- name: b
jobs:
- {name: A, queue: a, members: 4, gpus: 8, run: 100s}
- {name: B, queue: b, members: 4, gpus: 8, run: 100s}
