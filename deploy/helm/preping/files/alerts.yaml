# Every replica of the memory store reports the same totals, hence `max` before `sum`.
# The chart puts the console's address in each link.
groups:
  - name: preping
    rules:
      - alert: PrepingRunStalled
        expr: max by (environment) (preping_run_idle_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A run of {{ $labels.environment }} has made no progress for over 15 minutes.
          description: |
            Check that all five services have ready pods, and read their logs for "cannot reach Kafka" or "model request failed".
            The run goes on by itself once the cause is gone. `preping cancel` stops it, and keeps its work.
      - alert: PrepingAdmissionCollapsed
        expr: |
          sum by (environment) (max by (environment, fate) (increase(preping_tasks_total{fate=~"solved|failed|unjudged"}[1h])))
          / (sum by (environment) (max by (environment, fate) (increase(preping_tasks_total{fate!~"error|skipped"}[1h]))) >= 20)
          < 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The gate admits under a fifth of the tasks of {{ $labels.environment }}.
          description: |
            `preping report` gives the reason for each. Many "infeasible" mean empty data or expired tool credentials.
            Many "unproven" mean that the validator's model cannot quote. Cancel the run until that is fixed.
      - alert: PrepingDeadLetters
        expr: sum by (topic) (increase(preping_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Messages on {{ $labels.topic }} could not be handled.
          description: |
            Search the logs for "dead letter", or read the preping-cause header on the dead-letters topic.
            Runs lose nothing. A registry event has to be corrected and sent again.
      - alert: PrepingVersionAwaitsReview
        expr: max by (environment) (preping_versions_held) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: A version of {{ $labels.environment }} awaits review.
          description: Agents do not get it until a reviewer promotes it.
          link: http://localhost:8080/playbooks/{{ $labels.environment }}/review
      - alert: PrepingCheckFailing
        expr: sum by (environment) (max by (environment, state) (preping_rules_failing)) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The last verification of {{ $labels.environment }} could not confirm {{ $value }} of its live rules.
          description: |
            Agents still get them. Edit or retire a rule that is outdated or broken, or build again.
            If they are inconclusive, see that the server is up, and run `preping verify`.
          link: http://localhost:8080/playbooks/{{ $labels.environment }}
      - alert: PrepingPlaybookOutdated
        expr: |
          (max by (environment) (preping_rules_failing{state="outdated"}) >= 3)
          / max by (environment) (preping_playbook_bullets) >= 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the playbook of {{ $labels.environment }} is outdated.'
          description: |
            The server has changed too much to mend the rules one by one.
            Run `preping build --name {{ $labels.environment }} --fresh`.
      - alert: PrepingCandidatesRejected
        expr: |
          sum by (environment) (max by (environment, ending) (increase(preping_candidates_total{ending=~"refuted|check_failed"}[6h])))
          / (sum by (environment) (max by (environment, ending) (increase(preping_candidates_total[6h]))) >= 10)
          > 0.75
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over three quarters of the candidate rules for {{ $labels.environment }} were refuted or failed their check.
          description: |
            `preping report` gives the reason for each. If checks fail, see that the sandbox resets and answers the same twice.
            If rules are refuted, give the curator a stronger model. `practice.experiments: 0` stops the spending meanwhile.
      - alert: PrepingSpendingWithoutRules
        # A run in progress, a held version and a playbook that grew from practice alone are not waste.
        expr: |
          sum by (environment) (max by (environment, role, model) (increase(preping_cost_dollars_total[1d]))) > 10
          unless on (environment) increase(preping_candidates_total{ending=~"checked|observed"}[1d]) > 0
          unless on (environment) preping_playbook_bullets > min_over_time(preping_playbook_bullets[1d])
          unless on (environment) preping_runs_active > 0
          unless on (environment) preping_versions_held > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Models have cost {{ $value | printf "%.0f" }} dollars for {{ $labels.environment }} in a day, and it gained no rule.
          description: |
            `preping runs` shows whether its builds fail, and why. If they complete, there is little left to learn:
            build less often, or lower practice.max_cost.
      - alert: PrepingConfigurationRefused
        expr: min(preping_config_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A change to the configuration was refused, and the last good one still applies.
          description: |
            Search the logs for "configuration refused", which names the file and the cause.
            Correct it soon, since a pod that restarts cannot start with it.
      - alert: PrepingStorageNearlyFull
        expr: max(preping_storage_used_ratio) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The storage is {{ $value | humanizePercentage }} full.
          description: Raise redis.resources.limits.memory, or an external Redis's maxmemory, or lower retentionDays.
      - alert: PrepingStorageRefusesWrites
        expr: min(preping_storage_writable) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The storage refuses writes. Playbooks are still served, and runs wait.
          description: |
            If preping_storage_used_ratio is near 1, raise Redis's memory limit or lower retentionDays.
            Otherwise see whether its volume is full, and enlarge that before Redis restarts. Runs then go on by themselves.
      - alert: PrepingSpendingFast
        expr: sum(max by (environment, role, model) (increase(preping_cost_dollars_total[1h]))) > 20 # monitoring.dollarsPerHour
        labels: {severity: critical}
        annotations:
          summary: Models have cost {{ $value | printf "%.0f" }} dollars in the last hour.
          description: |
            `preping runs` shows what is running, and `preping cancel` stops it.
            Then lower triggers.daily, or the environment's limits.max_cost.
