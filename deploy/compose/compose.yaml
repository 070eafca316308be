# Two nodes behind a load balancer, with PostgreSQL and NATS. docs/install.md has the commands.
name: waybill

x-node: &node
  image: waybill
  pull_policy: never
  restart: unless-stopped
  stop_grace_period: 1m
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  environment:
    WAYBILL_INSTALLATION: ${WAYBILL_INSTALLATION:-BC-ACME}
    WAYBILL_PUBLIC_URL: ${WAYBILL_PUBLIC_URL:-https://localhost:8443}
    WAYBILL_ADMIN_TOKEN: ${WAYBILL_ADMIN_TOKEN:?put it in .env}
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
    NATS_PASSWORD: ${NATS_PASSWORD:?put it in .env}
  volumes:
    - ./waybill.yaml:/etc/waybill/waybill.yaml:ro
    - shared:/var/lib/waybill
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/readyz"]
    interval: 5s
    start_period: 1m

services:
  # Builds the image, and once makes the TLS certificate, a host key and a trading.yaml to start from.
  setup:
    image: waybill
    pull_policy: build
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    entrypoint: [sh, -c, "test -e /var/lib/waybill/keys || waybill init /var/lib/waybill/keys"]
    network_mode: none
    volumes: ["shared:/var/lib/waybill"]

  node1:
    <<: *node
    depends_on:
      setup: {condition: service_completed_successfully}
      postgres: {condition: service_healthy}
      nats: {condition: service_started}

  # After the first, which makes the key.
  node2:
    <<: *node
    depends_on:
      node1: {condition: service_healthy}

  balancer:
    image: haproxy:3.0
    restart: unless-stopped
    depends_on: [node1, node2]
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    ports:
      - ${WAYBILL_PUBLIC_LISTEN:-127.0.0.1:8443}:8443
      - 127.0.0.1:8080:8080

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: waybill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the server that only sets the database up does not offer.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=waybill]
      interval: 2s
      start_period: 1m

  nats:
    image: nats:2.10
    restart: unless-stopped
    command: [--config, /etc/nats/nats.conf]
    environment:
      # The quotation marks keep nats-server from reading it as a number.
      NATS_PASSWORD: '"${NATS_PASSWORD:?put it in .env}"'
    volumes:
      - ./nats.conf:/etc/nats/nats.conf:ro
      - nats:/data
    ports: ["127.0.0.1:4222:4222"]

volumes:
  shared:
  postgres:
  nats:
