# Short CPU jobs that draw on a licence server and a file server, neither of which may be flooded.
# A job asks for the resource "matlab" as for any other.
actions: "enqueue, allocate, backfill"
floating:
  matlab: 20
limits:
  running-jobs: 500
  start-rate: 10
  start-burst: 50
tiers:
- plugins:
  - name: priority
  - name: gang
  - name: drf
  - name: binpack
