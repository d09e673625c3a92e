"""What only the whole of a time column shows: its order of day and month, its zone, and whether
its numbers are dates."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from truefuse.common.arrays import Floats, Ints
from truefuse.common.days import DAY, DAY_NUMBER_OF_1970, DAY_NUMBERS, PACKED_DATES
from truefuse.common.errors import TruefuseError
from truefuse.common.order_statistics import sample_rows
from truefuse.readings.tables import dates, zones
from truefuse.readings.tables.cells import Cells, Form

DAYS = "days"  # the format of a spreadsheet's day numbers

_ORDER_NAMES = {"dmy": "day-first", "mdy": "month-first", "ymd": "year-first"}
_PACKED_YEARS = 1900, 2100
# A counter or a Unix time spells a real day and hour in under a quarter of its values.
_LEAST_PACKED_SHARE = 0.9
_REAL_SECONDS = -3e10, 2e11  # the years 1019 to 8307
_UNIX_SECONDS = 6e8, 4e9  # 1989 to 2096


class DayOrderError(TruefuseError):
    """Every date fits more than one order of day and month."""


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
        if given and np.isfinite(in_file[possible[0]]).sum() > np.isfinite(in_file[given]).sum():
            day = shown[own[np.isnan(in_file[given])][0]]
            raise TruefuseError(f"--date-order {given} cannot be right: there is {day}")
        if len(possible) > 1:
            possible = in_log if len(in_log) == 1 else [likely] if likely in possible else possible
        if len(possible) > 1 and not given:
            raise DayOrderError(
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


def settle_numbers(cells: Cells, name: str, expect_dates: bool) -> str | None:
    """Numbers become dates where they are packed digits or a spreadsheet's day numbers.

    Returns their format if so, as `read_numbers_as` takes it.
    """
    if not len(numbers := _plain_numbers(cells)):
        return None
    typical = abs(_typical(numbers))
    form = DAYS if DAY_NUMBERS[0] <= typical < DAY_NUMBERS[1] else None
    if form is None and typical < 1e14:
        form = PACKED_DATES.get(len(str(int(typical))))
    if form is None:
        return None
    # In a long table a time repeats for each node, and comparing is quicker than hashing.
    distinct = pd.unique(numbers[np.append(True, numbers[1:] != numbers[:-1])])
    if form == DAYS:
        are_dates = _are_day_numbers(distinct, name, expect_dates)
    else:
        are_dates = np.isfinite(_from_packed(distinct, form)).mean() >= _LEAST_PACKED_SHARE
    if are_dates:
        read_numbers_as(cells, form)
    return form if are_dates else None


def _plain_numbers(cells: Cells) -> Floats:
    """Those of a column of dates do not count."""
    is_number = cells.forms < Form.ELAPSED
    return cells.values if is_number.all() else cells.values[is_number & (not cells.is_dated)]


def _typical(numbers: Floats) -> float:
    return float(np.median(numbers[sample_rows(len(numbers), 1000)]))


def read_numbers_as(cells: Cells, form: str) -> None:
    """`form` is `DAYS`, or one of `PACKED_DATES`."""
    is_number = cells.forms < Form.ELAPSED
    picks, distinct = pd.factorize(cells.values[is_number])
    found = _from_day_numbers(distinct) if form == DAYS else _from_packed(distinct, form)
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


def unix_scale(times: Any) -> Any:
    """The ticks in a second. Milliseconds and finer lie thousands of years away as seconds."""
    return 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], np.abs(times))


def unix_ticks(cells: Cells) -> float | None:
    """The ticks in a second, if the cells are numbers that are Unix times from 1989 to 2096."""
    if not len(numbers := _plain_numbers(cells)):
        return None
    typical = _typical(numbers)
    ticks = float(unix_scale(typical))
    return ticks if _UNIX_SECONDS[0] < typical / ticks < _UNIX_SECONDS[1] else None


def read_as_unix(cells: Cells) -> None:
    """Make dates of a column of numbers, if they are Unix times from 1989 to 2096."""
    if unix_ticks(cells):
        is_number = cells.forms < Form.ELAPSED
        times = cells.values / unix_scale(cells.values)
        cells.values = np.where(is_number, times, cells.values)
        cells.forms[is_number] = Form.DATE
        cells.blank(is_number & ~(np.abs(times) < 10 * _UNIX_SECONDS[1]))


@np.errstate(invalid="ignore")
def _from_packed(numbers: Floats, form: str) -> Floats:
    digits = next(count for count, own in PACKED_DATES.items() if own == form)
    year = numbers // 10 ** (digits - 4)
    likely = (numbers % 1 == 0) & (year >= _PACKED_YEARS[0]) & (year < _PACKED_YEARS[1])
    if not likely.any():
        return np.full(len(numbers), np.nan)
    hour = 10 ** max(digits - 10, 0)
    late = likely & (numbers // hour % 100 == 24) & (digits > 8)  # the hour that ends a day
    whole = np.where(likely, numbers - late * 24 * hour, 0).astype(np.int64)
    return np.asarray(dates.strptime(whole.astype(str).tolist(), [form]) + late * DAY)


def _are_day_numbers(numbers: Floats, name: str, expect_dates: bool) -> bool:
    """45057.5417 is a day and an hour. 45057 or 45057.1 may as well count rows or seconds."""
    inside = (numbers >= DAY_NUMBERS[0]) & (numbers < DAY_NUMBERS[1])
    if inside.mean() < _LEAST_PACKED_SHARE or re.search(r"(?i)(?<![a-z])(m?s|sec\w*)\b", name):
        return False
    days = numbers[inside]
    decimals = _decimals(days)
    hours = decimals and np.allclose(days * 24, np.round(days * 24), 0, 1e-6)
    return bool(decimals > 3 or hours or expect_dates or re.search("(?i)dat[eu]|day", name))


def _from_day_numbers(numbers: Floats) -> Floats:
    inside = (numbers >= DAY_NUMBERS[0]) & (numbers < DAY_NUMBERS[1])
    times = np.where(inside, numbers - DAY_NUMBER_OF_1970, np.nan) * DAY
    precision = DAY * 10.0 ** -_decimals(numbers[inside])
    # Its decimals do not end, so the time meant is the roundest that would be written so.
    for grid in (3600, 600, 60, 1):
        rounded = np.round(times / grid) * grid
        if not (np.abs(rounded - times) > min(precision, grid / 2.1) + 1e-4).any():
            return np.asarray(rounded)
    return np.round(times, 3)


def _decimals(days: Floats) -> int:
    return next((n for n in range(10) if np.allclose(days, days.round(n), 0, 1e-11)), 10)
