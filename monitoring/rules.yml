# Prometheus alert rules for truefuse. Give each network a scrape job of its own.
# `promtool test rules rules-test.yml` checks them.
groups:
  - name: truefuse
    rules:
      # A node accuses a sensor by an alert, or by a trust under 0.2.
      - record: truefuse:accusation
        expr: |
          max by (job, instance, sensor) (
            truefuse_alert{kind!="silent"} == 1
            or label_replace(
              (truefuse_trust < bool 0.2) == 1 and truefuse_neighbour_reading == 1,
              "sensor", "$1", "neighbour", "(.*)"
            )
          ) and on (job, instance) truefuse_node_info
      # A sensor's neighbours that are scraped, and its own node if that accuses it.
      - record: truefuse:judges
        expr: |
          count by (job, sensor) (
            max by (job, instance, sensor) (
              label_replace(truefuse_neighbour_up, "sensor", "$1", "neighbour", "(.*)")
            ) or truefuse:accusation
          )
      # The number of alerts about a sensor, if two or more of its judges, and most, have one.
      - record: truefuse:faulty
        expr: |
          count by (job, sensor) (
            max by (job, instance, sensor) (truefuse_alert{kind!="silent"} == 1)
            and on (job, instance) truefuse_node_info
          ) >= 2 > truefuse:judges / 2
      # How many more liars a node can outvote: they must stay under half of its voices.
      - record: truefuse:spare_liars
        expr: |
          floor((sum by (job, instance) (truefuse_neighbour_reading) - on (job, instance) truefuse_sensor_silent) / 2)
          - on (job, instance) (
            count by (job, instance) (truefuse:accusation) or on (job, instance) 0 * truefuse_sensor_silent
          )

      - alert: TruefuseSensorFaulty
        expr: truefuse:faulty
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes, most of those that can tell, find {{ $labels.sensor }} faulty"
      # Its readings raise too few alerts, but the estimates leave it out. It may have been captured.
      - alert: TruefuseNodeDistrusted
        expr: count by (job, sensor) (truefuse:accusation) >= 2 > truefuse:judges / 2 unless truefuse:faulty
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes, most of those that can tell, distrust {{ $labels.sensor }}"
      # `truefuse watch` sees the whole fleet, so its alert needs no majority.
      - alert: TruefuseWatchAlert
        expr: truefuse_alert == 1 unless on (job, instance) truefuse_node_info
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sensor }}: {{ $labels.kind }}"
      # Its own alerts end with it. The job's name also covers one that has never been scraped.
      - alert: TruefuseWatchDown
        expr: |
          up{job=~"truefuse-watch.*"} == 0
          or up == 0 and on (job, instance) last_over_time(truefuse_sensors[7d])
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "truefuse watch on {{ $labels.instance }} does not answer, so no sensor is watched"
      # The metrics have a thread of their own, so they still answer when the rest has hung.
      - alert: TruefuseWatchStalled
        expr: truefuse_stalled_seconds > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "truefuse watch on {{ $labels.instance }} has hung, so no sensor is watched"
      - alert: TruefuseSensorSilent
        expr: truefuse_node_info and on (job, instance) truefuse_sensor_silent == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} runs, but gets no readings from its sensor"
      - alert: TruefuseNodeGone
        expr: avg by (job, neighbour) (truefuse_neighbour_up) < 0.5 and count by (job, neighbour) (truefuse_neighbour_up == 0) >= 2
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Most neighbours hear nothing from {{ $labels.neighbour }}"
      - alert: TruefuseNodeNotScraped
        expr: last_over_time(truefuse_node_info[7d]) and on (job, instance) up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The metrics of {{ $labels.node }} cannot be read"
      - alert: TruefuseLinkDown
        expr: |
          truefuse_neighbour_up == 0
          unless on (job, neighbour) ALERTS{alertname="TruefuseNodeGone"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} hears nothing from {{ $labels.neighbour }}"
      - alert: TruefuseMajorityAtRisk
        expr: truefuse_node_info and on (job, instance) truefuse:spare_liars < 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} could not outvote one more liar"
      - alert: TruefuseRoundsSkipped
        expr: rate(truefuse_missed_rounds_total[10m]) > 0.01 * rate(truefuse_rounds_total[10m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} skips over 1% of its rounds"
      - alert: TruefuseClocksDiffer
        expr: abs(truefuse_clock_offset_seconds) > on (job, instance) group_left truefuse_clock_limit_seconds
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The clocks of {{ $labels.instance }} and {{ $labels.neighbour }} differ by {{ $value }} s"
      - alert: TruefuseMessagesRefused
        expr: rate(truefuse_refused_messages_total{reason!~"late|early"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing messages: {{ $labels.reason }}"
      - alert: TruefuseRekeyUnfinished
        expr: truefuse_rekey_pending == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} still takes an earlier key from {{ $labels.neighbour }}"
      - alert: TruefuseBrokerDown
        expr: truefuse_broker_connected == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its MQTT broker"
