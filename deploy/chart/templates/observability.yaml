{{- $name := include "baccarat.name" . }}
# Apart from the callers' Service, so that no load balancer exposes it, and with the replicas that are not ready.
apiVersion: v1
kind: Service
metadata:
  {{- include "baccarat.metadata" (list . "metrics") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "baccarat.selector" (list . "serve") | nindent 4 }}
  ports:
    - {name: metrics, port: 9090, targetPort: probes}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "baccarat.metadata" (list . "metrics") | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "baccarat.selector" (list . "metrics") | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ $name }}}
{{- end }}
{{- if .Values.alerts.enabled }}
{{- $here := printf "namespace=%q, " .Release.Namespace }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "baccarat.metadata" (list . "alerts") | nindent 2 }}
    {{- with .Values.alerts.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- /* Each selector is narrowed to this release. */}}
  {{- regexReplaceAll `\b(job|job_name|cronjob|deployment)(=~?)"baccarat` (.Files.Get "files/alerts.yaml") (printf `%s${1}${2}"%s` $here $name)
    | replace "docs/operator/runbook.md" .Values.alerts.runbookUrl | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "baccarat.metadata" (list . "dashboard") | nindent 2 }}
    {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  baccarat.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
