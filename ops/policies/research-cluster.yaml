# Teams share GPUs over racks. Urgent work may stop preemptible work, which first gets half an hour.
actions: "enqueue, allocate, preempt, reclaim, backfill"
classes:
- name: urgent
  priority: 1000
  queues: [production]
- name: preemptible
  preemptible: true
  min-run-time: 30m
- name: scavenger  # Fills idle GPUs, and is not run again once stopped.
  priority: -1000
  preemptible: true
  requeue: false
limits:
  largest-job: {gpu: 256}
tiers:
- plugins:
  - name: sla
    arguments:
      sla-waiting-time: 2d
  - name: priority
  - name: gang
    arguments:
      start-timeout: 20m  # Large images take a while to pull.
- plugins:
  - name: drf
    arguments:
      half-life: 7d
  - name: capacity
  - name: network-topology-aware
    arguments:
      levels: rack, block
  - name: binpack
    arguments:
      binpack.resources.gpu: 10
