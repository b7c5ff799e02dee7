# For `promtool test rules`. Each case lists what fires at a moment, by its labels.
rule_files: [../../charts/boundedrun/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: an exhausted run fires at once, through a change of operator, and clears on resume
    interval: 1m
    input_series:
      - series: boundedrun_operator_active{pod="a"}
        values: 1x3 stale
      - series: boundedrun_operator_active{pod="b"}
        values: 0x6 1x9
      - series: boundedrun_exhausted{pod="a", namespace="team", name="fix", reason="CostExhausted"}
        values: _ 1 1 1 stale
      - series: boundedrun_exhausted{pod="b", namespace="team", name="fix", reason="CostExhausted"}
        values: _ _ _ _ _ _ _ 1 1 stale
      - series: boundedrun_exhausted{pod="a", namespace="team", name="resumed", reason="NoProgress"}
        values: _ _ 1 stale
    alert_rule_test:
      - {eval_time: 0m, alertname: BoundedRunExhausted}
      - eval_time: 1m
        alertname: BoundedRunExhausted
        exp_alerts: &exhausted
          - exp_labels: {namespace: team, name: fix, reason: CostExhausted, severity: warning}
            exp_annotations:
              summary: "Run team/fix is exhausted: CostExhausted"
              description: >-
                It has stopped with its work unfinished, and waits for a person. To see what is done, what is
                left and how to resume it: boundedrun handoff fix -n team
              runbook: docs/tasks/runbook.md#boundedrunexhausted
      - {eval_time: 4m, alertname: BoundedRunExhausted, exp_alerts: *exhausted}
      - {eval_time: 6m, alertname: BoundedRunExhausted, exp_alerts: *exhausted}
      - {eval_time: 8m, alertname: BoundedRunExhausted, exp_alerts: *exhausted}
      - {eval_time: 9m, alertname: BoundedRunExhausted}

  - name: an exhausted batch fires at once, through a change of operator, and clears when it goes on
    interval: 1m
    input_series:
      - series: boundedrun_operator_active{pod="a"}
        values: 1x2 stale
      - series: boundedrun_operator_active{pod="b"}
        values: 0x4 1x3
      - series: boundedrun_batch_exhausted{pod="a", namespace="team", name="backlog", reason="ItemsExhausted"}
        values: _ 1 1 stale
    promql_expr_test:
      - expr: &batch count by (namespace, name, reason) (ALERTS{alertname="BoundedRunBatchExhausted", alertstate="firing"})
        eval_time: 0m
      - expr: *batch
        eval_time: 1m
        exp_samples: &backlog [{labels: '{namespace="team", name="backlog", reason="ItemsExhausted"}', value: 1}]
      - {expr: *batch, eval_time: 4m, exp_samples: *backlog}
      - {expr: *batch, eval_time: 5m}

  - name: a quota is nearly gone once 80% is spent, whatever is booked, and a quota of nothing never is
    interval: 1m
    input_series:
      - series: boundedrun_quota_limit_usd{pod="a", namespace="team", quota="BudgetQuota/q", period="month"}
        values: 100x5
      - series: boundedrun_quota_spent_usd{pod="a", namespace="team", quota="BudgetQuota/q", period="month"}
        values: 79 79 80 90 0 0
      - series: boundedrun_quota_booked_usd{pod="a", namespace="team", quota="BudgetQuota/q", period="month"}
        values: 21 21 0 0 100 100
      - series: boundedrun_quota_limit_usd{pod="a", namespace="shut", quota="BudgetQuota/q", period="day"}
        values: 0x5
      - series: boundedrun_quota_spent_usd{pod="a", namespace="shut", quota="BudgetQuota/q", period="day"}
        values: 1x5
    promql_expr_test:
      - expr: &quota count by (namespace, period) (ALERTS{alertname="BoundedRunQuotaNearlyGone", alertstate="firing"})
        eval_time: 2m
      - {expr: *quota, eval_time: 3m, exp_samples: [{labels: '{namespace="team", period="month"}', value: 1}]}
      - {expr: *quota, eval_time: 5m}

  - name: a budget is nearly gone from 80%
    interval: 1m
    input_series:
      - series: boundedrun_budget_used_ratio{pod="a", namespace="team", name="fix", ceiling="tokens"}
        values: 0.79 0.79 0.8 0.9 0.3
    promql_expr_test:
      - expr: &nearly ALERTS{alertname="BoundedRunBudgetNearlyGone", alertstate="firing"}
        eval_time: 2m
      - expr: count by (namespace, name, ceiling) (ALERTS{alertname="BoundedRunBudgetNearlyGone", alertstate="firing"})
        eval_time: 3m
        exp_samples: [{labels: '{namespace="team", name="fix", ceiling="tokens"}', value: 1}]
      - {expr: *nearly, eval_time: 4m}

  - name: a lower rung and no rung are told apart, and a blip is neither
    interval: 1m
    input_series:
      - series: boundedrun_serving_rung{ladder="default", role="builder"}
        values: 2x9
      - series: boundedrun_serving_rung{ladder="default", role="grader"}
        values: 0x9
      - series: boundedrun_serving_rung{ladder="default", role="worker"}
        values: 1 1 2 2 0 0 1
    promql_expr_test:
      - expr: count by (alertname, role) (ALERTS{ladder="default", alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="BoundedRunServingFromLowerRung", role="builder"}', value: 1}
          - {labels: '{alertname="BoundedRunNoLiveRung", role="grader"}', value: 1}

  - name: unconfirmed spend fires for half an hour, also where a series begins above zero
    interval: 1m
    input_series:
      - series: boundedrun_unconfirmed_cost_usd_total{namespace="rises"}
        values: 0x59 0.5x60
      - series: boundedrun_unconfirmed_cost_usd_total{namespace="begins"}
        values: _x60 0.5x60
      - series: boundedrun_unconfirmed_cost_usd_total{namespace="old-with-a-missed-scrape"}
        values: 0.5x29 stale 0.5x90
      - series: boundedrun_unconfirmed_cost_usd_total{namespace="clean"}
        values: 0x120
    promql_expr_test:
      - expr: &unconfirmed count by (namespace) (ALERTS{alertname="BoundedRunUnconfirmedSpend", alertstate="firing"})
        eval_time: 59m
      - expr: *unconfirmed
        eval_time: 60m
        exp_samples: &both
          - {labels: '{namespace="rises"}', value: 1}
          - {labels: '{namespace="begins"}', value: 1}
      - {expr: *unconfirmed, eval_time: 85m, exp_samples: *both}
      - {expr: *unconfirmed, eval_time: 91m}

  - name: an overrun fires for an hour, and not again when another operator takes over
    interval: 1m
    input_series:
      - series: boundedrun_rung_overrun{ladder="l", role="worker", provider="p", model="m", pod="a"}
        values: 0x9 1x90 stale
      - series: boundedrun_rung_overrun{ladder="l", role="worker", provider="p", model="m", pod="b"}
        values: _x105 1x20
    promql_expr_test:
      - expr: &overran count(ALERTS{alertname="BoundedRunRungOverran", alertstate="firing"})
        eval_time: 9m
      - {expr: *overran, eval_time: 10m, exp_samples: [{labels: "{}", value: 1}]}
      - {expr: *overran, eval_time: 69m, exp_samples: [{labels: "{}", value: 1}]}
      - {expr: *overran, eval_time: 71m}
      - {expr: *overran, eval_time: 110m}

  - name: a success without calls fires for half an hour
    interval: 1m
    input_series:
      - series: boundedrun_successes_without_calls_total{namespace="own-key"}
        values: 0x59 1x60
      - series: boundedrun_successes_without_calls_total{namespace="clean"}
        values: 0x120
    promql_expr_test:
      - expr: &silent count by (namespace) (ALERTS{alertname="BoundedRunSucceededWithoutCalls", alertstate="firing"})
        eval_time: 59m
      - {expr: *silent, eval_time: 60m, exp_samples: [{labels: '{namespace="own-key"}', value: 1}]}
      - {expr: *silent, eval_time: 91m}

  - name: a standby operator is no active one, and one gateway is enough
    interval: 1m
    input_series:
      - series: boundedrun_operator_active{pod="a"}
        values: 1 stale
      - series: boundedrun_operator_active{pod="b"}
        values: 0x20
      - series: boundedrun_gateway_up{pod="a"}
        values: 1 stale
      - series: boundedrun_gateway_up{pod="b"}
        values: 1x7 stale
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
      - expr: *firing
        eval_time: 7m
        exp_samples: [{labels: '{alertname="BoundedRunOperatorDown"}', value: 1}]
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="BoundedRunOperatorDown"}', value: 1}
          - {labels: '{alertname="BoundedRunGatewayDown"}', value: 1}

  - name: a restart of the history service is no outage
    interval: 1m
    input_series:
      - series: boundedrun_history_failing{kind="calls"}
        values: 1x3 0 1x20
    promql_expr_test:
      - expr: &history count(ALERTS{alertname="BoundedRunHistoryDown", alertstate="firing"})
        eval_time: 12m
      - {expr: *history, eval_time: 16m, exp_samples: [{labels: "{}", value: 1}]}
