# The default policy with plain best fit: the node with the least CPU and GPU left over.
# It is the baseline against which other ways of packing are measured.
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
      binpack.memory: 0
      binpack.resources.gpu: 1
