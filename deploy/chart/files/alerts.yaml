# A Prometheus rules file for a scrape job named baccarat. The chart narrows each selector to its release.
groups:
  - name: baccarat
    rules:
      - alert: BaccaratDown
        expr: sum by (namespace, job) (baccarat_ready{job="baccarat"}) == 0 or absent(baccarat_ready{job="baccarat"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No replica takes bets.
          runbook_url: docs/operator/runbook.md#baccaratdown

      - alert: BaccaratHalted
        expr: max by (namespace, job) (baccarat_halted{job="baccarat"}) == 1
        labels: {severity: critical}
        annotations:
          summary: The database has lost records that a replica has seen.
          runbook_url: docs/operator/runbook.md#baccarathalted

      - alert: BaccaratReplicaNotReady
        expr: baccarat_ready{job="baccarat"} == 0 or up{job="baccarat"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A replica has taken no bets for 10 minutes.
          runbook_url: docs/operator/runbook.md#baccaratreplicanotready

      - alert: BaccaratWorkerDown
        expr: max by (namespace, job) (baccarat_workers_down{job="baccarat"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: One of Citus's workers is out of reach, so its players cannot play.
          runbook_url: docs/operator/runbook.md#baccaratworkerdown

      # Any replica may seal, so the log is as fresh as the freshest.
      - alert: BaccaratSealingLag
        expr: min by (namespace, job) (baccarat_sealing_lag_seconds{job="baccarat"}) > 30
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Records wait over 30 seconds for a checkpoint.
          runbook_url: docs/operator/runbook.md#baccaratsealinglag

      - alert: BaccaratErrors
        expr: >-
          sum by (namespace, job) (rate(baccarat_calls_total{job="baccarat", code=~"UNAVAILABLE|INTERNAL"}[5m]))
          / sum by (namespace, job) (rate(baccarat_calls_total{job="baccarat"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of calls fail through no fault of the caller.
          runbook_url: docs/operator/runbook.md#baccaraterrors

      - alert: BaccaratRecordDamaged
        expr: sum by (namespace, job) (increase(baccarat_calls_total{job="baccarat", reason="RECORD_DAMAGED"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: A call met a stored record that does not hold.
          runbook_url: docs/operator/runbook.md#baccaratrecorddamaged

      - alert: BaccaratOverloaded
        expr: >-
          sum by (namespace, job) (rate(baccarat_calls_total{job="baccarat", reason="OVERLOADED"}[5m]))
          / sum by (namespace, job) (rate(baccarat_calls_total{job="baccarat"}[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of calls are shed.
          runbook_url: docs/operator/runbook.md#baccaratoverloaded

      - alert: BaccaratSlowPlay
        expr: >-
          histogram_quantile(0.99,
          sum by (namespace, job, le) (rate(baccarat_call_seconds_bucket{job="baccarat", call="PlayRound"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One round in a hundred takes over half a second.
          runbook_url: docs/operator/runbook.md#baccaratslowplay

      - alert: BaccaratLogLinesDropped
        expr: sum by (namespace, job) (increase(baccarat_dropped_log_lines_total{job="baccarat"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Log lines were dropped, so some refusals have left no trace.
          runbook_url: docs/operator/runbook.md#baccaratloglinesdropped

      - alert: BaccaratWalletDown
        expr: max by (namespace, job) (baccarat_wallet_down{job="baccarat"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The operator's wallet answers no bet.
          runbook_url: docs/operator/runbook.md#baccaratwalletdown

      - alert: BaccaratWalletMisconfigured
        expr: max by (namespace, job) (baccarat_wallet_misconfigured{job="baccarat"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The operator's wallet refuses a table's bets for a fault in the set-up.
          runbook_url: docs/operator/runbook.md#baccaratwalletmisconfigured

      - alert: BaccaratWalletStuck
        expr: max by (namespace, job) (baccarat_wallet_stuck{job="baccarat"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Wins or rollbacks keep failing or are not being sent, so players wait for their money.
          runbook_url: docs/operator/runbook.md#baccaratwalletstuck

      - alert: BaccaratWalletFrozen
        expr: max by (namespace, job) (baccarat_wallet_frozen{job="baccarat"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The wallet's tables are closed until a restore is reconciled.
          runbook_url: docs/operator/runbook.md#baccaratwalletfrozen

      - alert: BaccaratWitnessForked
        expr: max by (namespace, job, witness) (baccarat_witness_forked{job="baccarat"}) == 1
        labels: {severity: critical}
        annotations:
          summary: A witness refuses the log, because it does not extend what that witness has cosigned.
          runbook_url: docs/operator/runbook.md#baccaratwitnessforked

      # An idle log is cosigned once a minute, so its age climbs that far.
      - alert: BaccaratWitnessQuorumLate
        expr: >-
          min by (namespace, job) (baccarat_witness_quorum_age_seconds{job="baccarat"}) > 180
          unless min by (namespace, job) (
            baccarat_witness_quorum_age_seconds{job="baccarat"} - baccarat_witness_interval_seconds{job="baccarat"}
          ) <= 180
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No quorum of witnesses has cosigned the log, five minutes after one was due.
          runbook_url: docs/operator/runbook.md#baccaratwitnessquorumlate

  # These read kube-state-metrics. Leave them out where there is no Kubernetes.
  - name: baccarat-checks
    rules:
      - alert: BaccaratAuditFailed
        expr: max by (namespace, job_name) (kube_job_failed{job_name=~"baccarat-audit-.+", condition="true"}) == 1
        labels: {severity: critical}
        annotations:
          summary: An audit found a fault, or could not finish.
          runbook_url: docs/operator/runbook.md#baccaratauditfailed

      - alert: BaccaratAuditOverdue
        expr: >-
          time() - max by (namespace, cronjob) (kube_cronjob_status_last_successful_time{cronjob="baccarat-audit"}
          or kube_cronjob_created{cronjob="baccarat-audit"}) > 2 * 86400
        labels: {severity: warning}
        annotations:
          summary: No audit has passed for two days.
          runbook_url: docs/operator/runbook.md#baccaratauditoverdue

      # Also fires without kube-state-metrics, which would silence the two above.
      - alert: BaccaratMonitorDown
        expr: >-
          max by (namespace, deployment) (kube_deployment_status_replicas_available{deployment="baccarat-monitor"}) == 0
          or absent(kube_deployment_status_replicas_available{deployment="baccarat-monitor"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The monitor has found a rollback or a fork, or cannot check.
          runbook_url: docs/operator/runbook.md#baccaratmonitordown
