"""The log's times: forming rounds from clocks that do not line up, and writing times out."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truefuse.common.arrays import Floats, Ints
from truefuse.common.errors import TruefuseError
from truefuse.readings.tables import dates, zones
from truefuse.readings.tables.times import unix_scale

HOUR = 3600
_NUMBER = r"\d*\.?\d+(?:e[+-]?\d+)?"


class Every(NamedTuple):
    length: float
    in_seconds: bool  # rather than the time column's own units


def parse_every(every: str | None) -> Every | None:
    if every is None:
        return None
    text = every.strip().lower()
    if re.fullmatch(_NUMBER, text):
        found = Every(float(text), False)
    else:
        # pandas knows "min" and "minutes", but not "mins"; nor a number such as .5 or 1e3.
        text = re.sub(r"(sec|min|hr)s\b", r"\1", text)
        match = re.fullmatch(rf"({_NUMBER})\s*([a-z]+)", text)
        count, length = (float(match[1]), f"1{match[2]}") if match else (1, text)
        length = length.upper() if length.startswith("p") else length  # ISO 8601, as in PT10M
        found = Every(count * dates.duration(length) if re.search("[a-z:]", text) else 0, True)
    if not 0 < found.length < math.inf:
        raise TruefuseError(f"--every {every!r} is not a length of time such as 30s, 10min or 1h")
    return found


@dataclass(frozen=True)
class Clock:
    """What a log's times are: seconds since 1970 in UTC if `dated`, and otherwise its own numbers.

    Attributes:
        label: The zone in which to show them. It is empty for times that had no offset, which
            are held as if they were in UTC.
        ticks: How many of the time column's own units make a second, if it holds Unix times.
    """

    dated: bool
    label: str = ""
    ticks: float = 1.0

    @property
    def zone(self) -> tzinfo:
        return UTC if self.label in ("", "UTC") else zones.find_zone(self.label)

    def json(self, time: float) -> str | float:
        if self.dated:
            return self._moment(time, UTC).isoformat().replace("+00:00", "Z")
        return int(time) if float(time).is_integer() else float(time)

    def short(self, time: float) -> str:
        """For a table or a page, whose heading gives the `label`."""
        if not self.dated:
            return str(self.json(time))
        return self._moment(time, self.zone).replace(tzinfo=None).isoformat(" ").removesuffix(":00")

    def column(self, times: Floats) -> "pd.Series[Any]":
        """For a data frame."""
        if self.dated:
            return pd.Series(zones.moments(times, self.zone))
        known = np.isfinite(times)
        if (times[known] % 1 == 0).all() and (np.abs(times[known]) < 2**63).all():
            whole = np.where(known, times, 0).astype(np.int64)
            return pd.Series(pd.arrays.IntegerArray(whole, ~known))
        return pd.Series(times)

    def written(self, times: Floats) -> "pd.Series[Any]":
        """For a CSV file: ISO 8601, with an offset only if it is known."""
        if not self.dated:
            return self.column(times)
        picks, distinct = pd.factorize(times)
        wall = self.wall(distinct)
        unit: Any = "us" if (distinct % 1).any() else "s"
        texts = np.datetime_as_string(zones.moments(wall, None).to_numpy(), unit).astype(object)
        if self.label:
            offset_of, minutes = pd.factorize(np.round((wall - distinct) / 60).astype(int))
            offsets = [f"{'+-'[m < 0]}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in minutes.tolist()]
            texts += "Z" if self.zone is UTC else np.array(offsets, dtype=object)[offset_of]
        text_of, names = pd.factorize(texts)
        return pd.Series(pd.Categorical.from_codes(np.append(text_of, -1)[picks], pd.Index(names)))

    def wall(self, times: Floats) -> Floats:
        """As the zone's clocks show them, in seconds since they showed 1970."""
        return times if self.zone is UTC else zones.to_wall(times, self.zone)

    @staticmethod
    def _moment(time: float, zone: tzinfo) -> datetime:
        return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=float(time))).astimezone(zone)


@dataclass(frozen=True)
class TimeGrid:
    """The times of rounds: multiples of `length` on the log's own clock."""

    clock: Clock
    length: float
    shift: float  # 0.5 rounds each time to the nearest grid point, and almost 0 rounds it down

    @classmethod
    def best_for(cls, times: Floats, nodes: Ints, every: Every, clock: Clock) -> "TimeGrid":
        """Round to the nearest point if the times jitter around the grid, and round down if nodes
        report at any moment after it. The wrong choice makes more rounds, or more repeats."""
        length = every.length if every.in_seconds else every.length / clock.ticks
        if every.in_seconds and not clock.dated:
            length *= float(unix_scale(np.median(times)))
        if not np.abs(times).max() / length < 2**53:
            raise TruefuseError("--every is too short for the precision of the times")

        def rounds_and_repeats(time_grid: TimeGrid) -> int:
            rounds, distinct = pd.factorize(time_grid.snap(times))
            pairs = np.sort(rounds * (int(nodes.max()) + 1) + nodes)
            return len(distinct) + int(np.count_nonzero(pairs[1:] == pairs[:-1]))

        return min((cls(clock, length, shift) for shift in (1e-6, 0.5)), key=rounds_and_repeats)

    def snap(self, times: Floats) -> Floats:
        wall = self.clock.wall(times)
        snapped = np.floor(wall / self.length + self.shift) * self.length
        if wall is not times:
            offsets = np.round(wall - times)
            if self.length > HOUR:  # summer time may begin within a round, which stays one round
                picks, distinct = pd.factorize(snapped, use_na_sentinel=False)
                near = distinct - np.nanmedian(offsets)
                offsets = np.round(self.clock.wall(near) - near)[picks]
            snapped -= offsets
        return np.round(snapped, 9)


def number_rounds(times: Floats) -> tuple[Ints, Floats]:
    """The round of each row, and the time of each round."""
    if (times[1:] >= times[:-1]).all():
        starts = np.flatnonzero(np.append(True, times[1:] != times[:-1]))
        return np.repeat(np.arange(len(starts)), np.diff(starts, append=len(times))), times[starts]
    return pd.factorize(times, sort=True)


def own_steps(times: Floats, series: Ints) -> Floats:
    """The time from each reading to the next of its series, where that is later."""
    order = np.lexsort([times, series])
    steps = np.diff(times[order])[np.diff(series[order]) == 0]
    return np.asarray(steps[steps > 0])
