"""Alerts as others see them."""

from datetime import UTC, datetime

from msgspec import Struct

EVERY_SENSOR = "*"  # the node of an alert on an outage of the whole fleet


class OpenAlert(Struct):
    node: str
    kind: str
    since: str


class Event(Struct):
    event: str  # "opened" or "closed"
    time: str
    node: str
    kind: str
    since: str
    reading: float | None
    expected: float | None


def iso_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(round(seconds, 3), UTC)
    precision = "milliseconds" if moment.microsecond else "seconds"
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")
