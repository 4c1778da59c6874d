# Every API process reports the whole service, so figures are joined with max and never with sum.
groups:
  - name: eigenstream
    rules:
      - alert: EigenstreamDown
        expr: absent(up{job="eigenstream"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Eigenstream or its Redis is not answering, so no stream is being watched.

      - alert: EigenstreamNoWorkers
        expr: max(eigenstream_workers) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No worker is alive. Rows are kept, but not scored.

      - alert: EigenstreamFallingBehind
        expr: max(eigenstream_queue_age_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Rows wait {{ $value | humanizeDuration }} to be scored. Add workers, or look for a held stream.

      - alert: EigenstreamRefusingRows
        expr: max by (status) (rate(eigenstream_rows_refused_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Rows keep being refused with status {{ $labels.status }}. The reply tells the sender why.

      - alert: EigenstreamRowsFailing
        expr: max(increase(eigenstream_rows_failed_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Some rows could not be scored. The worker's log has the details.

      - alert: EigenstreamStreamHeld
        expr: max by (stream) (eigenstream_stream_held) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Stream {{ $labels.stream }} cannot go on. Its `error` in the API says why.

      - alert: EigenstreamMemoryNearlyFull
        expr: max(eigenstream_redis_memory_ratio) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Redis uses {{ $value | humanizePercentage }} of its memory, and will soon refuse rows.

      - alert: EigenstreamDiskLow
        expr: max(eigenstream_disk_low) == 1
        labels: {severity: critical}
        annotations:
          summary: Rows are refused, as the disk of the data folder is nearly full.

      - alert: EigenstreamAlertsStuck
        expr: max by (target) (min_over_time(eigenstream_alert_backlog[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Alerts are waiting for {{ $labels.target }}. Either it is failing or no notifier is running.

      - alert: EigenstreamAlertsDropped
        expr: max by (target, outcome) (increase(eigenstream_alerts_total{outcome=~"refused|lost"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Alerts for {{ $labels.target }} were {{ $labels.outcome }}. The dashboard has their incidents.

      # A stand-in, so that nobody is paged twice. The notifier's alerts say more, and know old data from new.
      - alert: EigenstreamIncidentOpen
        expr: >-
          max by (stream) (eigenstream_stream_open_incidents) > 0
          unless on () max(eigenstream_notifiers) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Stream {{ $labels.stream }} has an open incident.
