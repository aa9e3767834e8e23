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
      - {series: 'preping_runs_active{environment="fine"}', values: 1+0x60}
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
      - {series: 'preping_runs_active{environment="a"}', values: 1+0x60}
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
  - name: rules that do not pay, and the near cases that are no cause to act
    interval: 1m
    input_series:
      - {series: 'preping_rules_failing{environment="changed", state="outdated", pod="1"}', values: 4+0x60}
      - {series: 'preping_rules_failing{environment="changed", state="outdated", pod="2"}', values: 4+0x60}
      - {series: 'preping_playbook_bullets{environment="changed"}', values: 10+0x60}
      - {series: 'preping_rules_failing{environment="large", state="outdated"}', values: 4+0x60}
      - {series: 'preping_playbook_bullets{environment="large"}', values: 40+0x60}
      - {series: 'preping_rules_failing{environment="tiny", state="outdated"}', values: 1+0x60}
      - {series: 'preping_playbook_bullets{environment="tiny"}', values: 2+0x60}
      - {series: 'preping_candidates_total{environment="guessing", ending="refuted"}', values: 0+0.2x60}
      - {series: 'preping_candidates_total{environment="guessing", ending="check_failed"}', values: 0+0.2x60}
      - {series: 'preping_candidates_total{environment="guessing", ending="checked"}', values: 0+0.1x60}
      - {series: 'preping_candidates_total{environment="learning", ending="refuted"}', values: 0+0.2x60}
      - {series: 'preping_candidates_total{environment="learning", ending="checked"}', values: 0+0.2x60}
      - {series: 'preping_candidates_total{environment="few", ending="refuted", pod="1"}', values: 0+0.1x60}
      - {series: 'preping_candidates_total{environment="few", ending="refuted", pod="2"}', values: 0+0.1x60}
      - {series: 'preping_cost_dollars_total{environment="spent"}', values: 0 12+0x59}
      - {series: 'preping_candidates_total{environment="spent", ending="checked"}', values: 5+0x60}
      - {series: 'preping_playbook_bullets{environment="spent"}', values: 5+0x60}
      - {series: 'preping_runs_active{environment="spent"}', values: 1 0+0x59}
      - {series: 'preping_versions_held{environment="spent"}', values: 0+0x60}
      - {series: 'preping_cost_dollars_total{environment="learning"}', values: 0 12+0x59}
      - {series: 'preping_cost_dollars_total{environment="practising"}', values: 0 12+0x59}
      - {series: 'preping_playbook_bullets{environment="practising"}', values: 5 6+0x59}
      - {series: 'preping_cost_dollars_total{environment="running"}', values: 0 12+0x59}
      - {series: 'preping_runs_active{environment="running"}', values: 1+0x60}
      - {series: 'preping_cost_dollars_total{environment="held"}', values: 0 12+0x59}
      - {series: 'preping_versions_held{environment="held"}', values: 1+0x60}
      - {series: 'preping_cost_dollars_total{environment="cheap", pod="1"}', values: 0 6+0x59}
      - {series: 'preping_cost_dollars_total{environment="cheap", pod="2"}', values: 0 6+0x59}
    promql_expr_test:
      - expr: count by (alertname, environment) (ALERTS{alertstate="firing", alertname=~".*(Outdated|Rejected|WithoutRules)"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="PrepingPlaybookOutdated", environment="changed"}', value: 1}
          - {labels: '{alertname="PrepingCandidatesRejected", environment="guessing"}', value: 1}
          - {labels: '{alertname="PrepingSpendingWithoutRules", environment="spent"}', value: 1}
    alert_rule_test:
      - alertname: PrepingPlaybookOutdated
        eval_time: 60m
        exp_alerts:
          - exp_labels: {environment: changed, severity: warning}
            exp_annotations:
              summary: 40% of the playbook of changed is outdated.
              description: |
                The server has changed too much to mend the rules one by one.
                Run `preping build --name changed --fresh`.
  - name: storage that fills warns first, then pages, and both end when there is room
    interval: 1m
    input_series:
      - {series: 'preping_storage_used_ratio{pod="1"}', values: 0.7+0x14 0.85+0x14 1+0x9 0.5+0x5}
      - {series: 'preping_storage_writable{pod="1"}', values: 1+0x29 0+0x9 1+0x5}
      - {series: 'preping_storage_writable{pod="2"}', values: 1+0x45}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 14m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 28m
        exp_samples: [{labels: '{alertname="PrepingStorageNearlyFull"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 32m
        exp_samples:
          - {labels: '{alertname="PrepingStorageNearlyFull"}', value: 1}
          - {labels: '{alertname="PrepingStorageRefusesWrites"}', value: 1}
      - {expr: ALERTS, eval_time: 42m, exp_samples: []}
