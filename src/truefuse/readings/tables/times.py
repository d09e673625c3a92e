"""What only the whole of a time column shows: its order of day and month, its zone, and whether
its numbers are dates."""

import re
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pandas as pd

from truefuse.common.arrays import Floats, Ints
from truefuse.common.days import DAY, DAY_NUMBER_OF_1970, DAY_NUMBERS, PACKED_DATES
from truefuse.common.errors import TruefuseError
from truefuse.readings.tables import dates, zones
from truefuse.readings.tables.cells import Cells, Form

_ORDER_NAMES = {"dmy": "day-first", "mdy": "month-first", "ymd": "year-first"}
_PACKED_YEARS = 1900, 2100
# A counter or a Unix time spells a real day and hour in under a quarter of its values.
_LEAST_PACKED_SHARE = 0.9
_REAL_SECONDS = -3e10, 2e11  # the years 1019 to 8307
_UNIX_SECONDS = 6e8, 4e9  # 1989 to 2096


def settle_days(
    cells: Cells,
    bounds: Ints,
    given: str | None,
    likely: str | None,
    zone: str | None,
    place: Callable[[int], str],
) -> str | None:
    """Read 03/04/2024 as the rest of its file shows, or else the rest of the log, or else in the
    `likely` order. Returns the order, if the log needed one and has only one."""
    if cells.codes is None:
        return None
    rows = np.flatnonzero((cells.forms >= Form.DATE) & (cells.codes >= 0))
    if not len(rows):
        return None
    picks, used = pd.factorize(cells.codes[rows])
    days, names = zip(*(cells.texts[code].split("|") for code in used), strict=True)
    starts, shown = dates.day_starts(days), [day.replace(" ", "/") for day in days]
    in_log, orders = dates.possible_orders(starts), set()
    for start, end in pairwise(np.searchsorted(rows, bounds)):
        if start == end:
            continue
        own = np.unique(picks[start:end])
        in_file = {order: found[own] for order, found in starts.items()}
        possible = dates.possible_orders(in_file)
        if given and given not in possible and np.isnan(in_file[given]).any():
            day = shown[own[np.isnan(in_file[given])][0]]
            if np.isfinite(in_file[possible[0]]).sum() > np.isfinite(in_file[given]).sum():
                raise TruefuseError(f"--date-order {given} cannot be right: there is {day}")
        if len(possible) > 1:
            possible = in_log if len(in_log) == 1 else [likely] if likely in possible else possible
        if len(possible) > 1 and not given:
            raise TruefuseError(
                f"{place(rows[start])}: dates such as {shown[picks[start]]} could be "
                + " or ".join(_ORDER_NAMES[order] for order in possible)
                + " throughout; give "
                + " or ".join(f"--date-order {order}" for order in possible)
            )
        order = given or possible[0]
        if not all(np.array_equal(in_file[order], other, True) for other in in_file.values()):
            orders.add(order)
        cells.values[rows[start:end]] += starts[order][picks[start:end]]
    cells.values[rows] = np.round(cells.values[rows] * 1e6) / 1e6
    cells.codes[rows] = -1
    unread = np.isnan(cells.values[rows])
    if any(names):
        _apply_zone_names(cells, rows[~unread], np.array(names)[picks[~unread]], zone, place)
    if unread.any():
        cells.spoil(rows[unread], shown[picks[unread][0]])
    return orders.pop() if len(orders) == 1 else None


