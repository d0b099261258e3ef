# Alerts on Moorage's series. docs/observability.md explains the series, and alerts_test.yml tests the rules.
# Every copy of the metrics service reports the whole installation, so each rule first merges the copies.
groups:
  - name: moorage-control-plane
    rules:
      - alert: MoorageMetricsAbsent
        expr: absent(moorage_log_position)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No metrics come from Moorage, so no other alert can fire. Check the metrics service, its token, and NATS.

      - alert: MoorageNatsDown
        expr: max without (instance, pod) (moorage_nats_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: NATS does not answer for the log. Running jobs go on, but none is admitted or started. Check its servers and their disks.

      - alert: MoorageNoLeader
        expr: min without (instance, pod) (moorage_leader_pulse_age_seconds) > 15
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No scheduler leads. Running jobs go on, but none is admitted or started. Read the schedulers' logs.

      - alert: MoorageLeaderFlapping
        expr: max without (instance, pod) (delta(moorage_leader_epoch[15m])) > 4
        labels: {severity: warning}
        annotations:
          summary: The lead keeps changing hands. Look for schedulers that crash or lack CPU, and for a slow NATS.

      - alert: MoorageNoStandby
        # Only where there used to be one.
        expr: >-
          max without (instance, pod) (moorage_standby_schedulers) == 0
          and max without (instance, pod) (max_over_time(moorage_standby_schedulers[1d])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No scheduler stands by, so losing the leader would stop scheduling.

      - alert: MoorageServiceDown
        expr: >-
          max without (instance, pod) (moorage_service_copies) == 0
          and ignoring (component) max without (instance, pod) (moorage_nats_up) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.component }} follows the log. Its /readyz says what it waits for.

      - alert: MoorageServiceLagging
        expr: max without (instance, pod) (moorage_service_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.component }} is over a minute behind the log. `moorage profile {{ $labels.component }}` shows what it does.

      - alert: MoorageSlowCommits
        expr: histogram_quantile(0.95, max without (instance, pod) (rate(moorage_commit_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Commits take over 250 ms, and every command waits for one. Check NATS's disks and network.

      - alert: MoorageSlowRounds
        expr: histogram_quantile(0.95, max without (instance, pod) (rate(moorage_round_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Scheduling rounds take over a second. `moorage report` shows the time in each action.

      - alert: MoorageSnapshotsBehind
        # One is due every 10,000 commits.
        expr: max without (instance, pod) (moorage_log_position - moorage_snapshot_position) > 100000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Snapshots are not being saved, so the log cannot be trimmed and restarts are slow. Read the leader's log.

      - alert: MooragePaused
        expr: max without (instance, pod) (moorage_paused) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Scheduling is paused, by an operator or a restore. `moorage status` says why, and `moorage resume` ends it.

      - alert: MooragePolicyRefused
        expr: max without (instance, pod) (moorage_policy_refused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The latest policy was refused, and an earlier one holds. `moorage status` says why.

  - name: moorage-fleet
    rules:
      - alert: MoorageFleetSilent
        expr: max without (instance, pod) (moorage_expiry_paused) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Most executors are silent at once, so none is declared lost. Check the network to the executor-api.

      - alert: MoorageExecutorsLost
        expr: >-
          max without (instance, pod, state) (moorage_executors{state="lost"})
          - min without (instance, pod, state) (min_over_time(moorage_executors{state="lost"}[1h])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Executors lost within the hour: {{ $value }}. `moorage executor list` names them."

      - alert: MoorageNodesQuarantined
        expr: sum without (health) (max without (instance, pod) (moorage_nodes_health{health=~"quarantined|probing"})) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Nodes in quarantine for failing jobs that succeed elsewhere: {{ $value }}. `moorage nodes` names them."

      - alert: MoorageNodesHot
        expr: max without (instance, pod) (moorage_nodes_hot) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "Nodes overloaded by use that nobody booked: {{ $value }}. `moorage nodes` names them."

  - name: moorage-queues
    rules:
      - alert: MoorageQueueStarved
        expr: >-
          max without (instance, pod) (moorage_queue_dominant_share_ratio)
          < 0.5 * max without (instance, pod) (moorage_queue_deserved_share_ratio)
          and max without (instance, pod) (moorage_queue_oldest_wait_seconds) > 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} holds under half of what it deserves, and a job has waited over an hour. `moorage report` says what holds it.

      - alert: MoorageQueueWithoutNodes
        expr: >-
          max without (instance, pod, state) (moorage_queue_jobs{state="queued"})
          * ignoring (parent, pool) group_left (pool) max without (instance, pod) (moorage_queue_info) > 0
          unless ignoring (queue) max without (instance, pod) (moorage_pool_nodes) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} has jobs, but its pool {{ $labels.pool }} has no ready node.

      - alert: MoorageQueueFailing
        expr: >-
          max without (instance, pod) (moorage_queue_success_ratio) < 0.5
          and max without (instance, pod, state) (increase(moorage_jobs_ended_total{state="failed"}[30m])) > 20
        for: 10m
        labels: {severity: info}
        annotations:
          summary: Most jobs of queue {{ $labels.queue }} fail, on sound nodes too. Tell its users.

      - alert: MoorageGpusIdle
        expr: max without (instance, pod) (moorage_queue_idle_gpus) >= 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Jobs of queue {{ $labels.queue }} hold GPUs that they do not use. `moorage jobs --idle-for 1h` lists them.
