# promtool test rules ops/prometheus/alerts_test.yml
# Each case says which alerts fire, so it also shows that no other does.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a sound installation with two copies of the metrics service, and one handover
    interval: 1m
    input_series:
      - {series: 'moorage_log_position{instance="a"}', values: 500000+1000x90}
      - {series: 'moorage_snapshot_position{instance="a"}', values: 495000+1000x90}
      - {series: 'moorage_nats_up{instance="a"}', values: 1x90}
      - {series: 'moorage_nats_up{instance="b"}', values: 0x90}
      - {series: 'moorage_leader_pulse_age_seconds{instance="a"}', values: 1x90}
      - {series: 'moorage_leader_pulse_age_seconds{instance="b"}', values: 0+60x90}
      - {series: 'moorage_leader_epoch{instance="a"}', values: 3x70 5x20}
      - {series: 'moorage_standby_schedulers{instance="a"}', values: 0x90}
      - {series: 'moorage_service_copies{instance="a", component="api"}', values: 2x90}
      - {series: 'moorage_service_lag_seconds{instance="a", component="ingester"}', values: 0x78 90 90 0x10}
      - {series: 'moorage_commit_seconds_bucket{instance="a", le="0.01"}', values: 0+99x90}
      - {series: 'moorage_commit_seconds_bucket{instance="a", le="+Inf"}', values: 0+100x90}
      - {series: 'moorage_executors{instance="a", state="lost"}', values: 2x90}
      - {series: 'moorage_nodes_health{instance="a", health="suspect"}', values: 1x90}
      - {series: 'moorage_queue_dominant_share_ratio{instance="a", queue="q"}', values: 0.4x90}
      - {series: 'moorage_queue_deserved_share_ratio{instance="a", queue="q"}', values: 0.5x90}
      - {series: 'moorage_queue_oldest_wait_seconds{instance="a", queue="q"}', values: 9000x90}
      - {series: 'moorage_queue_jobs{instance="a", queue="q", state="queued"}', values: 7x90}
      - {series: 'moorage_queue_info{instance="a", queue="q", pool="gpu"}', values: 1x90}
      - {series: 'moorage_pool_nodes{instance="a", pool="gpu"}', values: 4x90}
      - {series: 'moorage_queue_success_ratio{instance="a", queue="q"}', values: 0.2x90}
      - {series: 'moorage_jobs_ended_total{instance="a", queue="q", state="failed"}', values: 900x90}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[90m])', eval_time: 90m, exp_samples: []}

  - name: nothing is scraped
    interval: 1m
    input_series: [{series: moorage_log_position, values: 1x5 stale}]
    promql_expr_test:
      - expr: &firing group without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="MoorageMetricsAbsent"}', value: 1}]

  - name: without NATS, the services are not blamed
    interval: 1m
    input_series:
      - {series: moorage_log_position, values: 1x10}
      - {series: moorage_nats_up, values: 1 0x9}
      - {series: moorage_leader_pulse_age_seconds, values: 0+60x10}
      - {series: 'moorage_service_copies{component="api"}', values: 1 0x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="MoorageNatsDown"}', value: 1}
          - {labels: '{alertname="MoorageNoLeader"}', value: 1}

  - name: an ailing control plane
    interval: 1m
    input_series:
      - {series: moorage_log_position, values: 200000+1000x30}
      - {series: moorage_snapshot_position, values: 50000x30}
      - {series: moorage_nats_up, values: 1x30}
      - {series: moorage_leader_epoch, values: 1+1x30}
      - {series: moorage_standby_schedulers, values: 1x5 0x25}
      - {series: moorage_paused, values: 1x30}
      - {series: moorage_policy_refused, values: 1x30}
      - {series: 'moorage_service_copies{component="ingester"}', values: 1 0x29}
      - {series: 'moorage_service_lag_seconds{component="ingester"}', values: 0+60x30}
      - {series: 'moorage_commit_seconds_bucket{le="0.25"}', values: 0+10x30}
      - {series: 'moorage_commit_seconds_bucket{le="1"}', values: 0+100x30}
      - {series: 'moorage_commit_seconds_bucket{le="+Inf"}', values: 0+100x30}
      - {series: 'moorage_round_seconds_bucket{le="1"}', values: 0+10x30}
      - {series: 'moorage_round_seconds_bucket{le="10"}', values: 0+20x30}
      - {series: 'moorage_round_seconds_bucket{le="+Inf"}', values: 0+20x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="MoorageLeaderFlapping"}', value: 1}
          - {labels: '{alertname="MoorageNoStandby"}', value: 1}
          - {labels: '{alertname="MoorageServiceDown", component="ingester"}', value: 1}
          - {labels: '{alertname="MoorageServiceLagging", component="ingester"}', value: 1}
          - {labels: '{alertname="MoorageSlowCommits"}', value: 1}
          - {labels: '{alertname="MoorageSlowRounds"}', value: 1}
          - {labels: '{alertname="MoorageSnapshotsBehind"}', value: 1}
          - {labels: '{alertname="MooragePaused"}', value: 1}
          - {labels: '{alertname="MooragePolicyRefused"}', value: 1}

  - name: an ailing fleet, seen by two copies
    interval: 1m
    input_series:
      - {series: moorage_log_position, values: 1x40}
      - {series: moorage_expiry_paused, values: 1x40}
      - {series: moorage_nodes_hot, values: 2x40}
      - {series: 'moorage_executors{state="lost", instance="a"}', values: 1x20 4x20}
      - {series: 'moorage_executors{state="lost", instance="b"}', values: 1x20 4x20}
      - {series: 'moorage_nodes_health{health="quarantined"}', values: 1x35 0x5}
      - {series: 'moorage_nodes_health{health="probing"}', values: 0x35 1x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="MoorageFleetSilent"}', value: 1}
          - {labels: '{alertname="MoorageExecutorsLost"}', value: 1}
          - {labels: '{alertname="MoorageNodesQuarantined"}', value: 1}
          - {labels: '{alertname="MoorageNodesHot"}', value: 1}
    alert_rule_test:
      - alertname: MoorageExecutorsLost
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Executors lost within the hour: 3. `moorage executor list` names them."}

  - name: queues in trouble
    interval: 1m
    input_series:
      - {series: moorage_log_position, values: 1x70}
      - {series: 'moorage_queue_dominant_share_ratio{queue="a"}', values: 0.1x70}
      - {series: 'moorage_queue_deserved_share_ratio{queue="a"}', values: 0.5x70}
      - {series: 'moorage_queue_oldest_wait_seconds{queue="a"}', values: 3000+60x70}
      - {series: 'moorage_queue_jobs{queue="b", state="queued"}', values: 7x70}
      - {series: 'moorage_queue_info{queue="b", parent="lab", pool="gpu"}', values: 1x70}
      - {series: 'moorage_pool_nodes{pool="default"}', values: 4x70}
      - {series: 'moorage_queue_success_ratio{queue="c"}', values: 0.2x70}
      - {series: 'moorage_jobs_ended_total{queue="c", state="failed"}', values: 0+5x70}
      - {series: 'moorage_queue_idle_gpus{queue="d"}', values: 8x70}
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="MoorageQueueStarved", queue="a"}', value: 1}
          - {labels: '{alertname="MoorageQueueWithoutNodes", queue="b", pool="gpu"}', value: 1}
          - {labels: '{alertname="MoorageQueueFailing", queue="c"}', value: 1}
          - {labels: '{alertname="MoorageGpusIdle", queue="d"}', value: 1}
