# One replica and its PostgreSQL on one machine. docs/operator/operations.md#compose has the commands that write .env
# and start it. The database, the keys and the checkpoint are in three volumes.
#
#   To admit or revoke an API key   edit api-keys/hashes.txt. Any in API_KEY_HASHES, in .env, hold too
#   To audit                        docker compose run --rm audit
#   To recover                      docker compose run --rm serve recover, then put the id in .env as ACCEPT_RECOVERIES
#   To live in a schema             put SCHEMA=NAME in .env, before the first start
name: baccarat

x-baccarat: &baccarat
  build: {context: .., dockerfile: deploy/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
      MIGRATE_PASSWORD: ${MIGRATE_PASSWORD:?set it in deploy/.env}
      SERVE_PASSWORD: ${SERVE_PASSWORD:?set it in deploy/.env}
      AUDIT_PASSWORD: ${AUDIT_PASSWORD:?set it in deploy/.env}
      BACCARAT_SCHEMA: ${SCHEMA:-}
    volumes:
      - database:/var/lib/postgresql/data
      - ./compose-init.sql:/docker-entrypoint-initdb.d/init.sql:ro
      - ./roles.sql:/etc/baccarat/roles.sql:ro
      - ./passwords.sql:/etc/baccarat/passwords.sql:ro
    healthcheck:
      # Over TCP, which stays closed until the scripts above have run.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 2s
      retries: 30

  migrate:
    <<: *baccarat
    command: [migrate]
    environment:
      BACCARAT_DATABASE_URL: postgresql://${SCHEMA:-baccarat}_migrate@postgres:5432/baccarat
      BACCARAT_SCHEMA: ${SCHEMA:-}
      PGPASSWORD: ${MIGRATE_PASSWORD}
    depends_on:
      postgres: {condition: service_healthy}

  serve:
    <<: *baccarat
    command: [serve]
    restart: unless-stopped
    stop_grace_period: 25s
    environment:
      BACCARAT_DATABASE_URL: postgresql://${SCHEMA:-baccarat}_serve@postgres:5432/baccarat
      BACCARAT_SCHEMA: ${SCHEMA:-}
      PGPASSWORD: ${SERVE_PASSWORD}
      BACCARAT_KEYS_FILE: /var/lib/baccarat/keys/keys.json
      BACCARAT_CHECKPOINT: /var/lib/baccarat/checkpoint
      BACCARAT_API_KEY_HASH: ${API_KEY_HASHES:-}
      BACCARAT_API_KEY_HASH_FILE: /etc/baccarat/api-keys/hashes.txt
    volumes:
      # The folder, since a file that an editor replaces would stay as it was in the container.
      - ./api-keys:/etc/baccarat/api-keys:ro
      - keys:/var/lib/baccarat/keys:ro
      - checkpoint:/var/lib/baccarat/checkpoint:ro
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080", "127.0.0.1:9090:9090"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9090/readyz')"]
      interval: 5s
      start_period: 30s
    depends_on:
      migrate: {condition: service_completed_successfully}

  monitor:
    <<: *baccarat
    command: [monitor]
    restart: unless-stopped
    environment:
      BACCARAT_SERVER: serve:50051
      BACCARAT_KEY: ${PUBLIC_KEYS:-}
      BACCARAT_CHECKPOINT: /var/lib/baccarat/checkpoint
      BACCARAT_ACCEPT_RECOVERY: ${ACCEPT_RECOVERIES:-}
    volumes:
      - checkpoint:/var/lib/baccarat/checkpoint
    depends_on:
      serve: {condition: service_healthy}

  # These two run only by `docker compose run`.
  audit:
    <<: *baccarat
    profiles: [tools]
    command: [audit]
    environment:
      BACCARAT_DATABASE_URL: postgresql://${SCHEMA:-baccarat}_audit@postgres:5432/baccarat
      BACCARAT_SCHEMA: ${SCHEMA:-}
      PGPASSWORD: ${AUDIT_PASSWORD}
      BACCARAT_KEY: ${PUBLIC_KEYS:-}
      BACCARAT_CHECKPOINT: /var/lib/baccarat/checkpoint
      BACCARAT_ACCEPT_RECOVERY: ${ACCEPT_RECOVERIES:-}
    volumes:
      - checkpoint:/var/lib/baccarat/checkpoint:ro

  keys:
    <<: *baccarat
    profiles: [tools]
    entrypoint: [baccarat, keys]
    command: [public]
    network_mode: none
    environment:
      BACCARAT_KEYS_FILE: /var/lib/baccarat/keys/keys.json
    volumes:
      - keys:/var/lib/baccarat/keys

volumes:
  database:
  keys:
  checkpoint:
