# All of Moorage on one machine, each part in a container: docker compose up --wait. See docs/deploy.md.
name: moorage

x-common: &common
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}
  networks: [inside]
  depends_on:
    secrets: &made {condition: service_completed_successfully}

x-check: &check {interval: 5s, timeout: 10s, retries: 3, start_period: 3m}

x-moorage: &moorage
  <<: *common
  build: &build {context: ., dockerfile: ops/Dockerfile}
  init: true
  cap_drop: [ALL]
  read_only: true
  tmpfs: [/tmp]
  healthcheck:
    <<: *check
    test: [CMD, python, -ISc, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8081/readyz')"]
  # They would wait for their servers by themselves; this also makes them stop first.
  depends_on:
    secrets: *made
    nats: &healthy {condition: service_healthy}
    postgres: *healthy

x-telemetry: &telemetry
  MOORAGE_PROBE_ADDRESS: 127.0.0.1:8081
  MOORAGE_LOG_FORMAT: ${MOORAGE_LOG_FORMAT:-text}
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318

x-settings: &settings
  <<: *telemetry
  MOORAGE_NATS_URL: nats://nats:4222
  MOORAGE_NATS_TOKEN_FILE: /run/secrets/nats/token
  # The networks are this machine's own, and ports are published only on its loopback.
  MOORAGE_ALLOW_PLAINTEXT: "true"
  OPENBLAS_NUM_THREADS: "1"

services:
  secrets:
    build: *build
    entrypoint: [python, /opt/moorage/make_secrets.py, /run/secrets]
    # New volumes belong to root. It needs no capability to write there.
    user: "0"
    cap_drop: [ALL]
    read_only: true
    network_mode: none
    volumes:
      - nats-secret:/run/secrets/nats
      - postgres-secret:/run/secrets/postgres
      - api-secret:/run/secrets/api
      - executor-secret:/run/secrets/executor
      - metrics-secret:/run/secrets/metrics

  nats:
    <<: *common
    image: nats:2.10.27-alpine
    entrypoint:
      - sh
      - -ec
      - >-
        token=$$(cat /run/secrets/nats/token);
        NATS_QUOTED_TOKEN="'$$token'" exec nats-server --config=/etc/nats/nats.conf --store_dir=/data
        --addr=0.0.0.0 --port=4222 --http_port=8222
    volumes: ["./ops/nats.conf:/etc/nats/nats.conf:ro", "nats:/data", &nats-secret "nats-secret:/run/secrets/nats:ro"]
    healthcheck:
      <<: *check
      test: [CMD, wget, -qO-, "http://127.0.0.1:8222/healthz"]

  postgres:
    <<: *common
    image: postgres:17
    environment:
      POSTGRES_USER: moorage
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres/password
    volumes: ["postgres:/var/lib/postgresql/data", &postgres-secret "postgres-secret:/run/secrets/postgres:ro"]
    shm_size: 256m
    healthcheck:
      <<: *check
      # Over TCP, since the server that creates the database listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=moorage]

  scheduler:
    <<: *moorage
    command: [serve, scheduler]
    environment: *settings
    volumes: [*nats-secret, "kernels:/var/cache/moorage"]
    # It writes a snapshot as it stops.
    stop_grace_period: 30s

  api:
    <<: *moorage
    command: [serve, api]
    environment:
      <<: *settings
      MOORAGE_DATABASE_URL_FILE: /run/secrets/postgres/url
      MOORAGE_API_TOKENS_FILE: /run/secrets/api/tokens
      MOORAGE_GRPC_LISTEN: 0.0.0.0:50051
      MOORAGE_HTTP_LISTEN: 0.0.0.0:8080
      MOORAGE_WEB_URL: http://127.0.0.1:${HTTP_PORT:-8080}
      MOORAGE_TRACE_URL: http://127.0.0.1:${JAEGER_PORT:-16686}/trace/{trace_id}
      # For `docker compose exec api moorage ...`.
      MOORAGE_URL: 127.0.0.1:50051
      MOORAGE_TOKEN_FILE: /run/secrets/api/token
    volumes: [*nats-secret, *postgres-secret, "api-secret:/run/secrets/api:ro"]
    ports: ["127.0.0.1:${GRPC_PORT:-50051}:50051", "127.0.0.1:${HTTP_PORT:-8080}:8080"]

  executor-api:
    <<: *moorage
    command: [serve, executor-api]
    environment:
      <<: *settings
      MOORAGE_EXECUTOR_TOKENS_FILE: /run/secrets/executor/tokens
      MOORAGE_EXECUTOR_LISTEN: 0.0.0.0:50052
    volumes: [*nats-secret, &executor-secret "executor-secret:/run/secrets/executor:ro"]
    ports: ["127.0.0.1:${EXECUTOR_PORT:-50052}:50052"]
    networks: [inside, executors]

  ingester:
    <<: *moorage
    command: [serve, ingester]
    environment:
      <<: *settings
      MOORAGE_DATABASE_URL_FILE: /run/secrets/postgres/url
    volumes: [*nats-secret, *postgres-secret]

  metrics:
    <<: *moorage
    command: [serve, metrics]
    environment:
      <<: *settings
      MOORAGE_METRICS_TOKEN_FILE: /run/secrets/metrics/token
      MOORAGE_METRICS_LISTEN: 0.0.0.0:9464
    volumes: [*nats-secret, &metrics-secret "metrics-secret:/run/secrets/metrics:ro"]

  executor:
    <<: *moorage
    command: [executor, host, --name=executor, --share-account]
    environment:
      <<: *telemetry
      MOORAGE_EXECUTOR_URL: grpc://executor-api:50052
      MOORAGE_EXECUTOR_TOKEN_FILE: /run/secrets/executor/token
    volumes: ["executor:/var/lib/moorage", *executor-secret]
    # Jobs run in this container, out of reach of NATS and PostgreSQL, and may write and run files in /tmp.
    networks: [executors]
    read_only: false
    tmpfs: []
    depends_on:
      secrets: *made
      executor-api: *healthy

  prometheus:
    <<: *common
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.size=2GB
      - --web.listen-address=0.0.0.0:9090
    cap_drop: [ALL]
    volumes:
      - ./ops/compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./ops/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
      - *metrics-secret
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    healthcheck:
      <<: *check
      test: [CMD, wget, -qO-, "http://127.0.0.1:9090/-/ready"]

  # It keeps the latest 100,000 traces, in memory.
  jaeger:
    <<: *common
    image: jaegertracing/jaeger:2.10.0
    cap_drop: [ALL]
    depends_on: {}
    ports: ["127.0.0.1:${JAEGER_PORT:-16686}:16686"]
    networks: [inside, executors]
    healthcheck:
      <<: *check
      test: [CMD, wget, -qO-, "http://127.0.0.1:16686/"]

networks:
  inside:
  executors:

volumes:
  nats:
  postgres:
  prometheus:
  executor:
  kernels:
  nats-secret:
  postgres-secret:
  api-secret:
  executor-secret:
  metrics-secret:
