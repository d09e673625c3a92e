"""`watch --home-assistant`, as Home Assistant finds it on a real Mosquitto."""

import io
import json
import re
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import numpy as np
from brokers import until

from truefuse.cli.watch_outputs import AskedOutputs, open_outputs
from truefuse.common.notices import Notices
from truefuse.fleet.alerts.events import OpenAlert
from truefuse.fleet.owner.knowledge import Knowledge
from truefuse.fleet.watch import availability
from truefuse.fleet.watch.assembly import WatchRequest, assemble
from truefuse.fleet.watch.home_assistant import HomeAssistant
from truefuse.fleet.watch.quantities import Followed
from truefuse.fleet.watch.sensor_states import SensorState
from truefuse.readings.streams.broker import Broker, Login
from truefuse.readings.streams.selection import Selection

# Home Assistant drops a discovery message on any other topic.
DISCOVERY = r"homeassistant/binary_sensor/[\w-]+/[\w-]+/config"
ODD_NAMES = ["a b", "a_b", "A B", "a/b", "a+#", "温度", "湿度", "{{ 7*7 }}", "~", "x" * 256]


def entities(mosquitto):
    """By name: each one's config, with the state, attributes and availability that it leads to."""
    retained = mosquitto.retained("#")
    found = {}
    for topic, payload in retained.items():
        if topic.startswith("homeassistant/"):
            assert re.fullmatch(DISCOVERY, topic, re.ASCII)
            config = json.loads(payload)
            found[config["name"]] = SimpleNamespace(
                config=config,
                state=retained.get(config["state_topic"]),
                attributes=json.loads(retained.get(config["json_attributes_topic"], "{}")),
                available=retained.get(config["availability_topic"]) == b"online",
            )
    return found


def states(mosquitto):
    return {name: own.state for name, own in entities(mosquitto).items()}


class Fleet:
    """Stands in for the states of a watcher's sensors."""

    def __init__(self, sensors, labels=("",)):
        self.sensors, self.labels, self.outage, self.rounds = sensors, labels, None, 0

    def take_round(self, _):
        pass

    def current(self):
        verdict = "unknown" if self.outage else "ok"
        pairs = [(name, label) for label in self.labels for name in self.sensors]
        return [SensorState(*pair, verdict, outage=self.outage) for pair in pairs]


@contextmanager
def announcing(mosquitto, fleet):
    broker = Broker(Login(broker=mosquitto.url), "truefuse/watch/a b", Notices(lambda _: None))
    with broker:
        yield HomeAssistant(broker, fleet), broker


def test_a_watch_shows_its_failed_sensor_and_is_unavailable_when_it_ends(mosquitto):
    readings = 20 + np.random.default_rng(1).normal(0, 0.1, (200, 5)).round(3)
    readings[150:, 3] += 5
    table = "time,a,b,c,roof,alone\n" + "".join(
        f"{1_700_000_000 + 60 * n},{','.join(map(str, row))}\n" for n, row in enumerate(readings)
    )
    followed = Followed("value", Selection(), knowledge=Knowledge(groups={"own": ["alone"]}))
    request = WatchRequest((followed,), login=Login(broker=mosquitto.url))
    mosquitto.start()
    with ExitStack() as cleanup:
        notices = Notices(lambda _: None)
        watcher = assemble(request, io.BytesIO(table.encode()), notices, cleanup)
        open_outputs(AskedOutputs(home_assistant=True), watcher, notices, cleanup)
        until(lambda: watcher.broker.connected)
        watcher.run(lambda _: None, lambda: False)
        others = {"roof": b"ON", "alone": b"None"}  # Nothing shows that the last one is sound.
        until(lambda: states(mosquitto) == dict.fromkeys("abc", b"OFF") | others)
        roof = entities(mosquitto)["roof"]
        assert roof.available and roof.config["device_class"] == "problem"
        assert (roof.attributes["verdict"], roof.attributes["kind"]) == ("faulty", "offset")
        history = mosquitto.payloads(roof.config["state_topic"])
        assert history[0] == b"None" and b"OFF" in history
    until(lambda: not entities(mosquitto)["roof"].available)


