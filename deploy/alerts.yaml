# Example Prometheus rules. Scrape /api/v1/metrics on the API, and port 9100 on each worker.
groups:
  - name: ground
    rules:
      - alert: GroundDependencyDown
        expr: min by (dependency) (ground_up) == 0
        for: 5m
        annotations:
          summary: "Ground cannot use its {{ $labels.dependency }}. Run `ground ready`."
      - alert: GroundSourceNotCrawled
        expr: time() - max by (source) (ground_source_last_success_timestamp_seconds) > 26 * 3600
        for: 1h
        annotations:
          summary: "No crawl of {{ $labels.source }} has succeeded for over a day."
      - alert: GroundTablesFailing
        expr: max by (source) (ground_source_failed_tables) > 0
        for: 2h
        annotations:
          summary: "{{ $value }} tables of {{ $labels.source }} cannot be read. Run `ground causes`."
      - alert: GroundWorkerCannotRead
        expr: increase(ground_worker_failed_reads_total[1h]) > 0
        annotations:
          summary: "{{ $labels.instance }} cannot read tables in its reach. Check its mounts and secrets."
      - alert: GroundWorkerOutdated
        expr: increase(ground_worker_too_new_total[10m]) > 0
        annotations:
          summary: "{{ $labels.instance }} is older than the crawls. Upgrade it."
      - alert: GroundDeadLetters
        expr: max(ground_dead_letters) > 0
        annotations:
          summary: "The workers gave up on {{ $value }} messages. Run `ground queue dead`."
