"""Rounds follow the wall clock: round k runs when period k ends, at epoch + k × period."""

import math
import time
from collections.abc import Callable

from truefuse.common.notices import Notices
from truefuse.live.settings import NetworkSettings

# A node that falls this many rounds behind still runs them all; beyond that it skips to the clock.
CATCH_UP = 10
# A slow network need not wait minutes for a dead neighbour: a round's exchanges fit in this.
_LONGEST_SPAN = 20.0
# A step back of up to this many seconds is waited out, so that no round runs twice.
_LONGEST_PAUSE = 5.0
# For how many seconds a busy machine may hold up a process, whatever the period.
_SCHEDULING_DELAY = 0.2


def exchange_span(period: float) -> float:
    return min(period, _LONGEST_SPAN)


def clock_limit(period: float) -> float:
    """How many seconds the clocks of two neighbours may differ."""
    return exchange_span(period) / 4


class Schedule:
    def __init__(self, network: NetworkSettings, notices: Notices) -> None:
        self._period = network.period
        self._epoch = network.epoch.timestamp()
        self._chosen_start = network.numbered_lines
        self._notices = notices
        self._offset = _wall_clock_offset()[0]
        # How long the node sleeps between polls for messages. Taking them in batches on one
        # thread costs far less than waking a second thread for each.
        self.poll_interval = min(exchange_span(self._period) / 10, 0.02)

    def time_of(self, round: int) -> float:
        return self._epoch + round * self._period

    def upcoming(self) -> int:
        """The first round whose time has not yet come."""
        return max(1, math.floor((time.time() - self._epoch) / self._period) + 1)

    def first(self, last_run: int) -> int:
        """Where a starting node joins, given the last round that it ran before."""
        upcoming = self.upcoming()
        round = self.nearest(max(last_run + 1, upcoming))
        if (early := self._epoch - time.time()) > 5 and not self._chosen_start:
            self._notices.warn(
                "step",
                f"this device's clock is {early:.0f} s earlier than when the network was made; "
                "no round runs until it is set",
            )
        elif round <= last_run:
            self._notices.warn(
                "step",
                f"this device's clock is {self.time_of(last_run) - time.time():.0f} s earlier than "
                "when the node last ran; it was set back, or was wrong then",
            )
        return round

    def nearest(self, round: int) -> int:
        """`round`; or the upcoming one, if the clock is too far away to catch up or to wait."""
        upcoming = self.upcoming()
        behind = upcoming - round
        if behind > CATCH_UP or -behind > max(2, _LONGEST_PAUSE / self._period):
            return upcoming
        return round

    def wait(self, round: int) -> bool:
        """Sleep towards the time of `round`, for a moment at most. Has it come?"""
        self._look_for_step()
        left = self.time_of(round) - time.time()
        if left > 0:
            time.sleep(min(left, 5 * self.poll_interval))
        return left <= 0

    def deadlines(self, round: int, phase: int) -> tuple[float, float]:
        """When an exchange closes, and when it does for a neighbour heard lately (monotonic).

        An exchange takes 0.45 of the round. A neighbour that was heard lately gets a little longer,
        since a busy machine may only have held it up. One that is gone does not, because waiting
        for it would keep a late node from catching up.
        """
        span = exchange_span(self._period)
        due = 0.45 * span * (phase + 1)
        left = min(due, self.time_of(round) + due - time.time())
        now = time.monotonic()
        return now + left, now + max(left + min(_SCHEDULING_DELAY, 4 * span), 0.3 * span)

    def _look_for_step(self) -> None:
        offset, uncertainty = _wall_clock_offset()
        limit = clock_limit(self._period)
        if uncertainty > limit / 4:
            return
        step, self._offset = offset - self._offset, offset
        if abs(step) > limit:
            self._notices.warn(
                "step",
                f"this device's clock stepped {'forward' if step > 0 else 'back'} by "
                f"{abs(step):.3f} s; have the time service slew it instead",
            )


def _wall_clock_offset(tries: int = 3) -> tuple[float, float]:
    """Wall time less monotonic time, and its uncertainty if the process was preempted."""

    def once() -> tuple[float, float]:
        before, wall, after = time.monotonic(), time.time(), time.monotonic()
        return wall - before, after - before

    return min((once() for _ in range(tries)), key=lambda reading: reading[1])


class SkewDetector:
    """Finds neighbours whose clocks differ from ours, from the time sealed in their messages."""

    # One message in time clears a neighbour, so that a backlog is not taken for a wrong clock.
    _MESSAGES, _SECONDS = 4, 2.0

    def __init__(self, period: float, now: Callable[[], float] = time.monotonic) -> None:
        self._limit = clock_limit(period)
        self._now = now
        self._streaks: dict[str, tuple[float, int]] = {}
        self._off: dict[str, float] = {}
        self.offsets: dict[str, float] = {}

    def note(self, neighbour: str, offset: float, unread: float = 0.0) -> None:
        """`offset` is the time in a message less ours, after it lay here for up to `unread`."""
        low, high = offset, offset + unread
        if -self._limit <= low and high <= self._limit:
            self._streaks.pop(neighbour, None)
        offset = min(max(0.0, low), high)
        self.offsets[neighbour] = offset
        if abs(offset) <= self._limit:
            return
        since, count = self._streaks.get(neighbour, (self._now(), 0))
        self._streaks[neighbour] = since, count + 1
        if count + 1 >= self._MESSAGES and self._now() - since >= self._SECONDS:
            self._off[neighbour] = offset

    def report(self, notices: Notices) -> None:
        while self._off:
            neighbour, offset = self._off.popitem()
            side = "ahead of ours" if offset > 0 else "behind ours (or the link is that slow)"
            notices.warn(
                f"skew {neighbour}",
                f"the clock of {neighbour!r} is {abs(offset):.3f} s {side}, and the limit is "
                f"{self._limit:.3g} s; synchronise the clocks, or use a longer period",
                per_minute=1,
            )