def test_a_hung_watch_is_unavailable_until_it_goes_on(mosquitto, monkeypatch):
    monkeypatch.setattr(availability, "_POLL_SECONDS", 0.02)
    mosquitto.start()
    with announcing(mosquitto, Fleet(["a"])) as (_, broker), ExitStack() as cleanup:
        watcher = SimpleNamespace(broker=broker, has_hung=False)
        open_outputs(AskedOutputs(), watcher, Notices(lambda _: None), cleanup)
        until(lambda: states(mosquitto) and entities(mosquitto)["a"].available)
        watcher.has_hung = True
        until(lambda: not entities(mosquitto)["a"].available)
        watcher.has_hung = False
        until(lambda: entities(mosquitto)["a"].available)


def test_any_names_give_distinct_ids_that_last_and_no_template(mosquitto):
    mosquitto.start()
    ids = []
    for names in ODD_NAMES, ODD_NAMES[::-1]:
        mosquitto.heard.clear()
        with announcing(mosquitto, Fleet(names, "th")):
            until(lambda: sum(m.topic.endswith("/problem") for m in mosquitto.heard) == 20)
        found = entities(mosquitto)
        ids.append({name: own.config["unique_id"] for name, own in found.items()})
    assert ids[0] == ids[1] and len(set(ids[0].values())) == 20
    assert set(found) == {f"{name}/{quantity}" for name in ODD_NAMES for quantity in "th"}
    for own in found.values():
        rest = json.dumps(own.config | {"name": "", "origin": ""})
        assert not re.search(r"template|_tpl|\{\{|\{%|[~+#]", rest)


def test_an_outage_is_a_problem_of_every_sensor(mosquitto):
    fleet = Fleet(["a", "b"])
    with announcing(mosquitto.start(), fleet) as (home, _):
        fleet.outage = OpenAlert("*", "silent", "2026-03-03T10:20:00Z")
        home.update(None, [])
        until(lambda: states(mosquitto) == {"a": b"ON", "b": b"ON"})
        attributes = entities(mosquitto)["a"].attributes
        assert (attributes["verdict"], attributes["kind"]) == ("unknown", "silent")
        fleet.outage = None
        home.update(None, [])
        until(lambda: states(mosquitto) == {"a": b"OFF", "b": b"OFF"})


def test_it_comes_back_after_restarts_without_what_was_retired_meanwhile(mosquitto):
    fleet = Fleet(["a", "b"])
    with announcing(mosquitto.start(), fleet) as (home, broker):
        until(lambda: states(mosquitto) == {"a": b"OFF", "b": b"OFF"})
        topic_of_a, topic_of_b = until(
            lambda: (
                len(found := [m.topic for m in mosquitto.heard if m.topic.endswith("/config")]) == 2
                and found
            )
        )
        mosquitto.stop()
        until(lambda: not broker.connected)
        fleet.sensors = ["a"]
        home.update(0.0, [])
        mosquitto.start()
        until(lambda: states(mosquitto) == {"a": b"OFF"})
        until(lambda: mosquitto.payloads(topic_of_b)[-1] == b"")
        mosquitto.heard.clear()
        until(
            lambda: (
                mosquitto.publish("homeassistant/status", "online")
                or mosquitto.payloads(topic_of_a)
            )
        )
        assert not mosquitto.payloads(topic_of_b)


def test_what_an_earlier_run_announced_goes_once_all_have_had_time_to_report(mosquitto):
    with announcing(mosquitto.start(), Fleet(["a", "gone"])):
        until(lambda: states(mosquitto) == {"a": b"OFF", "gone": b"OFF"})
    fleet = Fleet([])
    with announcing(mosquitto, fleet) as (home, _):
        until(lambda: len(home._on_broker) == 2)
        home.update(0.0, [])
        fleet.sensors, fleet.rounds = ["a"], 12
        home.update(0.0, [])
        until(lambda: len(mosquitto.retained("truefuse/watch/a b/sensors/#")) == 2)
    assert states(mosquitto) == {"a": b"OFF"}
    assert sum(m.topic.endswith("/config") and not m.payload for m in mosquitto.heard) == 1
