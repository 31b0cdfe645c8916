{{/* What all pods share. Takes (list $ COMPONENT), and ends inside the pod's spec. */}}
{{- define "baccarat.pod" -}}
{{- $ := first . -}}
{{- $annotations := deepCopy $.Values.pods.annotations -}}
{{- if eq (last .) "serve" -}}
{{- /* These are read only at start, so a change must replace the replicas. */ -}}
{{- range $name := list "tables" "witnessPolicy" -}}
{{- with get $.Values $name }}{{ $_ := set $annotations (print "checksum/" $name) (sha256sum .) }}{{ end -}}
{{- end -}}
{{- end -}}
metadata:
  labels:
    {{- merge (include "baccarat.labels" . | fromYaml) $.Values.pods.labels | toYaml | nindent 4 }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  automountServiceAccountToken: {{ eq (last .) "monitor" }}
  {{- /* A Service named baccarat-something would add BACCARAT_* variables, which are settings. */}}
  enableServiceLinks: false
  {{- range $field := list "securityContext" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with get $.Values.pods $field }}
  {{- dict $field . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- with $.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
{{- end }}

{{/* What all containers share. Takes (list $ COMPONENT). */}}
{{- define "baccarat.container" -}}
{{- $ := first . -}}
{{- $image := $.Values.image -}}
name: {{ last . }}
image: {{ $image.repository }}{{ if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default $.Chart.AppVersion }}{{ end }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources:
  {{- (get $.Values (last . | replace "distribute" "migrate")).resources | toYaml | nindent 2 }}
{{- end }}

{{/* A container's variables, from a map. Empty ones are left out. */}}
{{- define "baccarat.env" -}}
{{- range $name, $value := . }}
{{- if $value }}
- {name: {{ quote $name }}, value: {{ quote $value }}}
{{- end }}
{{- end }}
{{- end }}

{{/* The variables that reach the database. Takes (list $ ROLE). */}}
{{- define "baccarat.databaseEnv" -}}
{{- $database := (first .).Values.database -}}
{{- $role := get $database (last .) -}}
{{- $query := list (printf "sslmode=%s" $database.sslmode) -}}
{{- if $database.ca.secret -}}
{{- $query = append $query "sslrootcert=/etc/baccarat/database-ca/ca.crt" -}}
{{- else if hasPrefix "verify" $database.sslmode -}}
{{- $query = append $query "sslrootcert=/etc/ssl/certs/ca-certificates.crt" -}}
{{- end -}}
{{- range $name, $value := $database.parameters -}}
{{- $query = append $query (printf "%s=%s" $name (urlquery $value | replace "+" "%20")) -}}
{{- end -}}
- name: BACCARAT_DATABASE_URL
  value: {{ printf "postgresql://%s@%s:%d/%s?%s" (urlquery $role.user) (ternary (printf "[%s]" $database.host) $database.host (contains ":" $database.host)) (int $database.port) $database.name (join "&" $query) | quote }}
{{- with $database.schema }}
- {name: BACCARAT_SCHEMA, value: {{ quote . }}}
{{- end }}
- name: PGPASSWORD
  valueFrom:
    secretKeyRef: {name: {{ quote $role.secret }}, key: {{ quote $role.key }}}
{{- end }}

{{/*
The end of a pod's spec: its container's mounts, and its volumes. Takes (list $ NAME...), and mounts each
that is configured at /etc/baccarat/NAME. Whole folders, since Kubernetes never updates a subPath.
*/}}
{{- define "baccarat.files" -}}
{{- $ := first . -}}
{{- $values := $.Values -}}
{{- $name := include "baccarat.name" $ -}}
{{- $secrets := dict
  "keys" (list $values.keys.secret (dict $values.keys.key "keys.json"))
  "database-ca" (list $values.database.ca.secret (dict $values.database.ca.key "ca.crt"))
  "tls" (list $values.tls.secret (dict "tls.crt" "tls.crt" "tls.key" "tls.key"))
  "tls-ca" (list $values.tls.ca.secret (dict $values.tls.ca.key "ca.crt"))
  "client-ca" (list $values.tls.clientCa.secret (dict $values.tls.clientCa.key "ca.crt"))
  "client-tls" (list $values.monitor.tlsSecret (dict "tls.crt" "tls.crt" "tls.key" "tls.key"))
  "wallet-key" (list $values.wallet.key.secret (dict $values.wallet.key.key "wallet.key"))
  "wallet-ca" (list $values.wallet.ca.secret (dict $values.wallet.ca.key "ca.crt"))
-}}
{{- /* With no items: if one were missing, the kubelet would keep the old file, and the keys that it admits. */ -}}
{{- with $values.apiKeyHashSecret }}{{ $_ := set $secrets "api-keys" (list . dict) }}{{ end -}}
{{- $volumes := list -}}
{{- range $volume := rest . -}}
  {{- with get $secrets $volume -}}
    {{- $items := list -}}
    {{- range $key, $path := last . }}{{ $items = append $items (dict "key" $key "path" $path) }}{{ end -}}
    {{- with first . -}}
      {{- $volumes = append $volumes (dict "name" $volume "secret" (dict "secretName" . "items" $items "defaultMode" 0440)) -}}
    {{- end -}}
  {{- else -}}
    {{- if or (ne $volume "tables") $values.tables -}}
      {{- $volumes = append $volumes (dict "name" $volume "configMap" (dict "name" (printf "%s-%s" $name $volume))) -}}
    {{- end -}}
  {{- end -}}
{{- end }}
    volumeMounts:
      - {name: tmp, mountPath: /tmp}
      {{- range $volumes }}
      - {name: {{ .name }}, mountPath: /etc/baccarat/{{ .name }}, readOnly: true}
      {{- end }}
volumes:
  {{- prepend $volumes (dict "name" "tmp" "emptyDir" dict) | toYaml | nindent 2 }}
{{- end }}
