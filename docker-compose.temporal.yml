# Turnout's API and workers, with Temporal and its UI, PostgreSQL and Redis.
# In .env, set POSTGRES_PASSWORD and REDIS_PASSWORD (letters and digits, since both go into URLs),
# TURNOUT_ENCRYPTION_KEYS and TURNOUT_ADMIN_KEY. Then:
#
#   docker compose -f docker-compose.temporal.yml up --build --wait
#
#   API          http://127.0.0.1:8000
#   Temporal     127.0.0.1:7233, namespace default
#   Temporal UI  http://127.0.0.1:8233
#   PostgreSQL   postgresql://turnout:<POSTGRES_PASSWORD>@127.0.0.1:5432/turnout
#   Redis        redis://:<REDIS_PASSWORD>@127.0.0.1:6379/0
#
# Temporal and its UI have no login, so every port is published on loopback only.
# Needs Docker Compose 2.23.1 or newer.
name: turnout

x-postgres-password: &postgres-password ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}

x-health-timing: &health-timing
  interval: 3s
  timeout: 3s
  retries: 20
  start_period: 30s

x-turnout: &turnout
  build: .
  env_file: .env
  environment:
    TURNOUT_DATABASE_URL: postgresql://turnout:${POSTGRES_PASSWORD}@postgres:5432/turnout
    TURNOUT_REDIS_URL: redis://:${REDIS_PASSWORD}@redis:6379/0
    TURNOUT_TEMPORAL_ADDRESS: temporal:7233
    TURNOUT_TEMPORAL_UI_URL: http://127.0.0.1:8233
    TURNOUT_ENCRYPTION_KEYS: ${TURNOUT_ENCRYPTION_KEYS:?set TURNOUT_ENCRYPTION_KEYS in .env}
    TURNOUT_CACHE_DIR: /var/cache/turnout
  cap_drop: [ALL]
  mem_limit: 2g

x-turnout-server: &turnout-server
  <<: *turnout
  restart: unless-stopped
  stop_grace_period: 60s # the API waits TURNOUT_SHUTDOWN_SECONDS for its callers, then for its routing
  volumes:
    - cache:/var/cache/turnout
  depends_on:
    migrate:
      condition: service_completed_successfully
    temporal-namespace:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  migrate:
    <<: *turnout
    command: [migrate]
    healthcheck:
      disable: true
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *turnout-server
    command: [api, --host, 0.0.0.0]
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *turnout-server
    command: [worker, --host, 0.0.0.0, --port, "8000"]
    mem_limit: ${WORKER_MEMORY:-8g} # its sandboxes count too, and each may take 4 GiB
    deploy:
      replicas: 2
    # Docker's defaults stop bubblewrap from making its namespaces. Without these, fixes are marked "not tested".
    security_opt:
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined

  postgres:
    image: postgres:17.6-alpine
    mem_limit: 2g
    restart: unless-stopped
    command: [postgres, -c, max_connections=300] # each of Temporal's four services has its own pools
    environment:
      POSTGRES_USER: turnout
      POSTGRES_DB: turnout
      POSTGRES_PASSWORD: *postgres-password
    configs:
      - source: temporal-databases
        target: /docker-entrypoint-initdb.d/temporal.sql
    volumes:
      - postgres:/var/lib/postgresql/data
    ports:
      - 127.0.0.1:5432:5432
    healthcheck:
      <<: *health-timing
      # Over TCP, because the socket already answers while the databases are being made.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=turnout]

  redis:
    image: redis:8.2.2-alpine
    mem_limit: 512m
    restart: unless-stopped
    command: [redis-server, /etc/redis.conf]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}
    configs:
      - source: redis
        target: /etc/redis.conf
    tmpfs: [/data] # or the image would make a volume there
    ports:
      - 127.0.0.1:6379:6379
    healthcheck:
      <<: *health-timing
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

  temporal-schema:
    image: temporalio/admin-tools:1.31.0
    mem_limit: 512m
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      SQL_PASSWORD: *postgres-password
    entrypoint: [/bin/sh, -euc]
    command:
      - |
        migrate() {
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u turnout --db $$1"
          $$tool setup-schema -v 0.0
          $$tool update-schema -d /etc/temporal/schema/postgresql/v12/$$2/versioned
        }
        migrate temporal temporal
        migrate temporal_visibility visibility

  temporal:
    image: temporalio/server:1.31.0
    mem_limit: 2g
    restart: unless-stopped
    depends_on:
      temporal-schema:
        condition: service_completed_successfully
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: turnout
      POSTGRES_PWD: *postgres-password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic.yaml
      LOG_LEVEL: warn
    configs:
      - source: temporal
        target: /etc/temporal/dynamic.yaml
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      <<: *health-timing
      test: [CMD, nc, -z, 127.0.0.1, "7233"]

  temporal-namespace:
    image: temporalio/admin-tools:1.31.0
    mem_limit: 512m
    depends_on:
      temporal:
        condition: service_healthy
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint: [/bin/sh, -uc]
    command:
      - |
        for attempt in $$(seq 30); do
          temporal operator namespace describe --namespace default && exit 0
          temporal operator namespace create --namespace default --retention 30d
          sleep 2
        done
        exit 1

  temporal-ui:
    image: temporalio/ui:2.49.1
    mem_limit: 256m
    restart: unless-stopped
    depends_on:
      temporal-namespace:
        condition: service_completed_successfully
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_CSRF_COOKIE_INSECURE: "true" # the UI is served over plain HTTP
    ports:
      - 127.0.0.1:8233:8080
    healthcheck:
      <<: *health-timing
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/"]

configs:
  temporal-databases:
    content: |
      CREATE DATABASE temporal;
      CREATE DATABASE temporal_visibility;
  redis:
    content: |
      requirepass "${REDIS_PASSWORD}"
      # It holds replies as they were streamed, before redaction, and nothing that must last.
      save ""
      appendonly no
      maxmemory 256mb
      maxmemory-policy allkeys-lru
  temporal:
    content: |
      system.enableEagerWorkflowStart:
        - value: true
      matching.enableFairness:
        - value: true
      # Turnout uses its search attributes as soon as it has registered them.
      system.forceSearchAttributesCacheRefreshOnRead:
        - value: true

volumes:
  cache:
  postgres:
