"""What `watch` shows Prometheus."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric

from truefuse.fleet.alerts.metrics import alert_metrics, labelled
from truefuse.fleet.watch.process import Watcher


def watch_metrics(watcher: Watcher) -> Iterator[Metric]:
    lookout = watcher.lookout
    yield Gauge("truefuse_round", "The last round run", lookout.roster.round)
    yield Gauge("truefuse_sensors", "Sensors followed", len(lookout.sensors))
    if (consensus := lookout.consensus) is not None:
        yield Gauge("truefuse_consensus", "What the typical sound sensor reads", consensus)
    yield labelled("outcome", Counter, "input_lines", "Lines of input", watcher.source.counts)
    yield from alert_metrics(lookout)
