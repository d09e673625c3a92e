# promtool test rules rules-test.yml
rule_files: [rules.yml]
tests:
  - name: one accuser is no finding, even on two grounds
    interval: 1m
    input_series:
      - {series: 'truefuse_node_info{job="site", instance="a", node="a"}', values: 1x70}
      - {series: 'truefuse_node_info{job="site", instance="b", node="b"}', values: 1x70}
      - {series: 'truefuse_trust{job="site", instance="a", neighbour="z"}', values: 0x70}
      - {series: 'truefuse_neighbour_up{job="site", instance="a", neighbour="z"}', values: 1x70}
      - {series: 'truefuse_neighbour_reading{job="site", instance="a", neighbour="z"}', values: 1x70}
      - {series: 'truefuse_alert{job="site", instance="a", sensor="z", kind="offset"}', values: 1x70}
    alert_rule_test:
      - {alertname: TruefuseSensorFaulty, eval_time: 10m}
      - {alertname: TruefuseNodeDistrusted, eval_time: 10m}
  - name: most neighbours make a finding, and half do not
    interval: 1m
    input_series:
      - {series: 'truefuse_node_info{job="site", instance="a", node="a"}', values: 1x70}
      - {series: 'truefuse_node_info{job="site", instance="b", node="b"}', values: 1x70}
      - {series: 'truefuse_node_info{job="site", instance="c", node="c"}', values: 1x70}
      - {series: 'truefuse_node_info{job="site", instance="d", node="d"}', values: 1x70}
      - {series: 'truefuse_trust{job="site", instance="a", neighbour="z"}', values: 0x70}
      - {series: 'truefuse_neighbour_up{job="site", instance="a", neighbour="z"}', values: 1x70}
      - {series: 'truefuse_neighbour_reading{job="site", instance="a", neighbour="z"}', values: 1x70}
      - {series: 'truefuse_trust{job="site", instance="b", neighbour="z"}', values: 1x70}
      - {series: 'truefuse_neighbour_up{job="site", instance="b", neighbour="z"}', values: 1x70}
      - {series: 'truefuse_neighbour_reading{job="site", instance="b", neighbour="z"}', values: 1x70}
      - {series: 'truefuse_trust{job="site", instance="c", neighbour="z"}', values: 1x9 0x60}
      - {series: 'truefuse_neighbour_up{job="site", instance="c", neighbour="z"}', values: 1x70}
      - {series: 'truefuse_neighbour_reading{job="site", instance="c", neighbour="z"}', values: 1x70}
      - {series: 'truefuse_trust{job="site", instance="d", neighbour="z"}', values: 1x70}
      - {series: 'truefuse_neighbour_up{job="site", instance="d", neighbour="z"}', values: 1x70}
      - {series: 'truefuse_neighbour_reading{job="site", instance="d", neighbour="z"}', values: 1x70}
      - {series: 'truefuse_alert{job="site", instance="b", sensor="z", kind="offset"}', values: 1x70}
      - {series: 'truefuse_alert{job="site", instance="a", sensor="z", kind="offset"}', values: _x20 1x50}
      - {series: 'truefuse_alert{job="site", instance="c", sensor="z", kind="drift"}', values: _x30 1x40}
    alert_rule_test:
      - {alertname: TruefuseNodeDistrusted, eval_time: 9m}
      - {alertname: TruefuseNodeDistrusted, eval_time: 11m}
      - alertname: TruefuseNodeDistrusted
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: site, severity: warning, sensor: z}
            exp_annotations: {summary: "3 nodes, most of those that can tell, distrust z"}
      - {alertname: TruefuseSensorFaulty, eval_time: 29m}
      - {alertname: TruefuseNodeDistrusted, eval_time: 33m}
      - alertname: TruefuseSensorFaulty
        eval_time: 33m
        exp_alerts:
          - exp_labels: {job: site, severity: warning, sensor: z}
            exp_annotations: {summary: "3 nodes, most of those that can tell, find z faulty"}
      - {alertname: TruefuseWatchAlert, eval_time: 13m}
  - name: a node that is gone is not a liar, nor each of its links a fault
    interval: 1m
    input_series:
      - {series: 'truefuse_node_info{job="site", instance="a", node="a"}', values: 1x70}
      - {series: 'truefuse_node_info{job="site", instance="b", node="b"}', values: 1x70}
      - {series: 'truefuse_trust{job="site", instance="a", neighbour="z"}', values: 0x70}
      - {series: 'truefuse_neighbour_up{job="site", instance="a", neighbour="z"}', values: 0x70}
      - {series: 'truefuse_neighbour_reading{job="site", instance="a", neighbour="z"}', values: 0x70}
      - {series: 'truefuse_trust{job="site", instance="b", neighbour="z"}', values: 0x70}
      - {series: 'truefuse_neighbour_up{job="site", instance="b", neighbour="z"}', values: 0x70}
      - {series: 'truefuse_neighbour_reading{job="site", instance="b", neighbour="z"}', values: 0x70}
    alert_rule_test:
      - {alertname: TruefuseNodeDistrusted, eval_time: 20m}
      - {alertname: TruefuseLinkDown, eval_time: 20m}
      - alertname: TruefuseNodeGone
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: site, severity: critical, neighbour: z}
            exp_annotations: {summary: "Most neighbours hear nothing from z"}
  - name: one link
    interval: 1m
    input_series:
      - {series: 'truefuse_neighbour_up{job="site", instance="a", neighbour="z"}', values: 0x70}
      - {series: 'truefuse_neighbour_up{job="site", instance="b", neighbour="z"}', values: 1x70}
    alert_rule_test:
      - {alertname: TruefuseNodeGone, eval_time: 20m}
      - alertname: TruefuseLinkDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: site, severity: warning, instance: a, neighbour: z}
            exp_annotations: {summary: "a hears nothing from z"}
  - name: five voices can spare a liar beside the first, and four cannot
    interval: 1m
    input_series:
      - {series: 'truefuse_node_info{job="site", instance="a", node="a"}', values: 1x70}
      - {series: 'truefuse_sensor_silent{job="site", instance="a"}', values: 0x19 1x50}
      - {series: 'truefuse_trust{job="site", instance="a", neighbour="b"}', values: 0x70}
      - {series: 'truefuse_neighbour_reading{job="site", instance="a", neighbour="b"}', values: 1x70}
      - {series: 'truefuse_neighbour_reading{job="site", instance="a", neighbour="c"}', values: 1x70}
      - {series: 'truefuse_neighbour_reading{job="site", instance="a", neighbour="d"}', values: 1x70}
      - {series: 'truefuse_neighbour_reading{job="site", instance="a", neighbour="e"}', values: 1x70}
    alert_rule_test:
      - {alertname: TruefuseMajorityAtRisk, eval_time: 19m}
      - {alertname: TruefuseSensorSilent, eval_time: 19m}
      - alertname: TruefuseMajorityAtRisk
        eval_time: 26m
        exp_alerts:
          - exp_labels: {job: site, severity: critical, instance: a, node: a}
            exp_annotations: {summary: "a could not outvote one more liar"}
      - alertname: TruefuseSensorSilent
        eval_time: 26m
        exp_alerts:
          - exp_labels: {job: site, severity: warning, instance: a, node: a}
            exp_annotations: {summary: "a runs, but gets no readings from its sensor"}
  - name: a process that has ended
    interval: 1m
    input_series:
      - {series: 'truefuse_node_info{job="site", instance="a", node="a"}', values: 1x9 stale}
      - {series: 'up{job="site", instance="a"}', values: 1x9 0x60}
    alert_rule_test:
      - {alertname: TruefuseNodeNotScraped, eval_time: 9m}
      - alertname: TruefuseNodeNotScraped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: site, severity: warning, instance: a, node: a}
            exp_annotations: {summary: "The metrics of a cannot be read"}
  - name: housekeeping
    interval: 1m
    input_series:
      - {series: 'truefuse_alert{job="site", instance="w", sensor="z", kind="drift"}', values: 1x70}
      - {series: 'truefuse_broker_connected{job="site", instance="w"}', values: 0x70}
      - {series: 'truefuse_broker_connected{job="site", instance="a"}', values: 1x70}
      - {series: 'truefuse_rounds_total{job="site", instance="a"}', values: 0+60x70}
      - {series: 'truefuse_missed_rounds_total{job="site", instance="a"}', values: 0+2x70}
      - {series: 'truefuse_rounds_total{job="site", instance="b"}', values: 0+600x70}
      - {series: 'truefuse_missed_rounds_total{job="site", instance="b"}', values: 0+2x70}
      - {series: 'truefuse_clock_limit_seconds{job="site", instance="a"}', values: 0.25x70}
      - {series: 'truefuse_clock_offset_seconds{job="site", instance="a", neighbour="b"}', values: -0.5x70}
      - {series: 'truefuse_clock_offset_seconds{job="site", instance="a", neighbour="c"}', values: 0.1x70}
      - {series: 'truefuse_refused_messages_total{job="site", instance="a", reason="forged"}', values: 0+1x70}
      - {series: 'truefuse_refused_messages_total{job="site", instance="a", reason="late"}', values: 0+1x70}
      - {series: 'truefuse_rekey_pending{job="site", instance="a", neighbour="b"}', values: 1x70}
      - {series: 'truefuse_rekey_pending{job="site", instance="a", neighbour="c"}', values: 0x70}
    alert_rule_test:
      - alertname: TruefuseWatchAlert
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: site, severity: warning, instance: w, sensor: z, kind: drift}
            exp_annotations: {summary: "z: drift"}
      - alertname: TruefuseBrokerDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: site, severity: warning, instance: w}
            exp_annotations: {summary: "w cannot reach its MQTT broker"}
      - alertname: TruefuseRoundsSkipped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: site, severity: warning, instance: a}
            exp_annotations: {summary: "a skips over 1% of its rounds"}
      - alertname: TruefuseClocksDiffer
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: site, severity: warning, instance: a, neighbour: b}
            exp_annotations: {summary: "The clocks of a and b differ by 0.5 s"}
      - alertname: TruefuseMessagesRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: site, severity: warning, instance: a, reason: forged}
            exp_annotations: {summary: "a keeps refusing messages: forged"}
      - {alertname: TruefuseRekeyUnfinished, eval_time: 30m}
      - alertname: TruefuseRekeyUnfinished
        eval_time: 65m
        exp_alerts:
          - exp_labels: {job: site, severity: warning, instance: a, neighbour: b}
            exp_annotations: {summary: "a still takes an earlier key from b"}
  - name: a watch that dies, one that never ran, one that restarts, and another program
    interval: 1m
    input_series:
      - {series: 'up{job="site", instance="dies"}', values: 1x4 0x60}
      - {series: 'truefuse_sensors{job="site", instance="dies"}', values: 9x4 stale}
      - {series: 'up{job="truefuse-watch", instance="never"}', values: 0x65}
      - {series: 'up{job="truefuse-watch", instance="restarts"}', values: 1x4 0 1x60}
      - {series: 'truefuse_sensors{job="truefuse-watch", instance="restarts"}', values: 9x4 stale 9x60}
      - {series: 'up{job="site", instance="other"}', values: 0x65}
    alert_rule_test:
      - alertname: TruefuseWatchDown
        eval_time: 6m
        exp_alerts: &dead
          - exp_labels: {job: site, severity: critical, instance: dies}
            exp_annotations: {summary: "truefuse watch on dies does not answer, so no sensor is watched"}
          - exp_labels: {job: truefuse-watch, severity: critical, instance: never}
            exp_annotations: {summary: "truefuse watch on never does not answer, so no sensor is watched"}
      - {alertname: TruefuseWatchDown, eval_time: 1h, exp_alerts: *dead}
  - name: a watch that hangs while its metrics answer, and one with a single long round
    interval: 1m
    input_series:
      - {series: 'truefuse_stalled_seconds{job="site", instance="hangs"}', values: 0x4 60+60x10}
      - {series: 'truefuse_stalled_seconds{job="site", instance="slow"}', values: 0x6 40 0x10}
    alert_rule_test:
      - {alertname: TruefuseWatchStalled, eval_time: 4m}
      - alertname: TruefuseWatchStalled
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: site, severity: critical, instance: hangs}
            exp_annotations: {summary: "truefuse watch on hangs has hung, so no sensor is watched"}
