# Prometheus alert rules for Tandem's caches and workers. docs/metrics.md explains each.
groups:
  - name: tandem-cache
    rules:
      - record: job_cache:tandem_hits:rate5m
        expr: sum by (job, cache) (rate(tandem_hits_total[5m]))
      - record: job_cache:tandem_reads:rate5m
        expr: job_cache:tandem_hits:rate5m + sum by (job, cache) (rate(tandem_misses_total[5m]))

      # Against its own last hours, since no one ratio is right for every cache.
      - alert: TandemHitRatioDropped
        expr: |
          job_cache:tandem_hits:rate5m / job_cache:tandem_reads:rate5m
            < 0.8 * sum_over_time(job_cache:tandem_hits:rate5m[6h] offset 15m)
                  / sum_over_time(job_cache:tandem_reads:rate5m[6h] offset 15m)
          and job_cache:tandem_reads:rate5m > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cache }} has a hit ratio of {{ $value | humanizePercentage }}, well below its usual. See tandem_misses_total by cause."

      # The second part is for a process that had one before it was first scraped.
      - alert: TandemMismatches
        expr: |
          sum by (job, cache) (
            increase(tandem_mismatches_total[15m]) > 0
            or (tandem_mismatches_total > 0 unless last_over_time(tandem_mismatches_total[1h] offset 15m))
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cache }} served values that no write invalidated. Its log names their keys and tags."

      - alert: TandemQueueOld
        expr: tandem_queue_age_seconds > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has held an invalidation of {{ $labels.cache }} for {{ $value | humanizeDuration }}. Other instances may serve old values."

      - alert: TandemBreakerOpen
        expr: tandem_breakers_open > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is skipping Redis for {{ $labels.cache }}, so its misses reach the database. Run tandem doctor."

      - alert: TandemSessionDown
        expr: tandem_subscribed == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} hears no invalidations of {{ $labels.cache }}, so L1 keeps values only for max_staleness. Run tandem doctor."

  - name: tandem-feeds
    rules:
      # Workers that share an outbox each report all of it.
      - alert: TandemOutboxBacklog
        expr: max by (job) (tandem_feeds_outbox_oldest_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "An outbox row of {{ $labels.job }} has been due for {{ $value | humanizeDuration }}. Run tandem outbox status."

      - alert: TandemDeadLetters
        expr: max by (job) (tandem_feeds_outbox_dead_letters) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} outbox rows of {{ $labels.job }} failed for good, and what they name may be stale."

      # A worker that is far behind may still acknowledge at once each change that it reads.
      - alert: TandemCaptureLag
        expr: |
          tandem_feeds_lag_seconds > 30
          or rate(tandem_feeds_delay_seconds_sum[5m]) / rate(tandem_feeds_delay_seconds_count[5m]) > 30
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} invalidates {{ $value | humanizeDuration }} after the commit."

      - alert: TandemWorkerCutOff
        expr: tandem_feeds_source_up == 0 or tandem_feeds_destination_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its source or its destination, so nothing is being invalidated."
