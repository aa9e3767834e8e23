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
      - alert: PrepingConfigurationRefused
        expr: min(preping_config_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A change to the configuration was refused, and the last good one still applies.
          description: |
            Search the logs for "configuration refused", which names the file and the cause.
            Correct it soon, since a pod that restarts cannot start with it.
      - alert: PrepingSpendingFast
        expr: sum(max by (environment, role, model) (increase(preping_cost_dollars_total[1h]))) > 20 # monitoring.dollarsPerHour
        labels: {severity: critical}
        annotations:
          summary: Models have cost {{ $value | printf "%.0f" }} dollars in the last hour.
          description: |
            `preping runs` shows what is running, and `preping cancel` stops it.
            Then lower triggers.daily, or the environment's limits.max_cost.
