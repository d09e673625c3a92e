"""What a topic says of the device that it comes from."""

import re

# A shared subscription (MQTT 5, section 4.8.2; `$queue` is EMQX's) gets topics without this start.
_SHARED = re.compile(r"^\$(share/[^/]+|queue)/")
# Zigbee2MQTT's own topics, and those that it adds below each device's name.
_NOT_A_DEVICE = re.compile(r"zigbee2mqtt[^/]*/(bridge/.*|.+/availability|.+/[gs]et(/[^/]+)?)")


def as_delivered(topic_filter: str) -> str:
    return _SHARED.sub("", topic_filter)


def with_whole_names(topic_filter: str) -> str:
    """In `zigbee2mqtt/+` the wildcard stands for a name, which may be `kitchen/fridge`."""
    is_for_names = re.fullmatch(r"zigbee2mqtt[^/]*/\+", as_delivered(topic_filter))
    return topic_filter[:-1] + "#" if is_for_names else topic_filter


def is_housekeeping(topic: str) -> bool:
    return bool(_NOT_A_DEVICE.fullmatch(topic))


def device_name(topic: str, filters: list[str]) -> str:
    """The levels that a lone filter's wildcards stand for; otherwise the whole topic."""
    if len(filters) > 1:
        return topic
    levels, pattern = topic.split("/"), as_delivered(filters[0]).split("/")
    wild = [level for level, part in zip(levels, pattern, strict=False) if part == "+"]
    return "/".join(wild + (levels[len(pattern) - 1 :] if pattern[-1] == "#" else [])) or topic
