# The cheapest node that fits, and among nodes of one price the fullest.
actions: "enqueue, allocate, backfill"
tiers:
- plugins:
  - name: priority
  - name: gang
  - name: drf
  - name: binpack
  - name: cheapest
    arguments:
      label: price
      weight: 100
