# First come, first served: no job passes an older one, whatever its queue or priority.
# Room stays idle while the oldest job waits for more.
actions: "enqueue, allocate"
configurations:
- name: allocate
  arguments:
    strict: true
tiers:
- plugins:
  - name: gang
  - name: predicates
  - name: binpack
    arguments:
      binpack.resources.gpu: 4
      binpack.others: 1
