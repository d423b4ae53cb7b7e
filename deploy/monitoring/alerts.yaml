# Prometheus alert rules for holdfast. They expect the scrape job to be called "holdfast".
groups:
  - name: holdfast
    rules:
      - alert: HoldfastDown
        expr: up{job="holdfast"} == 0 or holdfast_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not serve calls"
          description: It cannot be scraped, or cannot reach its store. See its /readyz and its log.

      # The second half finds a tool whose very first call was lost, which increase() cannot see.
      - alert: HoldfastCallMayHaveRun
        expr: |
          sum by (server, tool) (
            increase(holdfast_calls_total{outcome="unknown"}[15m]) > 0
            or holdfast_calls_total{outcome="unknown"} > 0 unless holdfast_calls_total{outcome="unknown"} offset 15m
          )
        labels: { severity: warning }
        annotations:
          summary: "A call to {{ $labels.tool }} on {{ $labels.server }} lost its answer"
          description: Check whether it took effect. `holdfast ui` lists such calls under "May have run".

      - alert: HoldfastServerDown
        expr: sum by (server) (holdfast_connections{state=~"restarting|parked|needs_login"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.server }} has been down for 5 minutes"
          description: "`holdfast status` and `holdfast logs {{ $labels.server }}` say why."

      - alert: HoldfastServersKeepDying
        expr: sum by (instance) (increase(holdfast_restarts_total{result="succeeded"}[30m])) > 10
        labels: { severity: warning }
        annotations:
          summary: "Servers on {{ $labels.instance }} keep dying and coming back"
          description: "`holdfast status` shows which."

      - alert: HoldfastCallsNotSent
        expr: |
          sum by (server) (rate(holdfast_calls_total{outcome="not_sent"}[5m]))
            / sum by (server) (rate(holdfast_calls_total[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.server }} are not sent"
          description: They had no effect. The server is down, a limit is reached, or approvals are being rejected.

      - alert: HoldfastAtALimit
        expr: sum by (limit) (rate(holdfast_refusals_total[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Requests are refused for the limit {{ $labels.limit }}"
          description: Find the client that causes it, or raise the limit in the config.

      - alert: HoldfastAuditLinesLost
        expr: increase(holdfast_audit_dropped_total[15m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} could not write its audit log"
          description: The disk of its state folder is full or too slow. Calls go on, unrecorded.
