{{- $it := list . "serve" }}
{{- $serve := .Values.serve }}
{{- $tls := .Values.tls }}
{{- $settings := dict
  "BACCARAT_GRPC_LISTEN" "[::]:50051"
  "BACCARAT_HTTP_LISTEN" "[::]:8080"
  "BACCARAT_PROBE_LISTEN" "[::]:9090"
  "BACCARAT_JSON" "true"
  "BACCARAT_KEYS_FILE" "/etc/baccarat/keys/keys.json"
  "BACCARAT_CHECKPOINT" "/etc/baccarat/checkpoint"
  "BACCARAT_TABLES" (and .Values.tables "/etc/baccarat/tables/tables.toml")
  "BACCARAT_API_KEY_HASH_FILE" "/etc/baccarat/api-keys/hashes.txt"
  "BACCARAT_CORS_ORIGIN" (join "," $serve.corsOrigins)
  "BACCARAT_TLS_CERT" (and $tls.secret "/etc/baccarat/tls/tls.crt")
  "BACCARAT_TLS_KEY" (and $tls.secret "/etc/baccarat/tls/tls.key")
  "BACCARAT_TLS_CLIENT_CA" (and $tls.clientCa.secret "/etc/baccarat/client-ca/ca.crt")
  "BACCARAT_DRAIN_SECONDS" (int $serve.drainSeconds)
  "BACCARAT_MAX_CONNECTION_AGE" (int $serve.maxConnectionAge)
  "BACCARAT_MAX_QUEUED" (int $serve.maxQueued)
  "BACCARAT_LOG_LEVEL" $serve.logLevel
  "BACCARAT_OTLP_ENDPOINT" $serve.otlpEndpoint
}}
{{- $files := list . "keys" "api-keys" "checkpoint" "tables" "database-ca" "tls" "client-ca" }}
{{- if .Values.witnessPolicy }}
{{- $_ := set $settings "BACCARAT_WITNESS_POLICY" "/etc/baccarat/witnesses/policy.txt" }}
{{- $_ := set $settings "BACCARAT_WITNESS_CALLS_PER_DAY" (and .Values.witnessCallsPerDay (int .Values.witnessCallsPerDay)) }}
{{- $files = append $files "witnesses" }}
{{- end }}
{{- $grace := add $serve.drainSeconds 25 }}
{{- if .Values.wallet.url }}
{{- $wallet := .Values.wallet }}
{{- $settings = merge $settings (dict
  "BACCARAT_WALLET_URL" $wallet.url
  "BACCARAT_WALLET_KEY_FILE" "/etc/baccarat/wallet-key/wallet.key"
  "BACCARAT_WALLET_CA" (and $wallet.ca.secret "/etc/baccarat/wallet-ca/ca.crt")
  "BACCARAT_WALLET_ALLOW_HTTP" $wallet.allowHttp
  "BACCARAT_WALLET_REFUNDS" $wallet.refunds
  "BACCARAT_WALLET_TIMEOUT" (int $wallet.timeoutSeconds)
  "BACCARAT_WALLET_LATE_BET_SECONDS" (int $wallet.lateBetSeconds | toString)
) }}
{{- $files = concat $files (list "wallet-key" "wallet-ca") }}
{{- /* A replica that is leaving finishes its bets, which may first wait for a win, and then their wins. */}}
{{- $grace = add $grace (mul 3 $wallet.timeoutSeconds) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "baccarat.metadata" $it | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ $serve.replicas }}
  {{- end }}
  minReadySeconds: {{ $serve.minReadySeconds }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "baccarat.selector" $it | nindent 6 }}
  template:
    {{- include "baccarat.pod" $it | nindent 4 }}
      {{- /* After the drain, calls get 10 s, and then the database and the log are closed. */}}
      terminationGracePeriodSeconds: {{ $grace }}
      topologySpreadConstraints:
        {{- range $key, $otherwise := dict "kubernetes.io/hostname" $serve.spread "topology.kubernetes.io/zone" "ScheduleAnyway" }}
        - topologyKey: {{ $key }}
          maxSkew: 1
          whenUnsatisfiable: {{ $otherwise }}
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "baccarat.selector" $it | nindent 14 }}
        {{- end }}
      containers:
        - {{- include "baccarat.container" $it | nindent 10 }}
          command: [baccarat, serve]
          env:
            {{- include "baccarat.databaseEnv" $it | nindent 12 }}
            {{- include "baccarat.env" (mergeOverwrite $settings $serve.env) | indent 12 }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8080}
            - {name: probes, containerPort: 9090}
          startupProbe:
            httpGet: {path: /livez, port: probes}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /livez, port: probes}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
      {{- include "baccarat.files" $files | indent 6 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "baccarat.metadata" $it | nindent 2 }}
spec:
  maxUnavailable: {{ $serve.maxUnavailable }}
  {{- /* With the database away no replica is ready, which must not hold up a node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "baccarat.selector" $it | nindent 6 }}
{{- if .Values.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "baccarat.metadata" $it | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "baccarat.name" . }}}
  minReplicas: {{ .Values.autoscaling.minReplicas }}
  maxReplicas: {{ .Values.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .Values.autoscaling.cpuPercent }}}
  behavior:
    {{- /* A new replica gets its share only as connections age, so one is added at a time. */}}
    scaleUp:
      policies: [{type: Pods, value: 1, periodSeconds: 60}]
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
{{- end }}
{{- if .Values.apiKeyHashes }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "baccarat.metadata" (list . "api-keys") | nindent 2 }}
data:
  hashes.txt: {{ join "\n" .Values.apiKeyHashes | toJson }}
{{- end }}
{{- if .Values.tables }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "baccarat.metadata" (list . "tables") | nindent 2 }}
data:
  tables.toml: {{ toJson .Values.tables }}
{{- end }}
{{- if .Values.witnessPolicy }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "baccarat.metadata" (list . "witnesses") | nindent 2 }}
data:
  policy.txt: {{ toJson .Values.witnessPolicy }}
{{- end }}
