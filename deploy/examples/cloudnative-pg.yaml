# PostgreSQL for the chart, under CloudNativePG 1.28 or later. docs/operator/operations.md makes the three Secrets,
# and labels them cnpg.io/reload so that a changed password applies at once.
# Add backups before you take bets: this has none.
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: baccarat-db
spec:
  instances: 3
  # The default restarts the primary in place, and play would stop until it is back.
  primaryUpdateMethod: switchover
  affinity:
    topologyKey: kubernetes.io/hostname
    podAntiAffinityType: required
  postgresql:
    synchronous:
      # A commit waits for either standby, so one can be away.
      method: any
      number: 1
      # With neither, play stops. `preferred` would go on, and a failover could then lose rounds.
      dataDurability: required
      # Promote only a standby that is known to have every acknowledged commit.
      failoverQuorum: true
    parameters:
      # Eight replicas, twice over during an upgrade, and the jobs.
      max_connections: "170"
  bootstrap:
    initdb:
      database: baccarat
      owner: baccarat_migrate
      secret: {name: baccarat-db-migrate}
      encoding: UTF8
      dataChecksums: true
  managed:
    roles:
      - {name: baccarat_serve, login: true, passwordSecret: {name: baccarat-db-serve}}
      - {name: baccarat_audit, login: true, passwordSecret: {name: baccarat-db-audit}}
  storage:
    size: 50Gi
