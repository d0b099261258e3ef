# The default policy, for a cluster whose GPUs are short: it learns what jobs ask for, and places each
# where it leaves the most GPUs usable. A placement takes longer.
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
  - name: fragmentation
  - name: binpack  # Settles what fragmentation leaves open.
    arguments:
      binpack.cpu: 1
      binpack.memory: 1
      binpack.resources.gpu: 4  # GPUs are what is scarce, so keeping nodes' GPUs whole counts most.
      binpack.others: 1
