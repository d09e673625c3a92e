"""The metrics that a node and `watch` have in common."""

from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric

from truefuse.fleet.alerts.tracker import AlertTracker
from truefuse.readings.streams.channels import channel


def alert_metrics(*trackers: AlertTracker) -> Iterator[Metric]:
    """Of one for each quantity."""
    alerts = Gauge("truefuse_alert", "An open alert; 0 if it is known", labels=["sensor", "kind"])
    opened, readings, expected = dict[str, int](), dict[str, float](), dict[str, float]()
    for own in trackers:
        for alert in own.alerts:
            alerts.add_metric([channel(alert.node, own.label), alert.kind], int(not alert.known))
        opened |= {kind: opened.get(kind, 0) + count for kind, count in own.opened.items()}
        readings |= {channel(name, own.label): value for name, value in own.readings.items()}
        expected |= {channel(name, own.label): value for name, value in own.expected.items()}
    yield alerts
    yield labelled("kind", Counter, "alerts_opened", "Alerts opened", opened)
    yield labelled("sensor", Gauge, "reading", "In the last round", readings)
    yield labelled("sensor", Gauge, "expected", "What it would read if sound", expected)
    learning = any(own.monitor.learning for own in trackers)
    yield Gauge("truefuse_learning", "Too few rounds to judge by", learning)
    if broker := trackers[0].broker:
        yield Gauge("truefuse_broker_connected", "The broker answers", broker.connected)


def labelled(
    label: str, kind: type[Counter | Gauge], name: str, text: str, values: Mapping[Any, Any]
) -> Metric:
    family = kind(f"truefuse_{name}", text, labels=[label])
    for key, value in dict(values).items():
        if value is not None:
            family.add_metric([str(key)], value)
    return family
