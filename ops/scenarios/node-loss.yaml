# A gang loses a node. Its other member is stopped, and the whole gang starts again on the nodes that are left.
nodes:
- {count: 3, gpus: 8}
jobs:
- {name: G, members: 2, gpus: 8, run: 10m, stop-takes: 5s}
steps:
- {at: 160s, lose: n2}
