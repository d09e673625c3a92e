"""How often a device reports."""

from msgspec import Struct, field

_REMEMBERED_GAPS = 50
_RECENT_GAPS = 15
# Not the median: Zigbee2MQTT repeats a device's whole state for each quantity that changes, so
# most gaps are within a burst. Not the longest either, which is an outage.
_QUANTILE = 0.8
# A device is overdue after this many of its gaps, which lets one message be lost, and not two.
GAPS_TO_WAIT = 2.5


class Pace(Struct, array_like=True):
    """The time of a device's last report, and the gaps before it."""

    last: float
    gaps: list[float] = field(default_factory=list)

    def note(self, time: float) -> None:
        if time > self.last:
            self.gaps.append(time - self.last)
            del self.gaps[:-_REMEMBERED_GAPS]
        self.last = time

    @property
    def usual_gap(self) -> float:
        """Zero until the second report."""
        recent = sorted(self.gaps[-_RECENT_GAPS:])
        return recent[int(_QUANTILE * len(recent))] if recent else 0.0

    @property
    def long_gap(self) -> float:
        """The longest that it has kept quiet twice. Once may have been an outage."""
        return sorted(self.gaps)[-2:][0] if self.gaps else 0.0
