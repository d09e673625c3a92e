"""Finding a table's time column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from truefuse.common.days import DAY
from truefuse.common.errors import TruefuseError
from truefuse.readings.tables.cells import Cells, Form
from truefuse.readings.tables.dates import parse_spelt
from truefuse.readings.tables.large import Key
from truefuse.readings.tables.layout import Rows, fold, is_value, looks_like_date
from truefuse.readings.tables.table import InputTable

LEAST_SHARE = 0.8  # of a sample's filled cells, for the column to be of their kind

_TIME_WORD = r"t|ts|(date.?|unix_?|[_@])?time(stamp)?|date|datum|zeit|tijd|epoch|elapsed|stamp"
_TIME_NAME = re.compile(
    rf"(\w+_)?({_TIME_WORD})(.{{0,2}}utc.?|[_ ](local|m?s|sec\w*))?( ?[(\[].*)?"
)
_NOT_TIME = re.compile(r"t\W.*|\w+_ts?\b.*")  # "T (°C)" and "air_t" are temperatures
_HOUR_NAME = re.compile(r"(hour|hr|hh|h|time|stunde|uur|heure)\b.*")
_CALENDAR = (
    "year|yyyy|yr",
    "month|mo",
    "day|dd|dy",
    "hour|hh|hr",
    "minute|min|mn",
    "second|sec|ss",
)


@dataclass(frozen=True)
class _Column:
    name: str
    form: Form  # DATE, ELAPSED or NUMBER
    has_hours: bool
    varies: bool


def find_time(table: InputTable, wide: bool) -> Key:
    if not (sample := table.sample()):
        raise TruefuseError(f"there are no rows under the header of {table}")
    keys = time_keys(table.columns, sample, wide)
    if not keys:
        shown = ", ".join(map(repr, table.columns[:12])) + ", ..." * (len(table.columns) > 12)
        raise TruefuseError(f"{table}: no time column was found; give --time, from {shown}")
    if len(keys) > 1:
        raise TruefuseError(f"{table}: {several_times(keys)}")
    return keys[0]


def choose_time(table: InputTable, notes: list[str]) -> Key:
    """As `find_time`, but it settles for one of several, or for a count of the rows."""
    sample = table.sample()
    keys = time_keys(table.columns, sample, wide=True) if sample else []

    def cells(key: Key) -> list[str]:
        at = table.columns.index(key[0])
        return [row[at] for row in sample if len(row) > at]

    if len(keys) > 1 and all(len(key) == 1 for key in keys):
        # The one that tells the most rows apart; UTC has no hour that comes twice.
        key = max(keys, key=lambda key: (len(set(cells(key))), "utc" in fold(key[0])))
        notes.append(f"Of {len(keys)} columns of times, {key[0]} is used. --time sets another.")
        return key
    counts = [(name,) for name in table.columns if name and not keys and _counts(cells((name,)))]
    if counts:
        notes.append(f"No column holds dates, so the count in {counts[0][0]} is the time.")
        return counts[0]
    return find_time(table, wide=True)


def time_positions(columns: Sequence[str], sample: Rows) -> list[int]:
    """Of the columns of dates, or else of rising numbers under a name such as `T1 time`."""
    found = _candidates(list(map(str, range(len(columns)))), sample)
    forms = {int(column.name): column.form for column in found if column.varies}
    if dated := [at for at, form in forms.items() if form == Form.DATE]:
        return dated
    named = [at for at in forms if any(map(is_time_name, columns[at].split()))]
    cells = {at: [row[at].replace(",", ".") for row in sample if row[at:]] for at in named}
    numbers = {at: pd.to_numeric(pd.Series(own), errors="coerce") for at, own in cells.items()}
    return [at for at in named if numbers[at].dropna().is_monotonic_increasing]


def _counts(cells: list[str]) -> bool:
    if not all(cell.isdecimal() and len(cell) < 16 for cell in cells):
        return False
    steps = np.diff(list(map(int, cells)))
    return bool(np.count_nonzero(steps == 1) > LEAST_SHARE * max(int(np.count_nonzero(steps)), 3))


def several_times(keys: Sequence[Key]) -> str:
    choices = " or ".join(" ".join(f"--time {name!r}" for name in key) for key in keys[:5])
    return f"more than one column could be the time; give {choices}"


def is_time_name(name: str) -> bool:
    folded = fold(name)
    return bool(_TIME_NAME.fullmatch(folded) and name != "T" and not _NOT_TIME.fullmatch(folded))


def time_keys(columns: Sequence[str], sample: Rows, wide: bool = False) -> list[Key]:
    """The likeliest times: dates before numbers; those with an hour before those without; a date
    with its hour."""
    found = _candidates(columns, sample)
    dates = [column for column in found if column.form == Form.DATE]
    hours = [column for column in found if column.form == Form.ELAPSED]
    numbers = [column for column in found if column.form == Form.NUMBER]
    named = [c for c in numbers if is_time_name(c.name)]
    days = [c for c in dates if not c.has_hours]
    days += [c for c in named if re.search("dat[eu]", fold(c.name)) and "time" not in fold(c.name)]
    hours_of_day = hours or [c for c in numbers if _HOUR_NAME.fullmatch(fold(c.name))]
    tiers: list[list[Key]] = [
        [(c.name,) for c in dates if c.has_hours and c.varies],
        [(day.name, hour.name) for day in days for hour in hours_of_day],
        [(c.name,) for c in dates if c.varies],
        _calendar(numbers),
        [(c.name,) for c in hours + named],
        [(c.name,) for c in dates],
        [("",)] * (wide and columns[0] == "" and columns.count("") == 1),
    ]
    return next(filter(None, tiers), [])


def _candidates(columns: Sequence[str], sample: Rows) -> list[_Column]:
    found = []
    for at, name in enumerate(columns):
        texts = [row[at] for row in sample if len(row) > at and row[at]]
        if not name or not texts:
            continue
        probe = texts[:: len(texts) // 5 + 1]
        if any(":" in text or looks_like_date(text) or text[8:9] == "T" for text in probe):
            found += _of_times(name, parse_spelt(texts), len(set(texts)) > 1)
        elif any(map(is_value, probe)):
            found.append(_Column(name, Form.NUMBER, False, len(set(texts)) > 1))
    return found


def _of_times(name: str, cells: Cells, varies: bool) -> list[_Column]:
    filled = cells.forms[cells.forms != Form.MISSING]
    for form, of_form in (Form.DATE, filled >= Form.DATE), (Form.ELAPSED, filled == Form.ELAPSED):
        if of_form.sum() >= LEAST_SHARE * max(len(filled), 1):
            return [_Column(name, form, bool(np.nansum(cells.values % DAY)), varies)]
    return []


def _calendar(numbers: list[_Column]) -> list[Key]:
    """Columns for the year, the month, the day, and as much of the hour as there is."""
    key: Key = ()
    for spellings in _CALENDAR:
        names = [column.name for column in numbers if re.fullmatch(spellings, fold(column.name))]
        if len(names) != 1:
            break
        key += (names[0],)
    return [key] if len(key) >= 3 else []
