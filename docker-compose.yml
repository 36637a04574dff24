name: remora

x-remora: &remora
  image: remora:local
  pull_policy: never
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["secrets:/secrets:ro"]
  environment:
    REMORA_DB: postgresql://remora@postgres:5432/remora
    PGPASSFILE: /secrets/pgpass
    REMORA_TOKEN_FILE: /secrets/token
    REMORA_URL: http://controller:8080
  depends_on:
    controller: {condition: service_healthy}

services:
  # Makes the token and the database's password on the first start, and prints the dashboard's link on each.
  secrets:
    <<: *remora
    build: .  # Here alone: Compose builds once for each `build`, and builds under one tag collide.
    command: [remora, secrets, /secrets, --url, "http://127.0.0.1:${REMORA_PORT:-8080}"]
    restart: "no"
    volumes: ["secrets:/secrets"]
    depends_on: {}

  postgres:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: remora
      POSTGRES_PASSWORD_FILE: /secrets/postgres-password
    volumes: ["rem:/var/lib/postgresql/data", "secrets:/secrets:ro"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, remora]
      interval: 2s
      retries: 30
    depends_on:
      secrets: {condition: service_completed_successfully}

  controller:
    <<: *remora
    command: [remora, serve, --host, 0.0.0.0, --port, "8080", --explore, "0.3"]
    ports: ["127.0.0.1:${REMORA_PORT:-8080}:8080"]
    stop_grace_period: 25s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/ric/v1/health/ready')"]
      interval: 5s
      start_period: 2m
    depends_on:
      postgres: {condition: service_healthy}

  muting-ran:
    <<: *remora
    command: [remora, simulate, oldtown-other-ran, --steps, "0", --mode, drops, --interval-s, "0.2"]

  association-ran:
    <<: *remora
    command: [remora, simulate, hetnet-mcs, --steps, "0", --mode, drops, --interval-s, "0.2"]

  # Each RAN differs from what the shipped models know, so each retraining job has something to learn.
  muting-retraining:
    <<: *remora
    command: [remora, train, --network, oldtown-other-ran, --task, muting, --every, "30"]

  association-retraining:
    <<: *remora
    command: [remora, train, --network, hetnet-mcs, --task, association, --every, "30"]

volumes:
  rem:
  secrets:
