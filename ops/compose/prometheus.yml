global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [/etc/prometheus/alerts.yml]

scrape_configs:
  - job_name: moorage
    authorization: {credentials_file: /run/secrets/metrics/token}
    static_configs:
      - targets: ["metrics:9464"]
