# Three nodes, each a broker and a controller. Programs on this machine connect to localhost:9092, 9093 or 9094, and
# other containers to kafka-1:19092 and so on.
name: klamm-cluster

x-node: &node
  image: klamm
  pull_policy: never # load or build it first: see docs/install.md
  read_only: true
  restart: unless-stopped
  stop_grace_period: 1m
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9644/readyz"]
    interval: 2s
    timeout: 5s
    start_period: 1m

x-settings: &settings
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka-1:19093,2@kafka-2:19093,3@kafka-3:19093
  KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://:19093
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
  KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_DEFAULT_REPLICATION_FACTOR: 3
  KAFKA_MIN_INSYNC_REPLICAS: 2
  KAFKA_KLAMM_CREATE_TOPICS: greetings:3
  KAFKA_KLAMM_CONSOLE_OPEN: "true" # what comes through a published port does not come from loopback

# The ports are for this machine only, since there is no login.
services:
  kafka-1:
    <<: *node
    hostname: kafka-1
    ports: ["127.0.0.1:9092:9092", "127.0.0.1:9644:9644"]
    volumes: ["data-1:/var/lib/kafka/data"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 1
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka-1:19092,HOST://localhost:9092
  kafka-2:
    <<: *node
    hostname: kafka-2
    ports: ["127.0.0.1:9093:9092", "127.0.0.1:9645:9644"]
    volumes: ["data-2:/var/lib/kafka/data"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 2
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka-2:19092,HOST://localhost:9093
  kafka-3:
    <<: *node
    hostname: kafka-3
    ports: ["127.0.0.1:9094:9092", "127.0.0.1:9646:9644"]
    volumes: ["data-3:/var/lib/kafka/data"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 3
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka-3:19092,HOST://localhost:9094

volumes:
  data-1:
  data-2:
  data-3:
