# Prometheus rules, for a scrape job named `keyturn` that has one deployment's nodes.
# Every node reports the same depths, so those take the maximum. docs/operations.md has the remedies.
groups:
  - name: keyturn
    rules:
      - alert: KeyturnDown
        expr: up{job="keyturn"} == 0 or absent(up{job="keyturn"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A gate cannot be scraped. It is down, or its database is.

      - alert: KeyturnNotReady
        expr: keyturn_ready == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A node takes no actions. If its rules are stale, give it the current files and reload it.

      - alert: KeyturnStoreFailing
        expr: increase(keyturn_store_failures_total[2m]) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: A node cannot write to its database. Check the free space, and read the log.

      - alert: KeyturnLoopPanicked
        expr: increase(keyturn_loop_panics_total[2h]) > 0
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.loop }} loop panicked, and was started again. That is a bug in the gate. Read the log.

      - alert: KeyturnDamagedAction
        expr: increase(keyturn_damaged_reads_total[2h]) > 0
        labels: { severity: critical }
        annotations:
          summary: A stored action is not as the gate wrote it. The log names it.

      - alert: KeyturnShedding
        expr: increase(keyturn_shed_total[2m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Submissions get 503 because the gate, its database or a tool is behind.

      - alert: KeyturnAlarm
        # It fires until `keyturn acknowledge`.
        expr: max by (job) (keyturn_alarms) > 0
        labels: { severity: critical }
        annotations:
          summary: A tool shows an effect that should not exist. See `keyturn list --stuck`.

      - alert: KeyturnActionInDoubt
        expr: max by (job) (keyturn_actions_in_doubt) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Nobody knows whether an action happened. Look it up at the tool, and `keyturn resolve` it.

      - alert: KeyturnApprovalWaiting
        expr: max by (job) (keyturn_oldest_wait_seconds{state="awaiting_approval"}) > 4 * 3600
        labels: { severity: warning }
        annotations:
          summary: An action that awaits votes is over four hours old.

      - alert: KeyturnActionsHeld
        expr: max by (job) (keyturn_open_actions{state="ready"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Cleared actions are not being sent, as under the hold after a restore. See `keyturn list --stuck`.

      - alert: KeyturnToolUnreachable
        expr: sum by (job, tool) (increase(keyturn_tool_seconds_count{kind="call", answer=~"not_taken|unanswered"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Calls to {{ $labels.tool }} keep failing to be sent or answered.

      - alert: KeyturnNoticesLate
        expr: max by (job) (keyturn_outbox_lag_seconds) > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: An email or a webhook has waited for 15 minutes. Run `keyturn doctor`, and read the log.

      - alert: KeyturnTimersLate
        expr: max by (job) (keyturn_timer_lag_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Expiries and retries are over a minute late. Check the database's load and free space.

      - alert: KeyturnSlowCommits
        expr: histogram_quantile(0.99, sum by (job, instance, le) (rate(keyturn_step_seconds_bucket[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One step in a hundred takes over a second to commit.
