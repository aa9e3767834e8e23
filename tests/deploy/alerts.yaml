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
