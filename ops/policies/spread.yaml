# Each job goes to the emptiest node, for jobs that contend for caches, disks or the network.
actions: "enqueue, allocate, backfill"
tiers:
- plugins:
  - name: priority
  - name: gang
  - name: drf
  - name: nodeorder
    arguments:
      leastrequested.weight: 1
      nodeorder.resources.gpu: 10
