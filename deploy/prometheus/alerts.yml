# Each runbook_url opens once Prometheus runs with --web.user-assets=<this folder>/pages.
groups:
  - name: loopwatch-processor
    rules:
      # Discovery drops a processor that is gone, so `up == 0` alone would stay silent.
      - alert: LoopwatchDown
        expr: absent(up{job="loopwatch"} == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No processor answers, so agents get no advice.
          runbook_url: '{{ $externalURL }}/user/runbook.html#loopwatchdown'

      - alert: LoopwatchProcessorDown
        expr: up{job="loopwatch"} == 0 and on () max(up{job="loopwatch"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Processor {{ $labels.instance }} does not answer, though others do.
          runbook_url: '{{ $externalURL }}/user/runbook.html#loopwatchprocessordown'

      # Each restart begins the other alerts' wait anew.
      - alert: LoopwatchRestarting
        expr: changes(loopwatch_process_start_time_seconds{job="loopwatch"}[30m]) > 3
        labels:
          severity: warning
        annotations:
          summary: Processor {{ $labels.instance }} restarted {{ $value }} times in 30 minutes.
          runbook_url: '{{ $externalURL }}/user/runbook.html#loopwatchrestarting'

      - alert: LoopwatchNoProgress
        expr: loopwatch_healthy{job="loopwatch"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Processor {{ $labels.instance }} runs but makes no progress.
          runbook_url: '{{ $externalURL }}/user/runbook.html#loopwatchnoprogress'

      # Summed before the slope is taken, because a partition's series moves between processors.
      - alert: LoopwatchLagGrowing
        expr: |
          sum(loopwatch_consumer_lag_records{job="loopwatch"}) > 1000
          and
          deriv(sum(loopwatch_consumer_lag_records{job="loopwatch"})[5m:30s]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value | printf "%.0f" }} records are waiting, and the number grows.'
          runbook_url: '{{ $externalURL }}/user/runbook.html#loopwatchlaggrowing'

      - alert: LoopwatchDeadLetters
        expr: |
          sum(increase(loopwatch_dead_letters_total{job="loopwatch"}[15m]))
          / (
            sum(increase(loopwatch_dead_letters_total{job="loopwatch"}[15m]))
            + sum(increase(loopwatch_events_total{job="loopwatch"}[15m]))
          ) > 0.01
          and
          sum(increase(loopwatch_dead_letters_total{job="loopwatch"}[15m])) >= 10
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value | humanizePercentage }} of the records cannot be processed.'
          runbook_url: '{{ $externalURL }}/user/runbook.html#loopwatchdeadletters'

      # A processor finds the gap as it starts, often before its first scrape, and `increase` needs two.
      - alert: LoopwatchMissedOffsets
        expr: |
          increase(loopwatch_missed_offsets_total{job="loopwatch"}[1h]) > 0
          or (
            loopwatch_missed_offsets_total{job="loopwatch"} > 0
            unless last_over_time(loopwatch_missed_offsets_total{job="loopwatch"}[1h] offset 1h)
          )
        labels:
          severity: critical
        annotations:
          summary: Kafka deleted events before processor {{ $labels.instance }} read them.
          runbook_url: '{{ $externalURL }}/user/runbook.html#loopwatchmissedoffsets'

  - name: loopwatch-agents
    rules:
      # Loops per event, so that a busy morning is no surge.
      - alert: LoopwatchStuckSurge
        expr: |
          sum(increase(loopwatch_loops_total{job="loopwatch"}[15m])) >= 10
          and
          sum(increase(loopwatch_loops_total{job="loopwatch"}[15m]))
          / sum(increase(loopwatch_events_total{job="loopwatch"}[15m]))
          > 3
          * sum(increase(loopwatch_loops_total{job="loopwatch"}[1d] offset 1h))
          / sum(increase(loopwatch_events_total{job="loopwatch"}[1d] offset 1h))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Agents get stuck over three times as often as in the past day.
          runbook_url: '{{ $externalURL }}/user/runbook.html#loopwatchstucksurge'

      # Nobody is asked to take over a shadow session.
      - alert: LoopwatchManyHandovers
        expr: |
          sum(increase(loopwatch_handovers_total{job="loopwatch", mode="advised"}[1h])) >= 5
          and
          sum(increase(loopwatch_handovers_total{job="loopwatch", mode="advised"}[1h]))
          > 0.5 * sum(increase(loopwatch_loops_total{job="loopwatch", mode="advised"}[1h]))
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Over half of the advised loops are handed to a person.
          runbook_url: '{{ $externalURL }}/user/runbook.html#loopwatchmanyhandovers'
