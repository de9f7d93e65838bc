# Prometheus rules. docs/runbook.md has a section for each alert.
#
# Every replica reports the whole of a kind's or a queue's state, hence `max`. Other programs also
# export workqueue_*, hence `and on (instance) schedbus_build_info`.
groups:
  - name: schedbus
    rules:
      - alert: SchedbusServiceGone
        expr: >-
          max by (namespace, component) (max_over_time(schedbus_build_info[1d]))
          unless max by (namespace, component) (schedbus_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.component }} is reporting any more."

      - alert: SchedbusKindStale
        expr: max by (namespace, cluster, kind) (schedbus_kind_state{state="stale"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }}: {{ $labels.kind }} is stale, so queries fail and controllers wait."

      - alert: SchedbusKindNotSynced
        expr: max by (namespace, cluster, kind) (schedbus_kind_state{state="syncing"}) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }}: {{ $labels.kind }} does not finish syncing."

      - alert: SchedbusKindForbidden
        expr: max by (namespace, cluster, kind) (schedbus_kind_state{state="forbidden"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: the watcher may not list {{ $labels.kind }}."

      - alert: SchedbusCacheLagging
        expr: max by (namespace, cluster, kind) (schedbus_kind_lag) > 5000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: the cache is {{ $value }} positions behind on {{ $labels.kind }}."

      - alert: SchedbusTaskFailing
        expr: max by (namespace, cluster, task, instance) (schedbus_task_failing) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: the task {{ $labels.task }} keeps failing on {{ $labels.instance }}."

      - alert: SchedbusRelistingOften
        expr: sum by (namespace, cluster, kind) (increase(schedbus_relists_total[30m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: {{ $labels.kind }} is listed in full again and again."

      - alert: SchedbusRebuildingOften
        expr: sum by (namespace, cluster, kind) (increase(schedbus_rebuilds_total[1h])) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: the cache rebuilds {{ $labels.kind }} again and again."

      - alert: SchedbusQueriesFailing
        expr: >-
          sum by (namespace, cluster) (rate(schedbus_query_duration_seconds_count{code=~"5.."}[5m]))
          / sum by (namespace, cluster) (rate(schedbus_query_duration_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: {{ $value | humanizePercentage }} of queries fail."

      - alert: SchedbusQueriesSlow
        expr: >-
          histogram_quantile(0.99, sum by (namespace, cluster, query, le)
          (rate(schedbus_query_duration_seconds_bucket[5m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: the slowest {{ $labels.query }} queries take over a second."

      - alert: SchedbusKeysFailing
        expr: max by (namespace, controller) (schedbus_failing_keys) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.controller }} cannot reconcile {{ $value }} of its keys."

      - alert: SchedbusQueueBacklog
        expr: >-
          max by (namespace, controller)
          (workqueue_depth{priority="0"} and on (instance) schedbus_build_info) > 500
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} changed keys wait for {{ $labels.controller }}."

      - alert: SchedbusReconcileSlow
        expr: >-
          max by (namespace, controller)
          (workqueue_longest_running_processor_seconds and on (instance) schedbus_build_info) > 120
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.controller }} has worked on one key for over two minutes."

      - alert: SchedbusFingerprintsDiffer
        expr: >-
          sum by (namespace, cluster) (schedbus_fingerprints{state!~"match|missing"})
          / sum by (namespace, cluster) (schedbus_fingerprints) > 0.25
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: {{ $value | humanizePercentage }} of NRTs disagree with their node's pods."

      - alert: SchedbusGpusStranded
        expr: >-
          sum by (namespace, cluster, resource) (schedbus_gpus{state="stranded"})
          / sum by (namespace, cluster, resource) (schedbus_gpus) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: {{ $value | humanizePercentage }} of {{ $labels.resource }} is on nodes with no cpu or memory left."

      - alert: SchedbusWorkFragmented
        expr: max by (namespace, cluster) (schedbus_waiting_oldest_seconds{cause="fragmentation"}) > 1800
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: work has waited over half an hour for room that is free, but scattered."

      - alert: SchedbusWorkNotTaken
        expr: max by (namespace, cluster) (schedbus_waiting_oldest_seconds{cause="none"}) > 600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: work waits with nothing in its way."