def _apply_zone_names(
    cells: Cells,
    rows: Ints,
    names: "np.typing.NDArray[np.str_]",
    zone: str | None,
    place: Callable[[int], str],
) -> None:
    distinct = [str(name) for name in np.unique(names) if name]
    years = set(zones.moments(np.unique(cells.values[rows] // DAY) * DAY).year)
    offsets = zones.offsets_of({name.upper() for name in distinct if "/" not in name}, years, zone)
    for name in distinct:
        own = rows[names == name]
        if "/" in name:
            series = np.zeros(len(own), dtype=np.int64)
            cells.values[own] = zones.from_wall(cells.values[own], zones.find_zone(name), series)
        elif name.upper() in offsets:
            cells.values[own] -= offsets[name.upper()]
        elif zone:
            continue  # a local name for the zone's own time, such as MESZ
        else:
            raise TruefuseError(
                f"{place(own[0])}: {name!r} does not name one time zone; "
                "give --timezone, such as Europe/London or America/Chicago"
            )
        cells.forms[own] = Form.DATE


def settle_numbers(cells: Cells, name: str, expect_dates: bool) -> None:
    """Numbers become dates where they are packed digits or a spreadsheet's day numbers, and
    Unix times where dates are expected."""
    is_number = cells.forms < Form.ELAPSED
    if not is_number.any() or cells.is_dated:
        return
    numbers = cells.values if is_number.all() else cells.values[is_number]
    typical = abs(float(np.median(numbers[:: len(numbers) // 1000 + 1])))
    if not DAY_NUMBERS[0] <= typical < 1e14:
        return
    picks, distinct = pd.factorize(numbers)
    if typical < DAY_NUMBERS[1]:
        found = _from_day_numbers(distinct, name, expect_dates)
    else:
        found = _from_packed(distinct, len(str(int(typical))))
    if found is not None:
        cells.values = cells.values.copy()
        cells.values[is_number], cells.forms[is_number] = found[picks], Form.LOCAL_DATE
        if len(unread := np.flatnonzero(is_number)[np.isnan(found)[picks]]):
            cells.spoil(unread, f"{distinct[np.isnan(found)][0]:.15g}")


def spoil_placeholders(cells: Cells) -> None:
    """Databases write the year 1 or 9999 where they have no date."""
    if cells.is_dated:
        absurd = (cells.values < _REAL_SECONDS[0]) | (cells.values > _REAL_SECONDS[1])
        if len(rows := np.flatnonzero(absurd & (cells.forms >= Form.DATE))):
            cells.spoil(rows, str(np.datetime64(int(cells.values[rows[0]]), "s")))


def unix_scale(times: Floats) -> float:
    """The ticks in a second. Milliseconds and finer lie thousands of years away as seconds."""
    return 1000.0 ** int(np.searchsorted([1e11, 1e14, 1e17], abs(np.nanmedian(times))))


def read_as_unix(cells: Cells) -> None:
    """Make dates of a column of numbers, if they are Unix times of our age."""
    is_number = cells.forms < Form.ELAPSED
    if is_number.any() and not cells.is_dated:
        times = cells.values / unix_scale(cells.values[is_number])
        if _UNIX_SECONDS[0] < np.median(times[is_number]) < _UNIX_SECONDS[1]:
            cells.values = np.where(is_number, times, cells.values)
            cells.forms[is_number] = Form.DATE
            cells.blank(is_number & ~(np.abs(times) < 10 * _UNIX_SECONDS[1]))


def _from_packed(numbers: Floats, digits: int) -> Floats | None:
    if digits not in PACKED_DATES:
        return None
    year = numbers // 10 ** (digits - 4)
    likely = (numbers % 1 == 0) & (year >= _PACKED_YEARS[0]) & (year < _PACKED_YEARS[1])
    if likely.mean() < _LEAST_PACKED_SHARE:
        return None
    hour = 10 ** max(digits - 10, 0)
    late = likely & (numbers // hour % 100 == 24) & (digits > 8)  # the hour that ends a day
    whole = np.where(likely, numbers - late * 24 * hour, 0).astype(np.int64)
    times = dates.strptime(whole.astype(str).tolist(), [PACKED_DATES[digits]]) + late * DAY
    return times if np.isfinite(times).mean() >= _LEAST_PACKED_SHARE else None


def _from_day_numbers(numbers: Floats, name: str, expect_dates: bool) -> Floats | None:
    """45057.5417 is a day and an hour. 45057 or 45057.1 may as well count rows or seconds."""
    inside = (numbers >= DAY_NUMBERS[0]) & (numbers < DAY_NUMBERS[1])
    if inside.mean() < _LEAST_PACKED_SHARE or re.search(r"(?i)(?<![a-z])(m?s|sec\w*)\b", name):
        return None
    days = numbers[inside]
    decimals = next((n for n in range(10) if np.allclose(days, days.round(n), 0, 1e-11)), 10)
    hours = decimals and np.allclose(days * 24, np.round(days * 24), 0, 1e-6)
    if not (decimals > 3 or hours or expect_dates or re.search("(?i)dat[eu]|day", name)):
        return None
    times = np.where(inside, numbers - DAY_NUMBER_OF_1970, np.nan) * DAY
    # Its decimals do not end, so the time meant is the roundest that would be written so.
    for grid in (3600, 600, 60, 1):
        rounded = np.round(times / grid) * grid
        if np.nanmax(np.abs(rounded - times)) <= min(DAY * 10.0**-decimals, grid / 2.1) + 1e-4:
            return np.asarray(rounded)
    return np.round(times, 3)
