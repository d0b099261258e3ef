# Built from ops/Dockerfile, and pushed where the cluster can pull it. Required.
image: ""
imagePullSecrets: []

# Any of docs/settings.md, for every service. For example: MOORAGE_WEB_URL, MOORAGE_OIDC_ISSUER, OTEL_EXPORTER_OTLP_ENDPOINT.
settings:
  MOORAGE_LOG_FORMAT: json
# The text of a policy file, which the leader applies and watches: --set-file policy=FILE.
policy: ""

secrets:
  # A Secret with nats-token, postgres-password, admin-token and metrics-token, each 16 or more letters and
  # digits. Without one they are generated, and kept through upgrades and uninstalls.
  existing: ""

tls:
  # A Secret with tls.crt, tls.key and ca.crt for Moorage's own ports. Without one it is generated.
  existing: ""
  # Further host names for the generated certificate: those by which users and executors dial.
  names: []
  # The same kind of Secret for NATS and PostgreSQL. docs/deploy.md lists the names that it must have.
  existingInternal: ""
  # Moorage's own ports speak plain text, for a mesh or a proxy that encrypts.
  plaintext: false

services:
  api:
    replicas: 2
    resources: {requests: {cpu: 250m, memory: 768Mi}}
    service: {type: ClusterIP, annotations: {}}
  scheduler:
    replicas: 2
    resources: {requests: {cpu: "1", memory: 1Gi}}
  executor-api:
    replicas: 2
    resources: {requests: {cpu: 250m, memory: 512Mi}}
    service: {type: ClusterIP, annotations: {}}
  ingester:
    replicas: 2
    resources: {requests: {cpu: 250m, memory: 256Mi}}
  metrics:
    replicas: 2
    resources: {requests: {cpu: 100m, memory: 512Mi}}
    service: {type: ClusterIP, annotations: {}}

nats:
  image: nats:2.10.27-alpine
  # It holds the log, the specs, the snapshots and up to 20 GiB of uploads. Every commit waits for its sync.
  storage: 50Gi
  storageClass: ""
  resources: {requests: {cpu: 500m, memory: 1Gi}}
  # No two of the three servers on one node. Turn it off only to try the chart on fewer nodes.
  separateNodes: true

postgres:
  # A Secret whose key "url" names a PostgreSQL of your own. Without one, a single server is started.
  existing: ""
  image: postgres:17
  storage: 50Gi
  storageClass: ""
  resources: {requests: {cpu: 500m, memory: 1Gi}}

# Only Moorage's services may reach NATS and PostgreSQL.
networkPolicy: true

monitoring:
  # A ServiceMonitor and a PrometheusRule, for the Prometheus Operator.
  operator: false
  # By which your Prometheus selects those.
  labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false

# For every pod.
nodeSelector: {}
tolerations: []
priorityClassName: ""
