"""What an event's sensor reads, and why an alert has closed, in the words of `check`."""

from truefuse.common.text import amount, beside
from truefuse.diagnosis.findings import OUT_OF_RANGE
from truefuse.diagnosis.owner import Limits

NO_BROKER = "watch has no connection to the broker"  # the likely cause of an outage
EITHER_SIDE = "the group has split in two, so either side may be wrong"
# Why an alert may close although its sensor has not mended.
REPLACED = "another alert takes its place"
NOTED = "a note explains it"
DROPPED = "the sensor is no longer followed"
SEEMS_RENAMED = "it seems to have been renamed"
RENAMED = SEEMS_RENAMED + " {}; if it was not, it has failed"


def of_reading(
    kind: str, reading: float | None, expected: float | None, limits: Limits | None
) -> str:
    if reading is None:
        return "sends no reading" if kind == "silent" else ""
    if kind == OUT_OF_RANGE and limits and not limits.low <= reading <= limits.high:
        side, limit = ("above", limits.high) if reading > limits.high else ("below", limits.low)
        return f"reads {reading:.6g}, {side} the limit of {limit:.6g}"
    words = f"{'stays at' if kind == 'stuck' else 'reads'} {reading:.6g}"
    if expected is None:
        return words
    usual = amount(expected) if reading == expected else beside(expected, reading)
    return f"{words} where about {usual} is expected"
