# Laid over compose.yaml: its PostgreSQL becomes Citus's coordinator, with two workers. See docs/operator/scaling.md.
#
# It is for a new installation. `export COMPOSE_FILE=compose.yaml:compose.citus.yaml`, then go on as without Citus.
# Recover with `docker compose run --rm recover`.

x-citus: &citus
  image: citusdata/citus:13.2.0
  command:
    - postgres
    - --shared_preload_libraries=citus
    - --citus.enable_unsafe_triggers=on
    - --citus.enable_statistics_collection=off
    - --wal_level=logical

x-node-script: &node-script ./citus-node.sql:/docker-entrypoint-initdb.d/node.sql:ro

services:
  postgres:
    <<: *citus
    volumes: [*node-script]

  worker-1:
    <<: *citus
    extends: {file: compose.yaml, service: postgres}
    volumes: [*node-script, "worker-1:/var/lib/postgresql/data"]

  worker-2:
    <<: *citus
    extends: {file: compose.yaml, service: postgres}
    volumes: [*node-script, "worker-2:/var/lib/postgresql/data"]

  enrol:
    image: citusdata/citus:13.2.0
    command:
      - psql
      - postgresql://postgres@postgres:5432/baccarat
      - --set=ON_ERROR_STOP=on
      - --command=SELECT citus_set_coordinator_host('postgres', 5432)
      - --command=SELECT citus_add_node('worker-1', 5432)
      - --command=SELECT citus_add_node('worker-2', 5432)
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD}
    depends_on:
      postgres: {condition: service_healthy}
      worker-1: {condition: service_healthy}
      worker-2: {condition: service_healthy}

  distribute:
    extends: {file: compose.yaml, service: migrate}
    command: [distribute]
    depends_on:
      enrol: {condition: service_completed_successfully}
      migrate: {condition: service_completed_successfully}

  serve:
    depends_on:
      distribute: {condition: service_completed_successfully}

  # Here `recover` may have to cut the log back, which only the tables' owner can.
  recover:
    extends: {file: compose.yaml, service: migrate}
    profiles: [tools]
    entrypoint: [baccarat, recover]
    command: []
    environment:
      BACCARAT_KEYS_FILE: /var/lib/baccarat/keys/keys.json
      BACCARAT_CHECKPOINT: /var/lib/baccarat/checkpoint
    volumes:
      - keys:/var/lib/baccarat/keys:ro
      - checkpoint:/var/lib/baccarat/checkpoint:ro

volumes:
  worker-1:
  worker-2:
