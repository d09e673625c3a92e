"""Alerts as others see them."""

from datetime import UTC, datetime

from msgspec import Struct


class OpenAlert(Struct, omit_defaults=True):
    node: str
    kind: str
    since: str
    quantity: str = ""  # where several are followed
    known: bool = False  # whether a note covers it, so that nobody is to be notified


class Event(Struct, omit_defaults=True):
    event: str  # "opened" or "closed"
    time: str
    node: str
    kind: str
    since: str
    reading: float | None
    expected: float | None
    quantity: str = ""
    known: bool = False


def iso_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(round(seconds, 3), UTC)
    precision = "milliseconds" if moment.microsecond else "seconds"
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")
