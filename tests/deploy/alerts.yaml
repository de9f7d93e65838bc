# Series in promtool's notation, one sample a minute, and the alerts that fire after 40 minutes.
tests:
  - name: all is well, and another program's queue is none of our business
    fires: []
    input_series:
      - {series: 'schedbus_build_info{component="cache", instance="old"}', values: 1x10 stale}
      - {series: 'schedbus_build_info{component="cache", instance="new"}', values: _x10 1x30}
      - {series: 'schedbus_kind_state{kind="pod", state="stale"}', values: 0x38 1 1}
      - {series: 'schedbus_kind_state{kind="nrt", state="absent"}', values: 1x40}
      - {series: 'schedbus_kind_lag{kind="pod", instance="a"}', values: 3000x40}
      - {series: 'schedbus_kind_lag{kind="pod", instance="b"}', values: 3000x40}
      - {series: 'schedbus_relists_total{kind="pod"}', values: 1x20 2x20}
      - {series: 'schedbus_query_duration_seconds_count{code="400"}', values: 0+60x40}
      - {series: 'schedbus_fingerprints{state="missing"}', values: 9x40}
      - {series: 'schedbus_fingerprints{state="mismatch"}', values: 1x40}
      - {series: 'workqueue_depth{priority="-100", instance="new"}', values: 9000x40}
      - {series: 'workqueue_depth{priority="0", instance="other"}', values: 9000x40}
      - {series: 'workqueue_longest_running_processor_seconds{instance="other"}', values: 900x40}
  - fires: [SchedbusServiceGone]
    input_series:
      - {series: 'schedbus_build_info{component="cache", instance="a"}', values: 1x40}
      - {series: 'schedbus_build_info{component="reconciler", instance="b"}', values: 1x20 stale}
  - fires: [SchedbusKindStale]
    input_series:
      - {series: 'schedbus_kind_state{state="stale", instance="a"}', values: 1x40}
      - {series: 'schedbus_kind_state{state="stale", instance="b"}', values: 1x40}
  - fires: [SchedbusKindNotSynced]
    input_series:
      - {series: 'schedbus_kind_state{state="syncing"}', values: 1x40}
  - fires: [SchedbusKindForbidden]
    input_series:
      - {series: 'schedbus_kind_state{state="forbidden"}', values: 1x40}
  - fires: [SchedbusCacheLagging]
    input_series:
      - {series: 'schedbus_kind_lag{kind="pod"}', values: 0+1000x40}
  - fires: [SchedbusTaskFailing]
    input_series:
      - {series: 'schedbus_task_failing{task="roster"}', values: 1x40}
  - fires: [SchedbusRelistingOften]
    input_series:
      - {series: 'schedbus_relists_total{kind="pod"}', values: 0+1x40}
  - fires: [SchedbusRebuildingOften]
    input_series:
      - {series: 'schedbus_rebuilds_total{kind="pod"}', values: 0+1x40}
  - fires: [SchedbusQueriesFailing]
    input_series:
      - {series: 'schedbus_query_duration_seconds_count{code="200"}', values: 0+90x40}
      - {series: 'schedbus_query_duration_seconds_count{code="503"}', values: 0+10x40}
  - fires: [SchedbusQueriesSlow]
    input_series:
      - {series: 'schedbus_query_duration_seconds_bucket{le="1.0"}', values: 0+90x40}
      - {series: 'schedbus_query_duration_seconds_bucket{le="2.5"}', values: 0+100x40}
      - {series: 'schedbus_query_duration_seconds_bucket{le="+Inf"}', values: 0+100x40}
  - fires: [SchedbusKeysFailing]
    input_series:
      - {series: 'schedbus_failing_keys{controller="podgroup"}', values: 1x40}
  - fires: [SchedbusQueueBacklog]
    input_series:
      - {series: 'schedbus_build_info{instance="a"}', values: 1x40}
      - {series: 'workqueue_depth{priority="0", instance="a"}', values: 600x40}
  - fires: [SchedbusReconcileSlow]
    input_series:
      - {series: 'schedbus_build_info{instance="a"}', values: 1x40}
      - {series: 'workqueue_longest_running_processor_seconds{instance="a"}', values: 0x37 60+60x3}
  - fires: [SchedbusFingerprintsDiffer]
    input_series:
      - {series: 'schedbus_fingerprints{state="match"}', values: 1x40}
      - {series: 'schedbus_fingerprints{state="mismatch"}', values: 9x40}
  - fires: [SchedbusGpusStranded]
    input_series:
      - {series: 'schedbus_gpus{state="held"}', values: 6x40}
      - {series: 'schedbus_gpus{state="stranded"}', values: 2x40}
  - fires: [SchedbusWorkFragmented]
    input_series:
      - {series: 'schedbus_waiting_oldest_seconds{cause="fragmentation"}', values: 600+60x40}
      - {series: 'schedbus_waiting_oldest_seconds{cause="queue"}', values: 9000+60x40}
  - fires: [SchedbusWorkNotTaken]
    input_series:
      - {series: 'schedbus_waiting_oldest_seconds{cause="none"}', values: 0+60x40}
