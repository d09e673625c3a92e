"""Which sensors `watch` makes of a real broker's topics."""

import pytest
from brokers import until

from truefuse.common.notices import Notices
from truefuse.readings.streams.broker import Broker, Login
from truefuse.readings.streams.records import RecordReader
from truefuse.readings.streams.selection import Selection
from truefuse.readings.streams.sources import Topics


def readings(mosquitto, topic_filter, messages, **selection):
    """The last message must give the reading 99."""
    said, found = [], {}
    notices = Notices(said.append)
    broker = Broker(Login(broker=mosquitto.start().url), "truefuse/test", notices)
    source = Topics(broker, [topic_filter], RecordReader(Selection(**selection)), notices)

    def has_last():
        for record, _ in source.batch():
            found.update(record.values)
        return 99 in found.values()

    with broker:
        until(lambda: "connected to" in "".join(said))
        for topic, payload in messages.items():
            mosquitto.send(topic, payload)
        until(has_last)
    return found, source.counts["bad"]


@pytest.mark.parametrize("topic_filter", ["$share/cold/home/+/t", "$share/cold/+/+/t"])
def test_devices_stay_apart_under_a_shared_subscription(mosquitto, topic_filter):
    found, _ = readings(mosquitto, topic_filter, {"home/a/t": 1, "home/b/t": 99})
    start = "" if "home" in topic_filter else "home/"
    assert found == {f"{start}a": 1, f"{start}b": 99}


@pytest.mark.parametrize(
    "topic_filter", ["zigbee2mqtt/+", "zigbee2mqtt/#", "$share/g/zigbee2mqtt/+"]
)
def test_zigbee_names_may_have_slashes_and_commands_are_no_sensors(mosquitto, topic_filter):
    messages = {
        "zigbee2mqtt/kitchen/fridge": {"temperature": 4},
        "zigbee2mqtt/kitchen/fridge/get": {"temperature": ""},
        "zigbee2mqtt/kitchen/fridge/set": {"temperature": 2},
        "zigbee2mqtt/kitchen/fridge/availability": {"state": "online"},
        "zigbee2mqtt/bridge/logging": {"level": "info"},
        "zigbee2mqtt/hall": {"temperature": 99},
    }
    found = readings(mosquitto, topic_filter, messages, value="temperature")
    assert found == ({"kitchen/fridge": 4, "hall": 99}, 0)


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({"value": "*.Temperature"}, {"barn": 4}),
        ({"columns": ("*.temperature",)}, {"barn/DS18B20.Temperature": 4}),
        ({"value": "ESP32.Temperature"}, {"barn": 51, "plug": 48}),
    ],
)
def test_tasmotas_own_chip_is_a_sensor_only_by_name(selection, expected):
    barn = {"DS18B20.Temperature": 4, "ESP32.Temperature": 51}
    batch = [(barn, "barn"), ({"ESP32.Temperature": 48}, "plug")]
    records = RecordReader(Selection(**selection)).records(batch)
    assert {k: v for own in records for k, v in getattr(own, "values", {}).items()} == expected
