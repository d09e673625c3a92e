"""Times written as text, as seconds. DuckDB's `try_strptime` reads the days.

A day such as 03/04/2024 stays open until the whole log has shown its order. Its cell then holds
the seconds since that day began, and the text `03 04 2024|BST`: the day, and any zone's name.
"""

import re
import warnings
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from truefuse.common.arrays import Bools, Floats
from truefuse.readings.tables.cells import Cells, Form
from truefuse.readings.tables.database import query_texts
from truefuse.readings.tables.layout import LONGEST_VALUE, cell_text
from truefuse.readings.tables.numbers import parse_numbers

_PLAIN_DAYS = ["%d %b %y", "%b %d %y", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%Y %m %d", "%Y%m%d"]
DAY_FORMATS = {
    "dmy": ["%d %m %y", "%d %m %Y", *_PLAIN_DAYS],
    "mdy": ["%m %d %y", "%m %d %Y", *_PLAIN_DAYS],
    "ymd": ["%y %m %d", *_PLAIN_DAYS],
}
_ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d"
# What a spreadsheet adds to a day whose hour is in another column.
MIDNIGHT = "[ T]0?0:00(:00)?$"
_SECONDS = r":\d\d(\.\d+)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY_AND_REST = re.compile(
    rf"""{_WEEKDAY} ( (?:\d{{1,4}}|{_MONTH}) (?:st|nd|rd|th)? [-/._\s年]+
        (?:\d\d?|{_MONTH}) (?:st|nd|rd|th)? [-/.,_\s月]+ (?:\d{{4}}|\d\d?) | \d{{8}}(?=[t_:\s-]) )
        (?![\d]) 日? (.*)""",
    re.VERBOSE | re.IGNORECASE,
)
_YEAR_LAST = re.compile(rf"(?i){_WEEKDAY}({_MONTH}\s+\d\d?)(\s+\d\d?:.*)(\s\d{{4}})")  # as in C
_REST = re.compile(
    r"""(?: (?:\sat)? [t_,:\s-]+
        (?P<hour> \d\d? (?P<mark>[:.h\s_-]) \d\d? (?: (?P=mark) \d\d? (?P<part>[.,:]\d+)? )?
        | \d{6} (?P<packed_part>[.,]\d+)? | \d{1,5} ) \s* (?: (?P<half>[ap]) \.?m\b\.? )? )?
    \s* \(? (?P<zone> [a-z]{1,5} | [a-z]+/[\w/-]+ )? \)?
    (?: \s* (?P<sign>[+-]) (?P<hours>\d\d?) :? (?P<minutes>\d\d)? (?: \s*[\[(a-z].* )? )?""",
    re.VERBOSE | re.IGNORECASE,
)
_ELAPSED = re.compile(
    r"(-?\d+ days?,? \+?)?\d+:\d\d(:\d\d)?([.,]\d+)?|P[\dT][\dTDHMS.]+|-?\d+ days?"
)
_TIME_UNIT = re.compile(r"\d+(\.\d+)? ?(ms|s|sec|seconds?|min|minutes?|h|hours?)")


def seconds(times: "pd.Series[pd.Timestamp] | pd.DatetimeIndex") -> Floats:
    index = pd.DatetimeIndex(times)
    ticks = (index.tz_convert(None) if index.tz else index).as_unit("us").to_numpy()
    return np.where(np.isnat(ticks), np.nan, ticks.view(np.int64) / 1e6)


def duration(text: str) -> float:
    """The seconds in a length of time as pandas spells it, or NaN."""
    try:
        with warnings.catch_warnings(action="ignore"):  # pandas would have D for d
            return pd.Timedelta(text) / pd.Timedelta(seconds=1)
    except (ValueError, OverflowError):
        return np.nan


def parse_times(texts: list[str]) -> Cells:
    """Each text as a date, an elapsed time or a number, where it is one."""
    found = query_texts(
        f"""SELECT regexp_full_match(x, '{_ISO}({_SECONDS})?') AS local, coalesce(epoch_us(CASE
            WHEN local THEN try_cast(x AS TIMESTAMP)
            WHEN regexp_full_match(x, '{_ISO}{_SECONDS}(Z|[+-]\\d\\d:\\d\\d)')
            THEN timezone('UTC', try_cast(x AS TIMESTAMPTZ)) END) / 1e6, 'nan') AS value
            FROM texts""",
        texts,
    )
    values, forms = found["value"], np.where(found["local"], Form.LOCAL_DATE, Form.DATE)
    forms[np.isnan(values)] = Form.TEXT
    return Cells.of(values, forms, texts).reread(parse_spelt)


@lru_cache(maxsize=16)  # a stream asks for the same day again and again
def day_starts(days: tuple[str, ...]) -> dict[str, Floats]:
    """For each order, when each day starts; NaN where there is no such day."""
    # %Y also takes a year of two digits, as one of the first century.
    columns = [
        f"""CASE WHEN year(try_strptime(x, {formats})) >= 1000
            THEN epoch(try_strptime(x, {formats})) ELSE 'nan'::DOUBLE END AS {order}"""
        for order, formats in DAY_FORMATS.items()
    ]
    return query_texts(f"SELECT {', '.join(columns)} FROM texts", days)


