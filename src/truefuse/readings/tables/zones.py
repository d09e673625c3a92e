"""Time zones: by name, by abbreviation, and the hours that summer time repeats or leaves out."""

import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.common.days import DAY
from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.readings.tables.dates import seconds

_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])([01]?\d)(?::?00)?", re.IGNORECASE)


@cache
def find_zone(name: str) -> ZoneInfo:
    """A zone of the tz database in any letter case, or whole hours such as `UTC-05:00`."""
    known = {zone.casefold(): zone for zone in available_timezones()}
    if match := _OFFSET.fullmatch(name):
        fixed = f"Etc/GMT{-int(match[1] + match[2]):+}"  # the database has the sign reversed
        name = fixed if fixed in known.values() else name
    if name.casefold() not in known:
        cities = [zone for zone in known.values() if zone.lower().endswith(f"/{name.lower()}")]
        if cities or "/" in name:
            raise unknown_name("time zone", name, cities or sorted(known.values()))
        # Abbreviations that are spelt alike, such as CEST and EST, can be many hours apart.
        raise TruefuseError(f"unknown time zone {name!r}; give a name such as Europe/Paris")
    return ZoneInfo(known[name.casefold()])


def offsets_of(names: Collection[str], years: Iterable[int], zone: str | None) -> dict[str, float]:
    """The UTC offsets of abbreviations such as BST, in `zone` or else wherever they are used.

    One that has no single meaning is left out.
    """
    days = tuple(datetime(year, month, 1) for year in sorted(years) for month in (1, 7))
    own = _in_use(find_zone(zone), days) if zone else {}
    if own.keys() >= set(names):
        return own
    # PST is also Manila's, but not beside PDT.
    everywhere = _abbreviations(days)
    everywhere = [used for used in everywhere if used.keys() >= set(names)] or everywhere
    meanings = {name: {used[name] for used in everywhere if name in used} for name in names}
    return {name: found.pop() for name, found in meanings.items() if len(found) == 1} | own


@lru_cache(maxsize=4)
def _abbreviations(days: tuple[datetime, ...]) -> list[dict[str, float]]:
    return [_in_use(ZoneInfo(name), days) for name in available_timezones()]


def _in_use(zone: tzinfo, days: Iterable[datetime]) -> dict[str, float]:
    offsets = ((zone.tzname(day), zone.utcoffset(day)) for day in days)
    return {name: offset.total_seconds() for name, offset in offsets if name and offset is not None}


def moments(times: Floats, zone: tzinfo | None = UTC) -> pd.DatetimeIndex:
    known = np.isfinite(times)
    micros = np.round(np.where(known, times, 0) * 1e6).astype(np.int64).view("datetime64[us]")
    micros[~known] = np.datetime64("NaT", "us")
    return pd.DatetimeIndex(micros).tz_localize(UTC).tz_convert(zone)


def to_wall(times: Floats, zone: tzinfo) -> Floats:
    """What a clock in the zone shows, as seconds since it showed 1970."""
    return seconds(moments(times, zone).tz_localize(None))


def both_moments(wall: Floats, zone: tzinfo) -> tuple[Floats, Floats]:
    """The first and the last moment at which a clock in the zone showed each of these times.

    They differ only in an hour that comes twice, and are NaN for one that never came.
    """
    shown = moments(wall, None)
    try:
        one, other = (
            seconds(shown.tz_localize(zone, ambiguous=np.full(len(wall), flag), nonexistent="NaT"))
            for flag in (True, False)
        )
    except (ValueError, OverflowError) as error:
        raise TruefuseError(f"the times cannot be placed in {zone}: {error}") from None
    return np.minimum(one, other), np.maximum(one, other)


def from_wall(wall: Floats, zone: tzinfo, series: Ints) -> Floats:
    """The moments at which a clock in the zone showed these times; NaN if it never did.

    An hour that comes twice is told apart by the order of the rows in each of the `series`.
    """
    times, later = both_moments(wall, zone)
    twice = np.flatnonzero(later > times)
    if len(twice):
        rows_of = pd.Series(wall).groupby(series).indices
        for (name, _), at in pd.Series(twice).groupby([series[twice], times[twice] // DAY // 30]):
            newest_first = np.sign(np.diff(wall[rows_of[name]])).sum() < 0
            rows = at.to_numpy()[::-1] if newest_first else at.to_numpy()
            second = rows[_in_repeated_hour(wall[rows])]
            times[second] = later[second]
    return times


def _in_repeated_hour(wall: Floats) -> Bools:
    back = np.append(False, np.diff(wall) <= 0)
    # The clock steps back once; in rows that were sorted since, each time is just there twice.
    return np.cumsum(back) > 0 if back.sum() == 1 else pd.Series(wall).duplicated().to_numpy()
