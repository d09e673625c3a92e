"""From payloads to readings. No broker is needed: the messages are handed in."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.live.feeds.mqtt import MqttReadings, Subscription, read_mqtt_settings
from truefuse.live.provision.planning import plan
from truefuse.readings.streams.payloads import LONGEST_PAYLOAD, dotted, leaves, pick

DESIGN = plan("power ~ wind", 1.0, "trust", {}, None)[0].design
TASMOTA = b'{"Time":"2026-03-01T10:20:00","ENERGY":{"Power":[41,7]},"SDS0X1":{"PM2.5":3.5}}'


@pytest.mark.parametrize(
    ("payload", "path", "value"),
    [
        (TASMOTA, "ENERGY.Power.1", 7),
        (TASMOTA, "$.ENERGY.Power[0]", 41),
        (TASMOTA, ".SDS0X1.PM2.5", 3.5),
        (b'{"battery":97,"temperature":21.5,"update":{"state":"idle"}}', "temperature", 21.5),
        (b"21.50\r\n", "", 21.5),
        (b"\xef\xbb\xbf-3", "", -3),
        (b"ON", "", "ON"),
        (b"", "", None),
    ],
)
def test_devices_payloads(payload, path, value):
    assert pick(leaves(payload), dotted(path)) == value


@pytest.mark.parametrize(
    ("payload", "path", "why"),
    [
        (TASMOTA, "Power", "only Time, ENERGY.Power.0"),
        (TASMOTA, "", "name one of its paths"),
        (b"21.5", "temperature", "bare value"),
        (b'{"a": 1', "a", "not valid JSON"),
        (b"[" * 60_000, "a", "not valid JSON"),
        (b"1" * (LONGEST_PAYLOAD + 1), "", "longer than"),
    ],
    ids=range(6),
)
def test_a_misfit_says_why(payload, path, why):
    with pytest.raises(TruefuseError, match=why):
        pick(leaves(payload), path)


class Feed:
    def __init__(self, wind_age=None):
        self.now = 0.0
        self.broker = SimpleNamespace(connected=True, subscribe=lambda *_: None)
        sources = {
            "power": Subscription("plug", "ENERGY.Power"),
            "wind": Subscription("vane", "", wind_age),
        }
        self.readings = MqttReadings(
            sources, DESIGN, 1.0, self.broker, Notices(), clock=lambda: self.now
        )
        self.counts = self.readings.counts

    def round(self, power=None, wind=None, retained=False):
        self.now += 1
        if power is not None:
            self.readings.receive("plug", b'{"ENERGY": {"Power": %a}}' % power, retained)
        if wind is not None:
            self.readings.receive("vane", str(wind).encode(), retained)
        reading = self.readings.take(0)
        return reading and (reading[1], reading[0][1])


def test_a_slow_column_stands_until_its_greatest_age(capsys):
    feed = Feed(wind_age=3)
    assert feed.round(10, 2.5) == (10, 2.5)
    assert [feed.round(power) for power in range(4)] == [(0, 2.5), (1, 2.5), (2, 2.5), None]
    assert feed.counts["stale"] == 1
    for _ in range(20):
        feed.round(1)
    assert capsys.readouterr().err.count("'wind' has no value on vane within its max_age") == 1
    assert feed.round(7, 4) == (7, 4)


def test_without_a_greatest_age_a_column_stands_by_its_own_pace():
    feed = Feed()
    made = [feed.round(1, 5 if round % 30 == 0 and round < 100 else None) for round in range(200)]
    assert all(made[30:160])
    assert not any(made[170:])


def test_a_response_is_used_once():
    feed = Feed(wind_age=100)
    assert [feed.round(10, 2), feed.round(), feed.round(wind=3)] == [(10, 2), None, None]


def test_a_retained_message_is_no_reading(capsys):
    feed = Feed()
    assert feed.round(10, 2, retained=True) is None
    assert not any(feed.round(10) for _ in range(10))
    assert "'wind' has had no value yet: only a retained message" in capsys.readouterr().err


def test_misfits_are_counted_and_shown_once(capsys):
    feed = Feed()
    for _ in range(20):
        assert feed.round(1, json.dumps({"speed": 3})) is None
    said = capsys.readouterr().err
    assert feed.counts["bad"] == 20
    assert said.count('Example: {"speed": 3}') == 1
    assert said.count("'wind' has had no value yet") == 1
    assert "'power'" not in said


def test_no_column_is_blamed_while_the_broker_is_down(capsys):
    feed = Feed()
    feed.broker.connected = False
    assert not any(feed.round() for _ in range(20))
    assert capsys.readouterr().err == ""


TOKENS = [b"[", b"]", b"{", b"}", b'"', b":", b",", b"a", b"1e999", b"NaN", b"true", b"\xff", b"-"]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(TOKENS), max_size=6).map(b"".join))
def test_no_payload_ends_the_feed(payload):
    feed = Feed()
    feed.readings.receive("vane", payload, False)
    feed.readings.receive("plug", b'{"ENERGY": {"Power": %b}}' % payload, False)
    assert feed.round(10, 2) == (10, 2)


def test_one_settings_file_serves_every_node(tmp_path):
    (path := tmp_path / "mqtt.toml").write_text(
        'broker = "mqtt://127.0.0.1:1"\n[columns]\n'
        'power = {topic = "tele/{node}/SENSOR", path = ".ENERGY.Power"}\nwind = {topic = "vane"}'
    )
    read = read_mqtt_settings(path, "pump #1", DESIGN)
    assert read.columns["power"] == Subscription("tele/pump %231/SENSOR", "ENERGY.Power")
    assert read.publish == "truefuse/pump %231"


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ('password = "x"', "use password_file"),
        ('columns.power.topic = "a"', "no topic for 'wind'"),
        ('columns.pwer.topic = "a"', "did you mean 'power'"),
        ('columns.power.topic = "a/+"', "must be one topic"),
        ('columns.power.topic = "truefuse/n/round"', "own output"),
        ('columns.power = {topic = "a", max_age = 0}', "max_age"),
    ],
)
def test_wrong_settings_are_refused_with_their_file(tmp_path, text, why):
    (path := tmp_path / "mqtt.toml").write_text(f'broker = "mqtt://127.0.0.1:1"\n{text}')
    with pytest.raises(TruefuseError, match=rf"mqtt\.toml: .*{why}"):
        read_mqtt_settings(path, "n", DESIGN)
