# The cluster mode on one machine. docs/running.md lists the settings.
name: causelog

x-app: &app
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
  # One volume for all three: they share the signing keys in it.
  volumes: ['keys:/data']
  depends_on:
    kafka: { condition: service_healthy }
    registry: { condition: service_healthy }
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
  healthcheck:
    test:
      - CMD
      - node
      - --eval
      - >-
        fetch('http://127.0.0.1:' + (process.env.CAUSELOG_HEALTH_PORT ?? process.env.CAUSELOG_PORT) + '/readyz')
        .then((response) => process.exit(response.ok ? 0 : 1))
    interval: 10s
    timeout: 10s
    start_period: 60s

x-settings: &settings
  CAUSELOG_DATABASE_URL: postgres://causelog:${CAUSELOG_DATABASE_PASSWORD:-causelog}@postgres:5432/causelog
  CAUSELOG_REDIS_URL: redis://:${CAUSELOG_REDIS_PASSWORD:-causelog}@redis:6379
  CAUSELOG_KAFKA_BROKERS: kafka:9092
  CAUSELOG_REGISTRY_URL: ${CAUSELOG_REGISTRY_URL:-http://registry:8081}
  # Without a value, these come from the shell or from .env, if set there.
  CAUSELOG_ADMIN_KEY:
  CAUSELOG_ALERT_WEBHOOK_URL:
  CAUSELOG_ALERT_WEBHOOK_SECRET:
  CAUSELOG_ALERT_EVERY:
  CAUSELOG_ALERT_WINDOW:
  CAUSELOG_ALERT_FAILURE_RATE:
  CAUSELOG_ALERT_MIN_STEPS:
  CAUSELOG_SEAL_EVERY:
  CAUSELOG_PARKED_RETENTION:
  CAUSELOG_KAFKA_PARTITIONS:
  CAUSELOG_KAFKA_RETENTION:

services:
  api:
    <<: *app
    command: [api]
    environment:
      <<: *settings
      CAUSELOG_HOST: 0.0.0.0
      CAUSELOG_PORT: ${CAUSELOG_PORT:-4700}
      CAUSELOG_KAFKA_PUBLIC_BROKERS: 127.0.0.1:${CAUSELOG_KAFKA_PORT:-4792}
      CAUSELOG_REGISTRY_PUBLIC_URL: ${CAUSELOG_REGISTRY_PUBLIC_URL:-${CAUSELOG_REGISTRY_URL:-http://127.0.0.1:${CAUSELOG_REGISTRY_PORT:-4781}}}
    ports: ['${CAUSELOG_HOST:-127.0.0.1}:${CAUSELOG_PORT:-4700}:${CAUSELOG_PORT:-4700}']

  ingest:
    <<: *app
    command: [ingest]
    environment:
      <<: *settings
      CAUSELOG_HEALTH_PORT: 4701

  jobs:
    <<: *app
    command: [jobs]
    environment:
      <<: *settings
      CAUSELOG_HEALTH_PORT: 4702

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    stop_grace_period: 30s
    environment:
      CLUSTER_ID: Y2F1c2Vsb2ctY29tcG9zZQ
      KAFKA_HEAP_OPTS: -Xms128m -Xmx768m
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      # INSIDE is for the other containers, HOST for producers on this machine.
      KAFKA_LISTENERS: INSIDE://0.0.0.0:9092,HOST://0.0.0.0:9094,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,HOST://127.0.0.1:${CAUSELOG_KAFKA_PORT:-4792}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: 'false'
      KAFKA_MESSAGE_MAX_BYTES: 20971520
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS: 3000
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 4
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 4
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_CLEANER_DEDUPE_BUFFER_SIZE: 16777216
    ports: ['127.0.0.1:${CAUSELOG_KAFKA_PORT:-4792}:9094']
    volumes: ['kafka:/var/lib/kafka/data']
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, 'kafka:9092', --list]
      interval: 15s
      timeout: 15s
      start_period: 90s

  # Keeps its schemas in Kafka, so it needs no volume.
  registry:
    image: confluentinc/cp-schema-registry:8.3.0
    restart: unless-stopped
    depends_on:
      kafka: { condition: service_healthy }
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: PLAINTEXT://kafka:9092
      SCHEMA_REGISTRY_KAFKASTORE_TOPIC_REPLICATION_FACTOR: 1
    ports: ['127.0.0.1:${CAUSELOG_REGISTRY_PORT:-4781}:8081']
    healthcheck:
      # Plain bash, which the image's own start-up needs: it may have no curl.
      test:
        - CMD
        - bash
        - -c
        - >-
          exec 3<>/dev/tcp/127.0.0.1/8081 && printf 'GET /subjects HTTP/1.0\r\n\r\n' >&3
          && read -r _ status _ <&3 && [ "$$status" = 200 ]
      interval: 5s
      timeout: 5s
      start_period: 90s

  postgres:
    image: timescale/timescaledb:2.19.3-pg17
    restart: unless-stopped
    stop_grace_period: 60s
    shm_size: 512mb
    command:
      - postgres
      - --shared_preload_libraries=timescaledb
      - --timescaledb.telemetry_level=off
      - --shared_buffers=512MB
      - --max_connections=200
      - --max_locks_per_transaction=256
      - --max_wal_size=4GB
      - --checkpoint_timeout=15min
      - --wal_buffers=64MB
      - --work_mem=16MB
      - --maintenance_work_mem=256MB
      - --random_page_cost=1.1
      - --jit=off
      - --default_toast_compression=lz4
    environment:
      POSTGRES_USER: causelog
      POSTGRES_PASSWORD: ${CAUSELOG_DATABASE_PASSWORD:-causelog}
      POSTGRES_DB: causelog
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale-provider=builtin --builtin-locale=C.UTF-8
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck:
      # Over TCP: on the first start a temporary server answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=causelog]
      interval: 5s
      timeout: 5s
      start_period: 60s

  redis:
    image: redis:8.8.0-alpine
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${CAUSELOG_REDIS_PASSWORD:-causelog}
      - --maxmemory-policy
      - noeviction
      - --appendonly
      - 'yes'
    environment:
      REDISCLI_AUTH: ${CAUSELOG_REDIS_PASSWORD:-causelog}
    volumes: ['redis:/data']
    healthcheck:
      test: [CMD, redis-cli, -e, -p, '6379', ping]
      interval: 5s
      timeout: 5s
      start_period: 30s

volumes:
  keys:
  kafka:
  postgres:
  redis:
