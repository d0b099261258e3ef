# Backfilling for short waits: it learns run times from finished jobs, and favours jobs that are short,
# narrow or have waited long. Queues and priorities play no part.
actions: "enqueue, allocate, backfill"
configurations:
- name: backfill
  arguments:
    reservations: 1
tiers:
- plugins:
  - name: responsive
  - name: gang
  - name: predicates
  - name: binpack
    arguments:
      binpack.resources.gpu: 4
      binpack.others: 1
