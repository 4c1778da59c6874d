# export EIGENSTREAM_ADMIN_TOKEN=$(openssl rand -hex 24)
# docker compose up -d                          the service, at http://127.0.0.1:8000
# docker compose --profile monitoring up -d     with Prometheus, and Grafana at http://127.0.0.1:3000
name: eigenstream

x-role: &role
  build:
    context: .
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["redis:/redis:ro"] # for its socket, and to see how full its disk is
  depends_on:
    redis:
      condition: service_healthy

x-redis-url: &redis-url
  EIGENSTREAM_REDIS_URL: unix:///redis/valkey.sock

services:
  redis:
    image: valkey/valkey:9
    command: >-
      valkey-server --dir /data --port 0 --unixsocket /data/valkey.sock --unixsocketperm 666
      --appendonly yes --appendfsync always --save "" --rdbcompression no
      --maxmemory ${EIGENSTREAM_REDIS_MEMORY:-4096}mb --maxmemory-policy noeviction
    network_mode: none # only what mounts the volume can reach it, so it needs no password
    restart: unless-stopped
    volumes: ["redis:/data"]
    healthcheck:
      test: ["CMD-SHELL", "valkey-cli -s /data/valkey.sock ping | grep -q PONG"]
      interval: 2s
      start_period: 10m

  api:
    <<: *role
    command: [api]
    environment:
      <<: *redis-url
      EIGENSTREAM_REDIS_FOLDER: /redis
      EIGENSTREAM_ADMIN_TOKEN: ${EIGENSTREAM_ADMIN_TOKEN:?set it to a secret of at least 16 characters}
    ports: ["${PUBLISH_AT:-127.0.0.1:8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 1m

  worker:
    <<: *role
    command: [worker]
    environment:
      <<: *redis-url
      EIGENSTREAM_MODEL_MEMORY: ${EIGENSTREAM_MODEL_MEMORY:-768}
    network_mode: none
    deploy:
      replicas: 2

  notifier:
    <<: *role
    command: [notifier, --allow-no-targets]
    environment:
      <<: *redis-url
      # Each is passed on if it is set.
      EIGENSTREAM_ALERTMANAGER_URL:
      EIGENSTREAM_WEBHOOK_URL:
      EIGENSTREAM_WEBHOOK_SECRET:
      EIGENSTREAM_SLACK_URL:
      EIGENSTREAM_PUBLIC_URL:

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    configs: [metrics-token]

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:-${EIGENSTREAM_ADMIN_TOKEN}}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/var/lib/grafana/dashboards:ro
      - grafana:/var/lib/grafana

configs:
  metrics-token:
    content: ${METRICS_TOKEN:-${EIGENSTREAM_ADMIN_TOKEN}}

volumes:
  redis:
  prometheus:
  grafana:
