# Prometheus alert rules for the gateway. docs/operations.md has a runbook entry for each.
#
# Gauges are read from the store, so every instance reports the same value: max
# and min make one alert of them. Counters are each instance's own, and are summed.
groups:
  - name: gateway
    rules:
      - alert: GatewayDown
        expr: absent(gateway_store_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No gateway instance is being scraped

      - alert: GatewayStoreDown
        expr: gateway_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read its store"

      # Polls keep a window in its first half, so one in its last quarter is in
      # trouble, whether the upstream keeps results for minutes or for days.
      - alert: GatewayWindowAtRisk
        expr: >-
          min by (job, upstream) (gateway_window_remaining_seconds)
          < max by (job, upstream) (gateway_window_length_seconds) / 4
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            A result window at {{ $labels.upstream }}
            {{ if gt $value 0.0 }}closes in {{ humanizeDuration $value }}{{ else }}has closed{{ end }}

      - alert: GatewayAccountRefused
        expr: max by (job, upstream, reason) (gateway_upstream_paused{reason=~"auth|credit"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.upstream }} refuses the account: {{ $labels.reason }}"

      # A pause for concurrency is a plan in full use, and no fault.
      - alert: GatewayUpstreamPaused
        expr: max by (job, upstream, reason) (gateway_upstream_paused{reason=~"unavailable|rate|operator"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Calls to {{ $labels.upstream }} are paused: {{ $labels.reason }}"

      - alert: GatewayWebhooksDegraded
        expr: max by (job, upstream) (gateway_webhooks_degraded) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Webhooks from {{ $labels.upstream }} are not getting through

      # Most unknown tasks resolve themselves within seconds, by a webhook or a resend.
      - alert: GatewayUnknownTasks
        expr: max by (job, upstream) (gateway_tasks{state="unknown"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Tasks that may or may not have reached {{ $labels.upstream }}: {{ $value }}"

      - alert: GatewayTasksExpired
        expr: sum by (job, upstream) (increase(gateway_outcomes_total{state="expired"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Tasks of {{ $labels.upstream }} expired with no outcome in the last hour

      - alert: GatewayDeadDeliveries
        expr: max by (job, upstream) (gateway_deliveries{state="dead"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "Tasks of {{ $labels.upstream }} that a subscriber never heard of: {{ $value }}"
