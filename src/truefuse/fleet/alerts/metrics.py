"""The metrics that a node and `watch` have in common."""

from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric

from truefuse.fleet.alerts.lookout import Lookout


def alert_metrics(lookout: Lookout) -> Iterator[Metric]:
    alerts = Gauge("truefuse_alert", "An open alert", labels=["sensor", "kind"])
    for alert in lookout.alerts:
        alerts.add_metric([alert.node, alert.kind], 1)
    yield alerts
    yield labelled("kind", Counter, "alerts_opened", "Alerts opened", lookout.opened)
    yield labelled("sensor", Gauge, "reading", "In the last round", lookout.readings)
    yield labelled("sensor", Gauge, "expected", "What it would read if sound", lookout.expected)
    yield Gauge("truefuse_learning", "Too few rounds to judge by", lookout.monitor.learning)
    if lookout.broker:
        yield Gauge("truefuse_broker_connected", "The broker answers", lookout.broker.connected)


def labelled(
    label: str, kind: type[Counter | Gauge], name: str, text: str, values: Mapping[Any, Any]
) -> Metric:
    family = kind(f"truefuse_{name}", text, labels=[label])
    for key, value in dict(values).items():
        if value is not None:
            family.add_metric([str(key)], value)
    return family
