# docs/operator/operations.md#kubernetes is the guide. Four values have no default: image.repository, database.host,
# publicKeys and apiKeyHashes. Each `secret` names a Secret that you make; the chart never makes or changes one.

image:
  # Where you pushed the image of deploy/Dockerfile, without a tag.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

database:
  # The name or address that always leads to the primary. Write an IPv6 address without brackets.
  host: ""
  port: 5432
  name: baccarat
  # The schema to live in, if the database is shared. Name that schema's roles below. Never change it while serving.
  schema: ""
  # For Citus: shard the database into this many, once, while no replica runs. See docs/operator/scaling.md.
  shards: null
  sslmode: verify-full
  # The authority of the database's certificate. With no Secret, the public ones are trusted.
  ca: {secret: "", key: ca.crt}
  # More of libpq's parameters.
  parameters: {}
  # The roles of deploy/roles.sql, and where each one's password is.
  migrate: {user: baccarat_migrate, secret: baccarat-db-migrate, key: password}
  serve: {user: baccarat_serve, secret: baccarat-db-serve, key: password}
  audit: {user: baccarat_audit, secret: baccarat-db-audit, key: password}

# The file that `baccarat keys init` wrote.
keys: {secret: baccarat-keys, key: keys.json}
# Each line of `baccarat keys public`. The monitor and the audit trust only these, so add a new key here before you
# activate it.
publicKeys: []
# The hashes that `baccarat keys api` printed, never the keys. A change restarts no pod: replicas follow in a
# minute or two. `helm rollback` brings back that revision's keys.
apiKeyHashes: []
# In their place: a Secret with hashes.txt, a hash a line. No rollback can then bring a revoked key back.
apiKeyHashSecret: ""
# The id of each recovery whose break in the log the monitor and the audit accept. Never remove one.
acceptRecoveries: []
# The text of a tables file: --set-file tables=tables.toml. The default two tables if empty.
tables: ""
# The text of a witness policy: --set-file witnessPolicy=policy.txt. See docs/support/witnesses.md.
# Only the replicas get it, so a witness's outage never fails the monitor or the audit.
witnessPolicy: ""
# The most calls that the replicas together make to each witness. No limit if null.
witnessCallsPerDay: null

# For tables with wallet = "operator". See docs/operator/wallet.md.
wallet:
  # What comes before /user/balance.
  url: ""
  # The PEM RSA private key that signs each call. Replicas read it at start.
  # kubectl create secret generic baccarat-wallet --from-file wallet.key
  key: {secret: baccarat-wallet, key: wallet.key}
  # The authority of the wallet's certificate. With no Secret, the public ones are trusted.
  ca: {secret: "", key: ca.crt}
  # Only where a service mesh encrypts the calls.
  allowHttp: false
  timeoutSeconds: 5
  # How late an unanswered bet could still reach the wallet.
  lateBetSeconds: 600
  # Send refunds to it. Set this only if it pays a second win for one bet.
  refunds: false

serve:
  # Ignored with autoscaling.
  replicas: 3
  # Seconds until a client is asked to connect again.
  maxConnectionAge: 30
  # How long a replica that is leaving still serves. Keep it above maxConnectionAge plus a tenth, plus the time
  # that your load balancer takes to drop a replica: every client has then moved before it stops.
  drainSeconds: 45
  # How long a new replica must stay ready before an old one leaves.
  minReadySeconds: 5
  # Waiting slips past which more are refused; on Citus, for each worker. The command's own default if null.
  maxQueued: null
  logLevel: info
  # Sites whose pages may call the service.
  corsOrigins: []
  # An OTLP gRPC collector of traces, such as http://collector:4317.
  otlpEndpoint: ""
  # More variables, as NAME: text. They win over the chart's.
  env: {}
  # A replica uses one core at most. A CPU limit would stall it while it holds players' locks.
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 512Mi}
  # DoNotSchedule leaves a replica pending rather than crowd a node.
  spread: ScheduleAnyway
  # How many replicas a node's drain may take at once.
  maxUnavailable: 1

# Turning this on later drops to one replica until the autoscaler acts.
autoscaling:
  enabled: false
  minReplicas: 3
  # Each replica opens up to nine connections to the database.
  maxReplicas: 8
  # Of the requested CPU.
  cpuPercent: 100

service:
  type: ClusterIP
  grpcPort: 50051
  httpPort: 8080
  annotations: {}

tls:
  # A Secret with tls.crt and tls.key turns TLS on, for both ports. The certificate must name NAME.NAMESPACE.svc, or
  # else set monitor.server. Replicas pick up a renewal by themselves.
  secret: ""
  # The authority of that certificate, for the monitor. With no Secret, the public ones are trusted.
  ca: {secret: "", key: ca.crt}
  # Mutual TLS: callers need a certificate from this authority. Set monitor.tlsSecret too.
  clientCa: {secret: "", key: ca.crt}

# To the HTTP port: Connect, gRPC-Web and the pages. With tls.secret, tell the controller to speak HTTPS there.
ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may call the service. If empty, the pods of this namespace; a list replaces that.
  clients: []
  # Peers that may read /metrics. If empty, the pods of this namespace.
  scrapers: []
  # Egress rules. If there are any, pods reach only DNS, each other and these: list the database, the
  # Kubernetes API and any trace collector.
  egress: []
  # If there are: the rules that reach wallet.url, for the replicas alone.
  walletEgress: []
  # Likewise for the URLs of witnessPolicy.
  witnessEgress: []

migrate:
  deadlineSeconds: 900
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}

monitor:
  # The kept checkpoint trails the log by this much.
  intervalSeconds: 5
  # HOST:PORT, if the certificate does not name the Service as NAME.NAMESPACE.svc.
  server: ""
  # With mutual TLS: a Secret with the monitor's tls.crt and tls.key.
  tlsSecret: ""
  resources:
    requests: {cpu: 10m, memory: 96Mi}
    limits: {memory: 256Mi}

audit:
  schedule: "17 3 * * *"
  timeZone: Etc/UTC
  # Processes.
  jobs: 2
  deadlineSeconds: 72000
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}

recover:
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

# These two need the Prometheus Operator. Give them the labels that your Prometheus selects.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
alerts:
  enabled: false
  # Where your copy of docs/operator/runbook.md is read.
  runbookUrl: docs/operator/runbook.md
  labels: {}

# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# For every pod.
pods:
  labels: {}
  annotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  # Set the three ids to null where the platform assigns them.
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
