"""What `watch` shows Prometheus."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric

from truefuse.fleet.alerts.metrics import alert_metrics, labelled
from truefuse.fleet.watch.process import Watcher


def watch_metrics(watcher: Watcher) -> Iterator[Metric]:
    trackers, text = watcher.site.trackers, "What the typical sound sensor reads"
    yield Gauge("truefuse_round", "The last round run", trackers[0].roster.round)
    yield Gauge("truefuse_sensors", "Sensors followed", sum(len(own.sensors) for own in trackers))
    stalled = "Time since watch last looked for readings"
    yield Gauge("truefuse_stalled_seconds", stalled, watcher.stalled_seconds)
    if trackers[1:]:
        yield labelled(
            "quantity", Gauge, "consensus", text, {o.label: o.consensus for o in trackers}
        )
    elif (consensus := trackers[0].consensus) is not None:
        yield Gauge("truefuse_consensus", text, consensus)
    yield labelled("outcome", Counter, "input_lines", "Lines of input", watcher.source.counts)
    yield from alert_metrics(*trackers)
