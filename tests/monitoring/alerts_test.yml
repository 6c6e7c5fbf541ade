# For `promtool test rules`: each alert is quiet, then fires, then mostly ends.
rule_files: [../../monitoring/alerts.yml]
evaluation_interval: 1m

tests:
  - name: the hit ratio falls, but not that of an idle cache, nor one that was always low
    interval: 1m
    input_series:
      - series: 'tandem_hits_total{job="a",cache="shop",tier="local"}'
        values: 0+900x60 54500+500x30
      - series: 'tandem_misses_total{job="a",cache="shop",cause="absent"}'
        values: 0+100x60 6500+500x30
      - series: 'tandem_hits_total{job="a",cache="idle",tier="local"}'
        values: 0+9x60 540x30
      - series: 'tandem_misses_total{job="a",cache="idle",cause="absent"}'
        values: 0+1x90
      - series: 'tandem_hits_total{job="a",cache="low",tier="local"}'
        values: 0+100x90
      - series: 'tandem_misses_total{job="a",cache="low",cause="absent"}'
        values: 0+900x90
    alert_rule_test:
      - {eval_time: 65m, alertname: TandemHitRatioDropped}
      - eval_time: 80m
        alertname: TandemHitRatioDropped
        exp_alerts:
          - exp_labels: {job: a, cache: shop, severity: warning}
            exp_annotations:
              summary: shop has a hit ratio of 50%, well below its usual. See tandem_misses_total by cause.

  - name: a mismatch
    interval: 1m
    input_series:
      - series: 'tandem_mismatches_total{job="a",instance="i",cache="shop"}'
        values: 0x20 1x30
    alert_rule_test:
      - {eval_time: 20m, alertname: TandemMismatches}
      - eval_time: 22m
        alertname: TandemMismatches
        exp_alerts:
          - exp_labels: {job: a, cache: shop, severity: warning}
            exp_annotations:
              summary: shop served values that no write invalidated. Its log names their keys and tags.
      - {eval_time: 45m, alertname: TandemMismatches}

  - name: a mismatch before the first scrape
    interval: 1m
    input_series:
      - series: 'tandem_mismatches_total{job="a",instance="i",cache="shop"}'
        values: _x5 1x30
    alert_rule_test:
      - {eval_time: 2m, alertname: TandemMismatches}
      - eval_time: 7m
        alertname: TandemMismatches
        exp_alerts:
          - exp_labels: {job: a, cache: shop, severity: warning}
            exp_annotations:
              summary: shop served values that no write invalidated. Its log names their keys and tags.
      - {eval_time: 25m, alertname: TandemMismatches}

  - name: a queue grows old
    interval: 1m
    input_series:
      - series: 'tandem_queue_age_seconds{job="a",instance="i",cache="shop"}'
        values: 0 40 0 60 120 0
    alert_rule_test:
      - {eval_time: 1m, alertname: TandemQueueOld}
      - eval_time: 4m
        alertname: TandemQueueOld
        exp_alerts:
          - exp_labels: {job: a, instance: i, cache: shop, severity: critical}
            exp_annotations:
              summary: i has held an invalidation of shop for 2m 0s. Other instances may serve old values.
      - {eval_time: 5m, alertname: TandemQueueOld}

  - name: a breaker stays open
    interval: 1m
    input_series:
      - series: 'tandem_breakers_open{job="a",instance="i",cache="shop"}'
        values: 1 0 1 1 1 0
    alert_rule_test:
      - {eval_time: 3m, alertname: TandemBreakerOpen}
      - eval_time: 4m
        alertname: TandemBreakerOpen
        exp_alerts:
          - exp_labels: {job: a, instance: i, cache: shop, severity: critical}
            exp_annotations:
              summary: i is skipping Redis for shop, so its misses reach the database. Run tandem doctor.
      - {eval_time: 5m, alertname: TandemBreakerOpen}

  - name: a session stays down
    interval: 1m
    input_series:
      - series: 'tandem_subscribed{job="a",instance="i",cache="shop"}'
        values: 0 1 0 0 0 1
    alert_rule_test:
      - {eval_time: 3m, alertname: TandemSessionDown}
      - eval_time: 4m
        alertname: TandemSessionDown
        exp_alerts:
          - exp_labels: {job: a, instance: i, cache: shop, severity: warning}
            exp_annotations:
              summary: i hears no invalidations of shop, so L1 keeps values only for max_staleness. Run tandem doctor.
      - {eval_time: 5m, alertname: TandemSessionDown}

  - name: an outbox falls behind, and two workers say so
    interval: 1m
    input_series:
      - series: 'tandem_feeds_outbox_oldest_seconds{job="a",instance="i"}'
        values: 0+60x4 0
      - series: 'tandem_feeds_outbox_oldest_seconds{job="a",instance="j"}'
        values: 0+60x4 0
    alert_rule_test:
      - {eval_time: 3m, alertname: TandemOutboxBacklog}
      - eval_time: 4m
        alertname: TandemOutboxBacklog
        exp_alerts:
          - exp_labels: {job: a, severity: critical}
            exp_annotations:
              summary: An outbox row of a has been due for 4m 0s. Run tandem outbox status.
      - {eval_time: 5m, alertname: TandemOutboxBacklog}

  - name: dead letters
    interval: 1m
    input_series:
      - series: 'tandem_feeds_outbox_dead_letters{job="a",instance="i"}'
        values: 0 3 0
    alert_rule_test:
      - {eval_time: 0m, alertname: TandemDeadLetters}
      - eval_time: 1m
        alertname: TandemDeadLetters
        exp_alerts:
          - exp_labels: {job: a, severity: warning}
            exp_annotations:
              summary: 3 outbox rows of a failed for good, and what they name may be stale.
      - {eval_time: 2m, alertname: TandemDeadLetters}

  - name: a worker is stuck
    interval: 1m
    input_series:
      - series: 'tandem_feeds_lag_seconds{job="a",instance="i"}'
        values: 0+60x3 0
    alert_rule_test:
      - {eval_time: 2m, alertname: TandemCaptureLag}
      - eval_time: 3m
        alertname: TandemCaptureLag
        exp_alerts:
          - exp_labels: {job: a, instance: i, severity: critical}
            exp_annotations:
              summary: i invalidates 3m 0s after the commit.
      - {eval_time: 4m, alertname: TandemCaptureLag}

  - name: a worker moves, far behind
    interval: 1m
    input_series:
      - series: 'tandem_feeds_lag_seconds{job="a",instance="i"}'
        values: 0x20
      - series: 'tandem_feeds_delay_seconds_count{job="a",instance="i"}'
        values: 0+60x20
      - series: 'tandem_feeds_delay_seconds_sum{job="a",instance="i"}'
        values: 0x5 7200+7200x15
    alert_rule_test:
      - {eval_time: 5m, alertname: TandemCaptureLag}
      - eval_time: 15m
        alertname: TandemCaptureLag
        exp_alerts:
          - exp_labels: {job: a, instance: i, severity: critical}
            exp_annotations:
              summary: i invalidates 2m 0s after the commit.

  - name: a worker loses its source
    interval: 1m
    input_series:
      - series: 'tandem_feeds_source_up{job="a",instance="i"}'
        values: 1 0 0 0 1
      - series: 'tandem_feeds_destination_up{job="a",instance="i"}'
        values: 1x4
    alert_rule_test:
      - {eval_time: 2m, alertname: TandemWorkerCutOff}
      - eval_time: 3m
        alertname: TandemWorkerCutOff
        exp_alerts:
          - exp_labels: {job: a, instance: i, severity: critical}
            exp_annotations:
              summary: i cannot reach its source or its destination, so nothing is being invalidated.
      - {eval_time: 4m, alertname: TandemWorkerCutOff}
