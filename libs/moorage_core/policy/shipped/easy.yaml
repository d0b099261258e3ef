# EASY backfilling: the oldest job that cannot start gets a reservation, and a younger one may pass it
# only if, by its time limit, it does not delay that start. Queues and priorities play no part.
actions: "enqueue, allocate, backfill"
configurations:
- name: backfill
  arguments:
    reservations: 1
tiers:
- plugins:
  - name: gang
  - name: predicates
  - name: binpack
    arguments:
      binpack.resources.gpu: 4
      binpack.others: 1
