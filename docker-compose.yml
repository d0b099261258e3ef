# Each service in a container of its own. It needs five secrets in .env: see docs/deploy.md.
name: moorage

x-moorage: &moorage
  build: {context: ., dockerfile: ops/Dockerfile}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # They wait for their servers by themselves; this makes them stop first.
  depends_on: [nats, postgres]
  networks: [inside]
  logging: &bounded-logs {driver: local}

x-service-settings: &service-settings
  MOORAGE_NATS_URL: nats://nats:4222
  MOORAGE_NATS_TOKEN: ${NATS_TOKEN:?see docs/deploy.md}
  # The networks below stay within this host, and ports are published on loopback.
  MOORAGE_ALLOW_PLAINTEXT: "true"
  OPENBLAS_NUM_THREADS: "1"
  OTEL_EXPORTER_OTLP_ENDPOINT:

services:
  nats:
    image: nats:2.10.27
    command: [--config, /etc/nats/nats.conf, --store_dir, /data]
    environment:
      NATS_QUOTED_TOKEN: '"${NATS_TOKEN:?see docs/deploy.md}"'
    volumes: ["./ops/nats.conf:/etc/nats/nats.conf:ro", "nats:/data"]
    restart: unless-stopped
    networks: [inside]
    logging: *bounded-logs

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: moorage
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deploy.md}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256m
    restart: unless-stopped
    networks: [inside]
    logging: *bounded-logs

  scheduler:
    <<: *moorage
    command: [serve, scheduler]
    environment: *service-settings
    # It writes a snapshot as it stops.
    stop_grace_period: 30s

  api:
    <<: *moorage
    command: [serve, api]
    environment:
      <<: *service-settings
      MOORAGE_DATABASE_URL: &database-url postgresql://moorage:${POSTGRES_PASSWORD:?see docs/deploy.md}@postgres/moorage
      MOORAGE_API_TOKENS: ${API_TOKENS:?see docs/deploy.md}
      MOORAGE_GRPC_LISTEN: 0.0.0.0:50051
      MOORAGE_HTTP_LISTEN: 0.0.0.0:8080
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080"]

  executor-api:
    <<: *moorage
    command: [serve, executor-api]
    environment:
      <<: *service-settings
      MOORAGE_EXECUTOR_TOKENS: executor:${EXECUTOR_TOKEN:?see docs/deploy.md}
      MOORAGE_EXECUTOR_LISTEN: 0.0.0.0:50052
    ports: ["127.0.0.1:50052:50052"]
    networks: [inside, executors]

  ingester:
    <<: *moorage
    command: [serve, ingester]
    environment:
      <<: *service-settings
      MOORAGE_DATABASE_URL: *database-url

  metrics:
    <<: *moorage
    command: [serve, metrics]
    environment:
      <<: *service-settings
      MOORAGE_METRICS_TOKEN: ${METRICS_TOKEN:?see docs/deploy.md}
      MOORAGE_METRICS_LISTEN: 0.0.0.0:9464
    ports: ["127.0.0.1:9464:9464"]

  executor:
    <<: *moorage
    command: [executor, host, --share-account]
    # The executor's name, which must outlast the container.
    hostname: executor
    environment:
      MOORAGE_EXECUTOR_URL: grpc://executor-api:50052
      MOORAGE_EXECUTOR_TOKEN: ${EXECUTOR_TOKEN:?see docs/deploy.md}
      OTEL_EXPORTER_OTLP_ENDPOINT:
    volumes: ["executor:/var/lib/moorage"]
    depends_on: [executor-api]
    # Jobs run in this container, out of reach of NATS and PostgreSQL.
    networks: [executors]

networks:
  inside:
  executors:

volumes:
  nats:
  postgres:
  executor:
