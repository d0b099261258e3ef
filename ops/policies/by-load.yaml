# The default policy, for machines that other programs share, or for jobs whose requests are guesses:
# it packs a node until it is measured to be 60% in use, and from there on prefers the less loaded.
actions: "enqueue, allocate, preempt, reclaim, backfill"
tiers:
- plugins:
  - name: priority
  - name: gang
  - name: conformance
- plugins:
  - name: drf
    arguments:
      half-life: 12h
  - name: proportion
  - name: predicates
  - name: binpack
    arguments:
      binpack.cpu: 1
      binpack.memory: 1
      binpack.resources.gpu: 4
      binpack.others: 1
  - name: load
    arguments: {load.above: 0.6}
