# A large job behind a stream of small ones. BIG's reservation starts it at 80 s, and F fills a hole before
# that. Try --policy fcfs, under which F waits too.
nodes:
- gpus: 8
jobs:
- {name: early, gpus: 1, run: 10s, limit: 10s}
- {name: early, gpus: 1, run: 20s, limit: 20s}
- {name: early, gpus: 1, run: 30s, limit: 30s}
- {name: early, gpus: 1, run: 40s, limit: 40s}
- {name: early, gpus: 1, run: 50s, limit: 50s}
- {name: early, gpus: 1, run: 60s, limit: 60s}
- {name: early, gpus: 1, run: 70s, limit: 70s}
- {name: early, gpus: 1, run: 80s, limit: 80s}
- {name: BIG, at: 1s, gpus: 8, run: 30s, limit: 30s}
- {name: small, at: 5s, every: 5s, count: 16, gpus: 1, run: 100s, limit: 100s}
- {name: F, at: 15s, gpus: 1, run: 20s, limit: 20s}
