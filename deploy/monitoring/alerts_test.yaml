# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: one lost answer alerts for a while, even that of a tool's first call
    interval: 1m
    input_series:
      - series: holdfast_calls_total{server="billing", tool="pay", outcome="unknown"}
        values: 0x20 1x40
      - series: holdfast_calls_total{server="billing", tool="refund", outcome="unknown"}
        values: _x21 1x40
      - series: holdfast_calls_total{server="billing", tool="list", outcome="unknown"}
        values: _x21 0x40
    promql_expr_test:
      - { expr: ALERTS, eval_time: 19m, exp_samples: [] }
      - expr: sum by (alertname, tool) (ALERTS{alertstate="firing"})
        eval_time: 23m
        exp_samples:
          - { labels: '{alertname="HoldfastCallMayHaveRun", tool="pay"}', value: 1 }
          - { labels: '{alertname="HoldfastCallMayHaveRun", tool="refund"}', value: 1 }
      - { expr: ALERTS, eval_time: 45m, exp_samples: [] }

  - name: a server that stays down alerts, and one that comes back does not
    interval: 1m
    input_series:
      - series: holdfast_connections{server="files", state="restarting"}
        values: 1 stale
      - series: holdfast_connections{server="db", state="restarting"}
        values: 1 stale
      - series: holdfast_connections{server="db", state="parked"}
        values: _ 1x10
    promql_expr_test:
      - expr: sum by (alertname, server) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="HoldfastServerDown", server="db"}', value: 1 }
