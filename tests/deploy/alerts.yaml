rule_files: [../../deploy/helm/preping/files/alerts.yaml]
tests:
  - name: each fires for its own cause
    interval: 1m
    input_series:
      - {series: 'preping_run_idle_seconds{environment="stuck"}', values: 0+60x60}
      - {series: 'preping_run_idle_seconds{environment="fine"}', values: 30+0x60}
      - {series: 'preping_tasks_total{environment="empty", fate="solved"}', values: 0+0.1x60}
      - {series: 'preping_tasks_total{environment="empty", fate="infeasible"}', values: 0+1x60}
      - {series: 'preping_tasks_total{environment="fine", fate="solved"}', values: 0+1x60}
      - {series: 'preping_tasks_total{environment="fine", fate="error"}', values: 0+9x60}
      - {series: 'preping_dead_letters_total{topic="tasks"}', values: 0+0x50 1+0x10}
      - {series: 'preping_dead_letters_total{topic="verdicts"}', values: 3+0x60}
      - {series: 'preping_cost_dollars_total{environment="fine", role="solver", model="m"}', values: 0+0.5x60}
    promql_expr_test:
      - expr: count by (alertname, environment, topic) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="PrepingRunStalled", environment="stuck"}', value: 1}
          - {labels: '{alertname="PrepingAdmissionCollapsed", environment="empty"}', value: 1}
          - {labels: '{alertname="PrepingDeadLetters", topic="tasks"}', value: 1}
          - {labels: '{alertname="PrepingSpendingFast"}', value: 1}
  - name: a second replica of the store doubles nothing, and a few tasks prove nothing
    interval: 1m
    input_series:
      - {series: 'preping_cost_dollars_total{environment="a", role="solver", model="m", pod="1"}', values: 0+0.25x60}
      - {series: 'preping_cost_dollars_total{environment="a", role="solver", model="m", pod="2"}', values: 0+0.25x60}
      - {series: 'preping_tasks_total{environment="a", fate="solved"}', values: 0+0x60}
      - {series: 'preping_tasks_total{environment="a", fate="infeasible", pod="1"}', values: 0+0.25x60}
      - {series: 'preping_tasks_total{environment="a", fate="infeasible", pod="2"}', values: 0+0.25x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 60m, exp_samples: []}
  - name: what needs a person links to its page, once for all replicas, and not while it is fresh
    interval: 1m
    input_series:
      - {series: 'preping_versions_held{environment="billing", pod="1"}', values: 1+0x30 0+0x10}
      - {series: 'preping_versions_held{environment="billing", pod="2"}', values: 1+0x30 0+0x10}
      - {series: 'preping_versions_held{environment="fine"}', values: 0+0x40}
      - {series: 'preping_rules_failing{environment="crm", state="broken", pod="1"}', values: 2+0x30 0+0x10}
      - {series: 'preping_rules_failing{environment="crm", state="broken", pod="2"}', values: 2+0x30 0+0x10}
      - {series: 'preping_rules_failing{environment="crm", state="outdated", pod="1"}', values: 1+0x30 0+0x10}
      - {series: 'preping_rules_failing{environment="fine", state="broken"}', values: 0+0x40}
      - {series: 'preping_config_valid{pod="1"}', values: 1+0x40}
      - {series: 'preping_config_valid{pod="2"}', values: 0+0x30 1+0x10}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 2m, exp_samples: []}
      - expr: ALERTS{alertname="PrepingConfigurationRefused"}
        eval_time: 20m
        exp_samples:
          - {labels: 'ALERTS{alertname="PrepingConfigurationRefused", alertstate="firing", severity="warning"}', value: 1}
      - {expr: ALERTS, eval_time: 40m, exp_samples: []}
    alert_rule_test:
      - alertname: PrepingVersionAwaitsReview
        eval_time: 20m
        exp_alerts:
          - exp_labels: {environment: billing, severity: info}
            exp_annotations:
              summary: A version of billing awaits review.
              description: Agents do not get it until a reviewer promotes it.
              link: http://localhost:8080/playbooks/billing/review
      - alertname: PrepingCheckFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {environment: crm, severity: warning}
            exp_annotations:
              summary: The last verification of crm could not confirm 3 of its live rules.
              description: |
                Agents still get them. Edit or retire a rule that is outdated or broken, or build again.
                If they are inconclusive, see that the server is up, and run `preping verify`.
              link: http://localhost:8080/playbooks/crm
