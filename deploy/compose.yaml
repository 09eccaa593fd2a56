# The API, two workers and the three servers on one machine. docs/operations.md has the steps.
name: ground

x-ground: &ground
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  stop_grace_period: 60s
  environment:
    NEO4J_PASSWORD: ${NEO4J_PASSWORD:?Set NEO4J_PASSWORD}
    KAFKA_PASSWORD: ${KAFKA_PASSWORD:?Set KAFKA_PASSWORD}
    ELASTIC_PASSWORD: ${ELASTIC_PASSWORD:?Set ELASTIC_PASSWORD}
  volumes:
    - ./ground.toml:/etc/ground/ground.toml:ro
  mem_limit: 2g
  networks: [servers, outside]
  depends_on:
    neo4j: { condition: service_healthy }
    kafka: { condition: service_healthy }
    elasticsearch: { condition: service_started }

x-server: &server
  restart: unless-stopped
  networks: [servers, outside] # a port can be published only from a network that is not internal

x-checks: &checks
  interval: 10s
  timeout: 10s
  retries: 30

services:
  api:
    <<: *ground
    ports: ["127.0.0.1:8080:8080"]
    volumes: # only the API crawls, so only it needs the lake
      - ./ground.toml:/etc/ground/ground.toml:ro
      - ${LAKE:?Set LAKE to the folder of your data}:/lake:ro
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/api/v1/health')"]

  worker:
    <<: *ground
    command: [worker, --metrics-host, 0.0.0.0, --metrics-port, "9100"]
    deploy: { replicas: 2 }
    healthcheck:
      <<: *checks
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/9100"]

  neo4j:
    <<: *server
    image: neo4j:5.26.30-community
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?Set NEO4J_PASSWORD}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_server_memory_heap_max__size: 2g
      NEO4J_server_memory_pagecache_size: 1g
    mem_limit: 4g
    ports: ["127.0.0.1:7687:7687"]
    volumes: ["neo4j:/data"]
    healthcheck:
      <<: *checks
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/7687"]

  kafka:
    <<: *server
    image: apache/kafka:4.3.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: CLIENT://:9092,HOST://:9094,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: CLIENT://kafka:9092,HOST://127.0.0.1:9094
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CLIENT:SASL_PLAINTEXT,HOST:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CLIENT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_SASL_ENABLED_MECHANISMS: PLAIN
      KAFKA_SASL_MECHANISM_INTER_BROKER_PROTOCOL: PLAIN
      KAFKA_LISTENER_NAME_CLIENT_PLAIN_SASL_JAAS_CONFIG: >-
        org.apache.kafka.common.security.plain.PlainLoginModule required username="ground"
        password="${KAFKA_PASSWORD:?Set KAFKA_PASSWORD}"
        user_ground="${KAFKA_PASSWORD:?Set KAFKA_PASSWORD}";
      KAFKA_LISTENER_NAME_HOST_PLAIN_SASL_JAAS_CONFIG: >-
        org.apache.kafka.common.security.plain.PlainLoginModule required
        user_changes="${CHANGES_PASSWORD:?Set CHANGES_PASSWORD}";
      KAFKA_AUTHORIZER_CLASS_NAME: org.apache.kafka.metadata.authorizer.StandardAuthorizer
      # Only the controller's listener is anonymous, and it is on the container's loopback.
      KAFKA_SUPER_USERS: User:ground;User:ANONYMOUS
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
    mem_limit: 2g
    ports: ["127.0.0.1:9094:9094"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *checks
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/9092"]

  elasticsearch:
    <<: *server
    image: elasticsearch:8.19.4
    environment:
      ELASTIC_PASSWORD: ${ELASTIC_PASSWORD:?Set ELASTIC_PASSWORD}
      ES_JAVA_OPTS: -Xms1g -Xmx1g
      discovery.type: single-node
      xpack.security.enabled: "true"
      xpack.security.http.ssl.enabled: "false"
    mem_limit: 2g
    networks: [servers]
    volumes: ["elasticsearch:/usr/share/elasticsearch/data"]
    healthcheck:
      <<: *checks
      test:
        - CMD-SHELL
        - curl -fs -u "elastic:$$ELASTIC_PASSWORD" "127.0.0.1:9200/_cluster/health?wait_for_status=yellow"

networks:
  servers: { internal: true }
  outside: {}

volumes:
  neo4j: {}
  kafka: {}
  elasticsearch: {}
