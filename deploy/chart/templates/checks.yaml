{{- /* What is missing or does not fit together, all at once and in words, which the schema cannot give. */ -}}
{{- with .Values }}
{{- $policy := .networkPolicy }}
{{- $checks := list
  (list (not .image.repository)
    "image.repository: build deploy/Dockerfile, push it, and name it here")
  (list (not .database.host)
    "database.host: name the PostgreSQL primary")
  (list (not .publicKeys)
    "publicKeys: list what `baccarat keys public` prints")
  (list (not (or .apiKeyHashes .apiKeyHashSecret))
    "apiKeyHashes: list at least one hash from `baccarat keys api`, or set apiKeyHashSecret")
  (list (and .apiKeyHashes .apiKeyHashSecret)
    "apiKeyHashSecret: it takes the place of apiKeyHashes, so move those into it")
  (list (hasKey .database.parameters "password")
    "database.parameters.password: passwords belong in the Secrets that database.serve, migrate and audit name")
  (list (and (or .tls.ca.secret .tls.clientCa.secret .monitor.tlsSecret) (not .tls.secret))
    "tls.secret: the other TLS values need the server's certificate")
  (list (and .tls.clientCa.secret (not .monitor.tlsSecret))
    "monitor.tlsSecret: with mutual TLS, the monitor needs a client certificate")
  (list .migrate.activate
    "migrate.activate: it is gone, and nothing now waits for 1.0's replicas. Stop any, then remove the value; with --reuse-values, add --set migrate.activate=false")
  (list (gt (int .autoscaling.minReplicas) (int .autoscaling.maxReplicas))
    "autoscaling.maxReplicas: it is below minReplicas")
  (list (eq (int .service.grpcPort) (int .service.httpPort))
    "service.httpPort: it is the same as grpcPort")
  (list (and .ingress.enabled (not .ingress.host))
    "ingress.host: name the site")
  (list (and (or .ingress.enabled (ne .service.type "ClusterIP")) $policy.enabled (not $policy.clients))
    "networkPolicy.clients: list the ingress controller or the outside callers, or they will be shut out")
  (list (and .wallet.url $policy.enabled $policy.egress (not $policy.walletEgress))
    "networkPolicy.walletEgress: list where the wallet is, or the replicas cannot reach it")
  (list (and .witnessPolicy $policy.enabled $policy.egress (not $policy.witnessEgress))
    "networkPolicy.witnessEgress: list where the witnesses are, or the replicas cannot reach them")
  (list (and .witnessPolicy (not (regexMatch "(?m)^[ \\t]*quorum[ \\t]" (toString .witnessPolicy))))
    "witnessPolicy: it has no quorum line; give the file's text with --set-file, not its name")
  (list (and .serviceMonitor.enabled $policy.enabled (not $policy.scrapers))
    "networkPolicy.scrapers: list Prometheus, or it will be shut out")
}}
{{- $faults := list }}
{{- range $checks }}{{ if first . }}{{ $faults = append $faults (last .) }}{{ end }}{{ end }}
{{- if $faults }}{{ fail (printf "\n- %s" (join "\n- " $faults)) }}{{ end }}
{{- end }}
