# promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: one instance loses its store, then all are gone
    interval: 1m
    input_series:
      - {series: 'gateway_store_up{instance="a"}', values: 1 0x4 stale}
      - {series: 'gateway_store_up{instance="b"}', values: 1x5 stale}
    alert_rule_test:
      - {alertname: GatewayStoreDown, eval_time: 2m}
      - alertname: GatewayStoreDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a cannot read its store}
      - {alertname: GatewayDown, eval_time: 7m}
      - alertname: GatewayDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No gateway instance is being scraped}

  - name: risk is measured against the upstream's own window
    interval: 1m
    input_series:
      - {series: 'gateway_window_length_seconds{upstream="brief"}', values: 600x9}
      - {series: 'gateway_window_remaining_seconds{upstream="brief"}', values: 310x4 -5x4}
      - {series: 'gateway_window_length_seconds{upstream="answers"}', values: 86400x9}
      - {series: 'gateway_window_remaining_seconds{upstream="answers"}', values: 21660-60x4 86400x4}
    alert_rule_test:
      - {alertname: GatewayWindowAtRisk, eval_time: 2m}
      - alertname: GatewayWindowAtRisk
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, upstream: answers}
            exp_annotations: {summary: A result window at answers closes in 5h 58m 0s}
      - alertname: GatewayWindowAtRisk
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, upstream: brief}
            exp_annotations: {summary: A result window at brief has closed}

  - name: a bad key alerts soon and once, an outage later, a full plan never
    interval: 1m
    input_series:
      - {series: 'gateway_upstream_paused{instance="a", upstream="answers", reason="auth"}', values: 1x20}
      - {series: 'gateway_upstream_paused{instance="b", upstream="answers", reason="auth"}', values: 1x20}
      - {series: 'gateway_upstream_paused{instance="a", upstream="answers", reason="credit"}', values: 0x20}
      - {series: 'gateway_upstream_paused{instance="a", upstream="images", reason="unavailable"}', values: 1x20}
      - {series: 'gateway_upstream_paused{instance="a", upstream="images", reason="concurrency"}', values: 1x20}
    alert_rule_test:
      - {alertname: GatewayAccountRefused, eval_time: 1m}
      - alertname: GatewayAccountRefused
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, upstream: answers, reason: auth}
            exp_annotations: {summary: "answers refuses the account: auth"}
      - {alertname: GatewayUpstreamPaused, eval_time: 14m}
      - alertname: GatewayUpstreamPaused
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, upstream: images, reason: unavailable}
            exp_annotations: {summary: "Calls to images are paused: unavailable"}

  - name: webhooks go dark and come back
    interval: 1m
    input_series:
      - {series: 'gateway_webhooks_degraded{upstream="answers"}', values: 0 1x6 0}
    alert_rule_test:
      - {alertname: GatewayWebhooksDegraded, eval_time: 5m}
      - alertname: GatewayWebhooksDegraded
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, upstream: answers}
            exp_annotations: {summary: Webhooks from answers are not getting through}
      - {alertname: GatewayWebhooksDegraded, eval_time: 8m}

  - name: unknown tasks that stay, counted once over two instances
    interval: 1m
    input_series:
      - {series: 'gateway_tasks{instance="a", upstream="images", state="unknown"}', values: 2x10}
      - {series: 'gateway_tasks{instance="b", upstream="images", state="unknown"}', values: 2x10}
      - {series: 'gateway_tasks{instance="a", upstream="answers", state="unknown"}', values: 3 3 0x7 1}
      - {series: 'gateway_tasks{instance="a", upstream="answers", state="running"}', values: 9x10}
    alert_rule_test:
      - alertname: GatewayUnknownTasks
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, upstream: images}
            exp_annotations: {summary: "Tasks that may or may not have reached images: 2"}

  - name: the first task to expire is news for an hour
    interval: 1m
    input_series:
      - {series: 'gateway_outcomes_total{upstream="answers", state="expired", settled_by="poll"}', values: 0 0 1x70}
      - {series: 'gateway_outcomes_total{upstream="answers", state="failed", settled_by="poll"}', values: 0+1x72}
    alert_rule_test:
      - alertname: GatewayTasksExpired
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, upstream: answers}
            exp_annotations: {summary: Tasks of answers expired with no outcome in the last hour}
      - {alertname: GatewayTasksExpired, eval_time: 65m}

  - name: deliveries alert when dead, not while pending
    interval: 1m
    input_series:
      - {series: 'gateway_deliveries{upstream="answers", state="pending"}', values: 4 0}
      - {series: 'gateway_deliveries{upstream="answers", state="dead"}', values: 0 4}
    alert_rule_test:
      - {alertname: GatewayDeadDeliveries, eval_time: 0m}
      - alertname: GatewayDeadDeliveries
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, upstream: answers}
            exp_annotations: {summary: "Tasks of answers that a subscriber never heard of: 4"}
