{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $thisNamespace := list (dict "podSelector" dict) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "baccarat.metadata" (list . "serve") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "baccarat.release" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  {{- /* Only replicas have ports of these names, so the other pods admit nothing. */}}
  ingress:
    - ports: [{port: grpc}, {port: http}]
      from:
        {{- $policy.clients | default $thisNamespace | toYaml | nindent 8 }}
    - ports: [{port: grpc}]
      from:
        - podSelector:
            matchLabels:
              {{- include "baccarat.selector" (list . "monitor") | nindent 14 }}
    - ports: [{port: probes}]
      from:
        {{- $policy.scrapers | default $thisNamespace | toYaml | nindent 8 }}
  {{- if $policy.egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 50051}]
      to:
        - podSelector:
            matchLabels:
              {{- include "baccarat.selector" (list . "serve") | nindent 14 }}
    {{- toYaml $policy.egress | nindent 4 }}
  {{- end }}
{{- range $name, $rules := dict "wallet" $policy.walletEgress "witnesses" $policy.witnessEgress }}
{{- if and $policy.egress $rules }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "baccarat.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "baccarat.selector" (list $ "serve") | nindent 6 }}
  policyTypes: [Egress]
  egress:
    {{- toYaml $rules | nindent 4 }}
{{- end }}
{{- end }}
{{- end }}
