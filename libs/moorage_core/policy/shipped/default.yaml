# For a shared GPU cluster: queues share it fairly, large jobs get reservations that small ones fill,
# and only jobs of a preemptible class are ever stopped for another. Movable jobs may be moved.
actions: "enqueue, allocate, preempt, reclaim, backfill, shuffle"
tiers:
- plugins:
  - name: priority  # Within a queue: by class, then by the job's own priority.
  - name: gang
  - name: conformance
- plugins:
  - name: drf
    arguments:
      half-life: 12h  # Past usage counts towards a queue's share, and fades at this rate.
  - name: proportion  # Queues below their guarantee or deserved amount go first.
  - name: predicates
  - name: binpack
    arguments:
      binpack.cpu: 1
      binpack.memory: 1
      binpack.resources.gpu: 4  # GPUs are what is scarce, so keeping nodes' GPUs whole counts most.
      binpack.others: 1
