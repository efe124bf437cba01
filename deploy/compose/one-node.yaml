# One node. Programs on this machine connect to localhost:9092, and other containers to kafka:19092.
name: klamm
services:
  kafka:
    image: klamm
    pull_policy: never # load or build it first: see docs/install.md
    hostname: kafka
    ports: # for this machine only, since there is no login
      - 127.0.0.1:9092:9092
      - 127.0.0.1:9644:9644
    environment:
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_KLAMM_CREATE_TOPICS: greetings:3
      KAFKA_KLAMM_CONSOLE_OPEN: "true" # what comes through a published port does not come from loopback
    volumes:
      - data:/var/lib/kafka/data
    read_only: true
    restart: unless-stopped
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9644/readyz"]
      interval: 2s
      timeout: 5s
      start_period: 1m
volumes:
  data:
