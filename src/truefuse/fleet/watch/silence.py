"""Whether the whole fleet has fallen silent, by the wall clock, as no record will say so."""

import time
from collections import deque
from statistics import median

# So that the message is out within ten usual gaps.
SILENT_GAPS = 8
LEAST_SECONDS = 3.0  # A shorter pause may be the network's, or this machine's.
UNPACED_SECONDS = 3600.0  # for sensors that have shown no pace
_GAPS_FOR_PACE, _KEPT_GAPS = 3, 15


class Silence:
    """`gap` is the usual time between rounds, or 0 while that is unknown.

    Attributes:
        heard_at: The wall time of the last number, or None before the first.
    """

    def __init__(self, gap: float, on_change: bool) -> None:
        self.gap, self._least = gap, UNPACED_SECONDS if on_change else LEAST_SECONDS
        self.heard_at: float | None = None
        self.start()
        self._judged: float | None = None
        self._gaps: deque[float] = deque(maxlen=_KEPT_GAPS)
        self._rounds, self._is_silent = 0, False

    def start(self) -> None:
        """Count from now. The time that `watch` takes to start is not the fleet's silence."""
        self._started_at, self._heard = time.time(), time.monotonic()

    @property
    def seconds(self) -> float:
        """Since the last number, or the start."""
        return time.monotonic() - self._heard

    def hear(self, arrived: float) -> None:
        self.heard_at, self._heard, self._is_silent = arrived, time.monotonic(), False

    def note_rounds(self, count: int, period: float) -> None:
        """These were judged at one go. Records may come in batches, slower than their `period`."""
        now = time.monotonic()
        if self._judged is not None:
            self._gaps.append(now - self._judged)
        self._judged, self._rounds = now, self._rounds + count
        if len(self._gaps) >= _GAPS_FOR_PACE:
            self.gap = max(period, median(self._gaps))
        elif self._rounds > _GAPS_FOR_PACE:
            self.gap = max(period, self.gap)

    def since(self, ago: float = 0.0) -> float | None:
        """The wall time from which the fleet has been silent, if it was so `ago` seconds."""
        patience = max(SILENT_GAPS * self.gap or UNPACED_SECONDS, self._least)
        self._is_silent |= self.seconds - ago > patience
        return (self.heard_at or self._started_at) if self._is_silent else None
