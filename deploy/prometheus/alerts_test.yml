# promtool test rules deploy/prometheus/alerts_test.yml
# Samples are a minute apart. Each case lists every alert that fires, so a stray one fails it too.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: healthy, through a restart, a burst of lag, a few bad records and five times the traffic
    interval: 1m
    input_series:
      - {series: 'up{job="loopwatch", instance="a"}', values: 1x60 0 1x120}
      - {series: 'loopwatch_process_start_time_seconds{job="loopwatch", instance="a"}', values: 0x60 stale 3700x118}
      - {series: 'loopwatch_healthy{job="loopwatch", instance="a"}', values: 1x60 stale 0 0 1x118}
      - {series: 'loopwatch_consumer_lag_records{job="loopwatch"}', values: 3x60 0+5000x4 20000-1000x19 3x100}
      - {series: 'loopwatch_events_total{job="loopwatch"}', values: 0+1000x60 0+1000x59 60000+5000x60}
      - {series: 'loopwatch_dead_letters_total{job="loopwatch"}', values: 0+2x60 0+2x120}
      - {series: 'loopwatch_missed_offsets_total{job="loopwatch"}', values: 0x180}
      - {series: 'loopwatch_loops_total{job="loopwatch", mode="advised"}', values: 0+5x60 0+5x59 300+25x60}
      - {series: 'loopwatch_handovers_total{job="loopwatch", mode="advised"}', values: 0+1x60 0+1x120}
    promql_expr_test:
      - {expr: &ever 'count_over_time(ALERTS{alertstate="firing"}[3h])', eval_time: 3h, exp_samples: []}

  - name: a small team, whose every ratio is large
    interval: 1m
    input_series:
      - &up {series: 'up{job="loopwatch", instance="a"}', values: 1x180}
      - {series: 'loopwatch_consumer_lag_records{job="loopwatch"}', values: 0+1x180}
      - {series: 'loopwatch_events_total{job="loopwatch"}', values: 0+1x180}
      - {series: 'loopwatch_dead_letters_total{job="loopwatch"}', values: 0x120 3x60}
      - {series: 'loopwatch_loops_total{job="loopwatch", mode="advised"}', values: 0x120 2x60}
      - {series: 'loopwatch_handovers_total{job="loopwatch", mode="advised"}', values: 0x120 2x60}
    promql_expr_test:
      - {expr: *ever, eval_time: 3h, exp_samples: []}

  - name: one processor stops answering, then the other, then discovery drops both
    interval: 1m
    input_series:
      - {series: 'up{job="loopwatch", instance="a"}', values: 1x4 0x24 stale}
      - {series: 'up{job="loopwatch", instance="b"}', values: 1x19 0x9 stale}
      - {series: 'up{job="another"}', values: 1x60}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 9m, exp_samples: []}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="LoopwatchProcessorDown"}', value: 1}]}
      - {expr: *firing, eval_time: 26m, exp_samples: [{labels: '{alertname="LoopwatchDown"}', value: 1}]}
      - {expr: *firing, eval_time: 50m, exp_samples: [{labels: '{alertname="LoopwatchDown"}', value: 1}]}

  - name: the only processor restarts every three minutes, then stays up
    interval: 1m
    input_series:
      - {series: 'up{job="loopwatch", instance="a"}', values: 1 1 0 1 1 0 1 1 0 1 1 0 1x60}
      - series: 'loopwatch_process_start_time_seconds{job="loopwatch", instance="a"}'
        values: 0 0 stale 170 170 stale 350 350 stale 530 530 stale 710x60
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - {expr: *firing, eval_time: 13m, exp_samples: [{labels: '{alertname="LoopwatchRestarting"}', value: 1}]}
      - {expr: *firing, eval_time: 45m, exp_samples: []}

  - name: a processor stalls, then goes on
    interval: 1m
    input_series:
      - *up
      - {series: 'loopwatch_healthy{job="loopwatch", instance="a"}', values: 1x4 0x9 1x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="LoopwatchNoProgress"}', value: 1}]}
      - {expr: *firing, eval_time: 16m, exp_samples: []}

  - name: lag grows while its partition moves to another processor, then shrinks
    interval: 1m
    input_series:
      - *up
      - {series: 'loopwatch_consumer_lag_records{job="loopwatch", instance="a"}', values: 0+500x9 stale}
      - {series: 'loopwatch_consumer_lag_records{job="loopwatch", instance="b"}', values: _x10 5000+500x10 9800-200x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 15m, exp_samples: [{labels: '{alertname="LoopwatchLagGrowing"}', value: 1}]}
      - {expr: *firing, eval_time: 30m, exp_samples: []}
    alert_rule_test:
      - alertname: LoopwatchLagGrowing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 7500 records are waiting, and the number grows.
              runbook_url: /user/runbook.html#loopwatchlaggrowing

  - name: every record is bad
    interval: 1m
    input_series:
      - *up
      - {series: 'loopwatch_events_total{job="loopwatch"}', values: 0x30}
      - {series: 'loopwatch_dead_letters_total{job="loopwatch", cause="not_json"}', values: 0+5x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="LoopwatchDeadLetters"}', value: 1}]}

  - name: offsets are missed by a running processor, and by a new one before its first scrape
    interval: 1m
    input_series:
      - *up
      - {series: 'loopwatch_missed_offsets_total{job="loopwatch", instance="a"}', values: 0x69 40x110}
      - {series: 'loopwatch_missed_offsets_total{job="loopwatch", instance="b"}', values: _x70 40x110}
    promql_expr_test:
      - {expr: *firing, eval_time: 69m, exp_samples: []}
      - {expr: *firing, eval_time: 71m, exp_samples: [{labels: '{alertname="LoopwatchMissedOffsets"}', value: 2}]}
      - {expr: *firing, eval_time: 135m, exp_samples: []}

  - name: ten times the loops at the same traffic
    interval: 1m
    input_series:
      - *up
      - {series: 'loopwatch_events_total{job="loopwatch"}', values: 0+1000x180}
      - {series: 'loopwatch_loops_total{job="loopwatch", mode="advised"}', values: 0+1x119 120+10x29 420+1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 119m, exp_samples: []}
      - {expr: *firing, eval_time: 135m, exp_samples: [{labels: '{alertname="LoopwatchStuckSurge"}', value: 1}]}
      - {expr: *firing, eval_time: 175m, exp_samples: []}

  - name: hand-overs of shadow sessions, then of advised ones
    interval: 1m
    input_series:
      - *up
      - {series: 'loopwatch_loops_total{job="loopwatch", mode="shadow"}', values: 0+9x180}
      - {series: 'loopwatch_handovers_total{job="loopwatch", mode="shadow"}', values: 0+9x180}
      - {series: 'loopwatch_loops_total{job="loopwatch", mode="advised"}', values: 0+4x180}
      - {series: 'loopwatch_handovers_total{job="loopwatch", mode="advised"}', values: 0x59 0+3x120}
    promql_expr_test:
      - {expr: *firing, eval_time: 60m, exp_samples: []}
      - {expr: *firing, eval_time: 2h, exp_samples: [{labels: '{alertname="LoopwatchManyHandovers"}', value: 1}]}