def possible_orders(starts: dict[str, Floats]) -> list[str]:
    """The orders that read the most of some days, leaving out those that agree."""
    read = {order: np.isfinite(days).sum() for order, days in starts.items()}
    best = [order for order in starts if read[order] == max(read.values())]
    if "ymd" in best and len(best) > 1 and read["ymd"]:
        # 24/03/15 is seldom year first, so that is in doubt only if it makes far more sense.
        spans = {order: np.nanmax(starts[order]) - np.nanmin(starts[order]) for order in best}
        if 10 * spans.pop("ymd") >= min(spans.values()):
            best.remove("ymd")
    same = all(np.array_equal(starts[best[0]], starts[order], equal_nan=True) for order in best)
    return best[:1] if same else best


def strptime(texts: Sequence[str], formats: list[str]) -> Floats:
    query = f"SELECT coalesce(epoch_us(try_strptime(x, {formats})) / 1e6, 'nan') AS t FROM texts"
    return np.asarray(query_texts(query, texts)["t"], dtype=float)


def parse_spelt(given: list[str]) -> Cells:
    """As `parse_times`, without the query that speeds up many ISO dates and slows down a few.

    Days and hours each recur, so the different ones are few, and are read once.
    """
    texts = np.array([_shortened(cell_text(text)) for text in given], dtype=object)
    parts = np.array([_split(text) for text in texts], dtype=object)
    (day_of, days), (rest_of, rests) = pd.factorize(parts[:, 0]), pd.factorize(parts[:, 1])
    hours, zoned, zones = _parse_hours(rests.tolist())
    values = np.where(parts[:, 0] == "", np.nan, hours[rest_of])
    forms = np.where(zoned[rest_of], Form.DATE, Form.LOCAL_DATE)
    dated = np.isfinite(values)
    open_days = np.array([_plain_day(day) + "|" for day in days], dtype=object)
    texts[dated] = (open_days[day_of] + np.array(zones, dtype=object)[rest_of])[dated]

    others = parse_numbers(texts[~dated].tolist())
    values[~dated], forms[~dated] = others.values, others.forms
    for row in np.flatnonzero(forms == Form.TEXT):
        values[row] = _elapsed(texts[row])
    forms[(forms == Form.TEXT) & np.isfinite(values)] = Form.ELAPSED
    return Cells.of(values, forms, texts, dated | (forms == Form.TEXT))


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST_VALUE else text[:LONGEST_VALUE] + "…"


def _split(text: str) -> tuple[str, str]:
    if match := _YEAR_LAST.fullmatch(text):
        return match[1] + match[3], match[2]
    match = _DAY_AND_REST.fullmatch(text)
    return (match[1], match[2]) if match else ("", "")


def _plain_day(day: str) -> str:
    """`March 15th, 2024` as `mar 15 2024`."""
    return " ".join(re.findall(r"\d+|(?<![a-z\d])[a-z]{3}", day.lower()))


def _parse_hours(rests: list[str]) -> tuple[Floats, Bools, list[str]]:
    """What follows a day: seconds since midnight less any offset, whether there is an offset,
    and the name of a zone that stands in place of one."""
    hours, zoned, zones = [], [], []
    # Beside 930, 10 is ten past midnight.
    digits = 4 if any(re.fullmatch(r" \d{3}", rest) for rest in rests) else 2
    for rest in rests:
        part = match.groupdict("") if (match := _REST.fullmatch(rest)) else {}
        fraction = part.get("part") or part.get("packed_part", "")
        hour = (part.get("hour") or "0").removesuffix(fraction)
        if part.get("mark"):
            fields = hour.split(part["mark"])
        else:
            fields = re.findall("..", hour.zfill(max(digits, len(hour) + len(hour) % 2)))
        since_midnight = _time_of_day([*map(int, fields)], part.get("half", "").lower())
        since_midnight += float(f"0.{fraction[1:7]}")
        offset = 60 * (60 * int(part.get("hours") or 0) + int(part.get("minutes") or 0))
        offset *= -1 if part.get("sign") == "-" else 1
        hours.append(since_midnight - offset if match else np.nan)
        zoned.append(bool(part.get("sign")) or part.get("zone", "").upper() in ("Z", "UTC", "GMT"))
        zones.append("" if zoned[-1] else part.get("zone", ""))
    return np.array(hours, float), np.array(zoned, bool), zones


def _time_of_day(fields: list[int], half: str) -> float:
    """`half` is the a or p of AM or PM, if there is one. 24:00 ends a day."""
    hour, minute, second = [*fields, 0, 0][:3]
    if hour > (12 if half else 24) or minute > 59 or second > 59:
        return np.nan
    return 3600 * (hour % 12 + 12 * (half == "p") if half else hour) + 60 * minute + second


def _elapsed(text: str) -> float:
    """`0 days 00:00:00.1`, `27:15` (hours and minutes), `05:30.2` (minutes and seconds), `5 s`."""
    if not (_ELAPSED.fullmatch(text) or _TIME_UNIT.fullmatch(text)):
        return np.nan
    text = re.sub(r",(?=\d)", ".", text)
    if text.count(":") == 1:
        text = f"0:{text}" if "." in text else f"{text}:00"
    return duration(text)
