"""What a node shows Prometheus."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric

from truefuse.fleet.alerts.metrics import alert_metrics, labelled
from truefuse.live.node.clock import clock_limit
from truefuse.live.node.process import LiveNode


def node_metrics(node: LiveNode) -> Iterator[Metric]:
    links, period = node.exchanger, node.settings.network.period
    states, rekeying = links.presence.states, node.rekeying
    up = {name: state != "gone" for name, state in states.items()}
    reading = {name: state == "up" for name, state in states.items()}
    pending = {name: name in rekeying for name in states}
    yield labelled("node", Gauge, "node_info", "The node's name", {node.settings.name: 1})
    yield Gauge("truefuse_sensor_silent", "Its own readings have stopped", node.sensor.silent)
    yield Gauge("truefuse_clock_limit_seconds", "How far clocks may differ", clock_limit(period))
    yield Gauge("truefuse_round", "The last round run", node.round)
    yield Counter("truefuse_rounds", "Rounds run", node.rounds_run)
    yield Counter("truefuse_missed_rounds", "Rounds skipped", node.rounds_missed)
    yield labelled("neighbour", Gauge, "trust", "Trust, from 0 to 1", node.trust)
    yield labelled("name", Gauge, "coefficient", "The estimate", node.coefficients)
    yield labelled(
        "neighbour", Gauge, "clock_offset_seconds", "Its clock minus ours", links.skew.offsets
    )
    yield labelled(
        "neighbour", Counter, "missed_deadlines", "Messages late", links.deadlines_missed
    )
    yield labelled("neighbour", Gauge, "neighbour_up", "Its messages arrive", up)
    yield labelled("neighbour", Gauge, "neighbour_reading", "Its readings arrive", reading)
    yield labelled("neighbour", Gauge, "rekey_pending", "It has yet to use the newest key", pending)
    yield labelled("reason", Counter, "refused_messages", "Messages dropped", links.inbox.refused)
    for unit, count in links.sent.items():
        yield Counter(f"truefuse_sent_{unit}", f"The {unit} sent to neighbours", count)
    yield labelled("outcome", Counter, "input_lines", "Lines of input", node.input_counts)
    yield from alert_metrics(node.alerting.tracker)
