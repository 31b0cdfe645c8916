# Values for a Citus that is ready, as docs/operator/scaling.md describes. Add image.repository, publicKeys and
# apiKeyHashes. A Job distributes the database after it is migrated. For an installation that already serves, first scale
# it to no replicas, and raise migrate.deadlineSeconds.
database:
  host: citus-coordinator
  ca: {secret: citus-ca}
  shards: 32

networkPolicy:
  egress:
    # Replicas reach the coordinator and every worker.
    - to: [{podSelector: {matchLabels: {app.kubernetes.io/name: citus}}}]
      ports: [{port: 5432}]
    # The Kubernetes API, for the monitor.
    - ports: [{port: 443}, {port: 6443}]
