# Plain Prometheus rules: name this file in `rule_files`, or let the chart wrap it in a PrometheusRule.
# No rule depends on a job name, and each drops the target's labels, so a new pod is not a new alert.
groups:
  - name: boundedrun
    rules:
      - alert: BoundedRunExhausted
        # While no operator is active, what was firing goes on firing: a restart resolves nothing.
        expr: |
          max by (namespace, name, reason) (
            boundedrun_exhausted
            or (
              ALERTS{alertname="BoundedRunExhausted", alertstate="firing"}
              unless on () boundedrun_operator_active == 1
            )
          )
        labels:
          severity: warning
        annotations:
          summary: "Run {{ $labels.namespace }}/{{ $labels.name }} is exhausted: {{ $labels.reason }}"
          description: >-
            It has stopped with its work unfinished, and waits for a person. To see what is done, what is
            left and how to resume it: boundedrun handoff {{ $labels.name }} -n {{ $labels.namespace }}
          runbook: docs/tasks/runbook.md#boundedrunexhausted

      - alert: BoundedRunBatchExhausted
        expr: |
          max by (namespace, name, reason) (
            boundedrun_batch_exhausted
            or (
              ALERTS{alertname="BoundedRunBatchExhausted", alertstate="firing"}
              unless on () boundedrun_operator_active == 1
            )
          )
        labels:
          severity: warning
        annotations:
          summary: "Batch {{ $labels.namespace }}/{{ $labels.name }} is exhausted: {{ $labels.reason }}"
          description: >-
            It has stopped with items unfinished, and waits for a person. To see what is done, what is left
            and how to go on: boundedrun status batch/{{ $labels.name }} -n {{ $labels.namespace }}
          runbook: docs/tasks/runbook.md#boundedrunbatchexhausted

      - alert: BoundedRunBudgetNearlyGone
        expr: max by (namespace, name, ceiling) (boundedrun_budget_used_ratio) >= 0.8
        for: 1m
        labels:
          severity: info
        annotations:
          summary: >-
            Run {{ $labels.namespace }}/{{ $labels.name }} has used {{ $value | humanizePercentage }}
            of budget.{{ $labels.ceiling }}
          description: >-
            Raise the limit now and the run goes on without a restart. To see how far it has come:
            boundedrun status {{ $labels.name }} -n {{ $labels.namespace }}
          runbook: docs/tasks/runbook.md#boundedrunbudgetnearlygone

      - alert: BoundedRunQuotaNearlyGone
        expr: |
          max by (namespace, quota, period) (boundedrun_quota_spent_usd / (boundedrun_quota_limit_usd > 0)) >= 0.8
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: >-
            Runs in {{ $labels.namespace }} have spent {{ $value | humanizePercentage }}
            of this {{ $labels.period }}'s quota in {{ $labels.quota }}
          description: >-
            Once the rest is spent or booked, new runs wait for the next {{ $labels.period }}. To see what is left:
            boundedrun quota -n {{ $labels.namespace }}
          runbook: docs/tasks/runbook.md#boundedrunquotanearlygone

      - alert: BoundedRunServingFromLowerRung
        expr: max by (ladder, role) (boundedrun_serving_rung) > 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Role {{ $labels.role }} of ladder {{ $labels.ladder }} is served by rung {{ $value }}"
          description: >-
            The rungs above it are down, so runs get a weaker model. To see why:
            boundedrun ladder status {{ $labels.ladder }}
          runbook: docs/tasks/runbook.md#boundedrunservingfromlowerrung

      - alert: BoundedRunNoLiveRung
        expr: max by (ladder, role) (boundedrun_serving_rung) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Role {{ $labels.role }} of ladder {{ $labels.ladder }} has no live rung"
          description: >-
            Its calls are refused, and its runs will end as LadderExhausted. To see why each rung is down:
            boundedrun ladder status {{ $labels.ladder }}
          runbook: docs/tasks/runbook.md#boundedrunnoliverung

      - alert: BoundedRunUnconfirmedSpend
        # increase() cannot see a series that is above zero at its first scrape. The first half can.
        expr: |
          sum by (namespace) (
            (boundedrun_unconfirmed_cost_usd_total unless last_over_time(boundedrun_unconfirmed_cost_usd_total[1h] offset 30m))
            or increase(boundedrun_unconfirmed_cost_usd_total[30m])
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: 'Runs in {{ $labels.namespace }} were charged ${{ $value | printf "%.4f" }} as a worst case'
          description: >-
            In the last 30 minutes a gateway died, or an answer was lost or came without its usage. The provider
            may have billed less than this, so those runs may have less budget left than they should.
          runbook: docs/tasks/runbook.md#boundedrununconfirmedspend

      - alert: BoundedRunRungOverran
        # A rung keeps its overrun for good, so only the first hour of one is news.
        expr: |
          max by (ladder, provider, model) (boundedrun_rung_overrun) == 1
          unless max by (ladder, provider, model) (max_over_time(boundedrun_rung_overrun[1d] offset 1h)) == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.provider }}/{{ $labels.model }} billed more than was held for a call"
          description: >-
            A run may have passed its budget by the difference. Later calls are held for what it was seen
            to bill. To see by how much: kubectl get fleetladder {{ $labels.ladder }} -o yaml
          runbook: docs/tasks/runbook.md#boundedrunrungoverran

      - alert: BoundedRunSucceededWithoutCalls
        expr: |
          sum by (namespace) (
            (boundedrun_successes_without_calls_total unless last_over_time(boundedrun_successes_without_calls_total[1h] offset 30m))
            or increase(boundedrun_successes_without_calls_total[30m])
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: "A run in {{ $labels.namespace }} succeeded without calling a model"
          description: >-
            Its agent did nothing, or called a provider with a key of its own, outside any budget. To find it:
            kubectl get events -n {{ $labels.namespace }} --field-selector reason=NoCalls
          runbook: docs/tasks/runbook.md#boundedrunsucceededwithoutcalls

      - alert: BoundedRunOperatorDown
        expr: absent(boundedrun_operator_active == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No boundedrun operator is active
          description: >-
            Budgets still hold, but no run starts, resumes or is reported as ended, and no other alert
            about runs or ladders can begin.
          runbook: docs/tasks/runbook.md#boundedrunoperatordown

      - alert: BoundedRunGatewayDown
        expr: absent(boundedrun_gateway_up)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No boundedrun gateway answers
          description: Agents can neither call a model nor checkpoint, and their wall time is running.
          runbook: docs/tasks/runbook.md#boundedrungatewaydown

      - alert: BoundedRunHistoryDown
        expr: max(boundedrun_history_failing) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The boundedrun history service takes no records
          description: >-
            Budgets and calls are not affected. Records wait in memory, and are lost if their buffer fills
            or their pod ends.
          runbook: docs/tasks/runbook.md#boundedrunhistorydown
