{{- $it := list . "migrate" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "baccarat.metadata" $it | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    {{- /* One that failed stays, for its log. */}}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  activeDeadlineSeconds: {{ int .Values.migrate.deadlineSeconds }}
  template:
    {{- include "baccarat.pod" $it | nindent 4 }}
      restartPolicy: Never
      containers:
        - {{- include "baccarat.container" $it | nindent 10 }}
          command: [baccarat, migrate{{ if .Values.migrate.activate }}, --activate{{ end }}]
          env:
            {{- include "baccarat.databaseEnv" $it | nindent 12 }}
            - {name: BACCARAT_SERVE_ROLE, value: {{ quote .Values.database.serve.user }}}
            - {name: BACCARAT_AUDIT_ROLE, value: {{ quote .Values.database.audit.user }}}
      {{- include "baccarat.files" (list . "database-ca") | indent 6 }}
