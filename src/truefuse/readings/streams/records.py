"""Which sensors a line or a payload speaks for, what they read, and when."""

import csv
import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Struct

from truefuse.common.days import DAY, DAY_NUMBER_OF_1970, DAY_NUMBERS, PACKED_DATES
from truefuse.common.errors import TruefuseError
from truefuse.readings.streams.payloads import (
    BARE,
    MOST_TOPICS,
    Leaves,
    dotted,
    excerpt,
    leaves,
    missing_path,
    number,
    pick,
)

# A line may hold every sensor of a large fleet.
LONGEST_RECORD = 1 << 20
_TIME_NAME = re.compile(r"ts?|epoch|[_@]?(date|(date.?)?time(stamp)?)(.{0,2}utc.?)?", re.IGNORECASE)
_SEPARATORS = ",;\t"
# Unix times from here up are milliseconds: as seconds they would be past the year 5000.
_MILLISECONDS_FROM = 1e11
_LAST_SECOND = 1e11


class Selection(Struct, frozen=True, kw_only=True):
    """`check`'s reading options, as far as a stream has use for them."""

    columns: tuple[str, ...] = ()
    value: str | None = None
    node: str | None = None
    time: str | None = None
    time_format: str | None = None
    timezone: str | None = None
    missing: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    # From a baseline: the time column of its log, and the other columns of its formula.
    usual_time: str | None = None
    inputs: tuple[str, ...] = ()

    def ignores(self, sensor: str) -> bool:
        return any(_matches(sensor, pattern) for pattern in self.ignore)


class Record(NamedTuple):
    time: float | None
    # NaN where a sensor says that it has no reading.
    values: dict[str, float]
    # Why some of its values are NaN, by their paths.
    misfits: dict[str, str]
    inputs: dict[str, Any]
    # Whether it is a row of a wide table, and not one device's report.
    wide: bool


class Picker:
    def __init__(self, selection: Selection) -> None:
        if selection.columns and selection.value:
            raise TruefuseError("give --columns or --value, not both")
        self._selection = selection
        self._patterns = [*selection.columns, *filter(None, [selection.value])]
        self._node = selection.node and dotted(selection.node)
        self._numeric: set[str] = set()
        self._counts_seconds = False
        self._zone = _zone(selection.timezone)
        self._missing: set[object] = {code.casefold() for code in selection.missing}
        for code in selection.missing:
            with suppress(ValueError):
                self._missing.add(float(code))

    def record(self, found: Leaves, device: str = "", finds_time: bool = False) -> Record:
        """`device` is what the topic calls the sender. Raises if nothing here is a reading."""
        clock = self._time_path(found, finds_time)
        if self._node:
            device = self._name(found)
        paths = self._paths(found, device, clock)
        values, misfits = {}, {}
        for path in paths:
            whole = self._selection.columns or not device
            name = "/".join(filter(None, [device, path])) if whole else device
            if not self._selection.ignores(name):
                try:
                    values[name] = self._number(found[path])
                except TruefuseError as error:
                    values[name], misfits[path] = math.nan, str(error)
        time = None if clock is None else self._seconds(_moment(found, clock))
        inputs = {name: self._input(found, name) for name in self._selection.inputs}
        return Record(time, values, misfits, inputs, not device)

    def is_header(self, cells: list[str]) -> bool:
        """Not a title above it: it has the columns that were asked for, or else only words."""
        if self._patterns:
            return any(self._wanted(cell) for cell in cells)
        return sum(map(bool, cells)) > 1 and not any(map(_is_number, filter(None, cells)))

    def _name(self, found: Leaves) -> str:
        name = pick(found, _spelt(found, self._node or BARE))
        if name in (None, ""):
            raise TruefuseError(f"its {self._node!r} is empty")
        return str(name)

    def _wanted(self, path: str) -> bool:
        return any(_matches(path, pattern) for pattern in self._patterns)

    def _paths(self, found: Leaves, device: str, clock: str | None) -> list[str]:
        taken = clock, self._node and _spelt(found, self._node)
        others = [path for path in found if path not in taken]
        if not self._patterns:
            return self._unaided(found, others, device)
        paths = [path for path in others if self._wanted(path)]
        if not paths:
            raise missing_path(found, " or ".join(self._patterns))
        if self._selection.value and not device:
            raise TruefuseError("nothing says which sensor it is from; give --node")
        if self._selection.value and len(paths) > 1:
            raise TruefuseError(f"--value matches {excerpt(', '.join(paths))}; use --columns")
        return paths

    def _unaided(self, found: Leaves, paths: list[str], device: str) -> list[str]:
        if paths == [BARE] and device:
            return paths
        # A word in place of a sensor's number is a misfit, and does not make its column a label.
        known = () if device else self._numeric
        numeric = [path for path in paths if path in known or (path and _is_number(found[path]))]
        if not device and len(self._numeric) < MOST_TOPICS:
            self._numeric.update(path for path in numeric if found[path])
        listed = excerpt(", ".join(numeric))
        if not numeric:
            raise TruefuseError("it has no named number")
        if device and len(numeric) > 1:
            raise TruefuseError(f"it has several numbers, so name one with --value: {listed}")
        if not device and len(numeric) < len(paths) and len(numeric) == 1:
            raise TruefuseError(f"name the sensor's field with --node; the reading is {listed}")
        return numeric

    def _input(self, found: Leaves, name: str) -> Any:
        """A number or, for a category, text."""
        value = pick(found, _spelt(found, name))
        try:
            return self._number(value)
        except TruefuseError:
            return value

    def _number(self, value: Any) -> float:
        if isinstance(value, str) and value.casefold() in self._missing:
            return math.nan
        result = number(value)
        return math.nan if result in self._missing else result

    def _time_path(self, found: Leaves, finds_time: bool) -> str | None:
        if self._selection.time:
            return _spelt(found, self._selection.time)
        if self._selection.usual_time in found:
            return self._selection.usual_time
        asked = {pattern.casefold() for pattern in self._patterns}
        named = (path for path in found if _TIME_NAME.fullmatch(path))
        return (
            next((path for path in named if path.casefold() not in asked), None)
            if finds_time
            else None
        )

    def _seconds(self, value: Any) -> float:
        form = self._selection.time_format
        # Only the first is in doubt: a count of seconds may pass through any number.
        if not (form or self._counts_seconds) and _is_number(value):
            _refuse_date(number(value))
        try:
            if form in (None, "unix") and _is_number(value):
                seconds = float(value)
                self._counts_seconds |= seconds >= 0
                seconds /= 1000 if seconds >= _MILLISECONDS_FROM else 1
            else:
                moment = _parse_time(str(value), form)
                seconds = moment.replace(tzinfo=moment.tzinfo or self._zone).timestamp()
        except (ValueError, OverflowError, re.error):
            seconds = math.nan
        if not 0 <= seconds < _LAST_SECOND:
            wanted = form or "ISO 8601 or Unix time; give --time-format, such as '%d/%m/%Y %H:%M'"
            raise TruefuseError(f"its time {excerpt(str(value), 40)!r} is not {wanted}")
        return seconds


class LineParser:
    """Lines of JSON objects, or of a table under its header."""

    def __init__(self, picker: Picker) -> None:
        self._picker = picker
        self._header: list[str] = []
        self._separator = ","

    def leaves(self, line: bytes) -> Leaves | None:
        """None for a header or an empty row."""
        text = line.decode("utf-8-sig", errors="replace").strip(" \r\n")
        if text.startswith("{") or len(line) > LONGEST_RECORD:
            return leaves(line, LONGEST_RECORD)
        if not self._header:
            self._separator = max(_SEPARATORS, key=text.count)
        try:
            cells = [cell.strip() for cell in next(csv.reader([text], delimiter=self._separator))]
        except csv.Error:
            raise TruefuseError("it is neither a JSON object nor a row of a table") from None
        if not any(cells) or cells == self._header:
            return None
        if not self._header:
            if not self._picker.is_header(cells):
                raise TruefuseError("it is neither a JSON object nor a header with those columns")
            self._header = cells
            return None
        if any(cells[len(self._header) :]):
            raise TruefuseError(f"it has {len(cells)} cells, under a header of {len(self._header)}")
        if self._separator != ",":
            cells = [re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", cell) for cell in cells]
        return dict(zip_longest(self._header, cells[: len(self._header)]))


def device_name(topic: str, filters: list[str]) -> str:
    """The levels that a lone filter's wildcards stand for; otherwise the whole topic."""
    if len(filters) > 1:
        return topic
    levels, pattern = topic.split("/"), filters[0].split("/")
    wild = [level for level, part in zip(levels, pattern, strict=False) if part == "+"]
    return "/".join(wild + (levels[len(pattern) - 1 :] if pattern[-1] == "#" else [])) or topic


def _parse_time(text: str, form: str | None) -> datetime:
    if form == "days":
        seconds = round((float(text) - DAY_NUMBER_OF_1970) * DAY)
        return datetime(1970, 1, 1) + timedelta(seconds=seconds)
    return datetime.strptime(text, form) if form else datetime.fromisoformat(text.replace("/", "-"))


def _refuse_date(time: float) -> None:
    """A file shows by its whole column whether such numbers are dates. A stream cannot."""
    digits, reading = f"{time:.15g}", None
    if DAY_NUMBERS[0] <= time < DAY_NUMBERS[1]:
        reading = "a spreadsheet's day number", "days"
    elif (form := PACKED_DATES.get(len(digits))) and digits.startswith("20"):
        with suppress(ValueError):
            reading = f"the date {datetime.strptime(digits, form)}", form
    if reading:
        raise TruefuseError(
            f"its time {digits} may be {reading[0]}; give --time-format {reading[1]}, "
            "or --time-format unix if it counts seconds"
        )


def _moment(found: Leaves, clock: str) -> Any:
    """A date and a time of day, each in a column of its own, are one time."""
    if clock.casefold() in ("date", "time"):
        date, hour = (found.get(_spelt(found, name)) for name in ("date", "time"))
        if date and isinstance(hour, str) and re.match(r"\d\d?:", hour):
            return f"{date} {hour}"
    return pick(found, clock)


def _spelt(found: Leaves, wanted: str) -> str:
    """The path that stands for `wanted` here, or else `wanted` itself."""
    return next((path for path in found if _matches(path, wanted)), wanted)


@lru_cache(maxsize=1 << 15)
def _matches(name: str, pattern: str) -> bool:
    name, pattern = name.casefold(), pattern.casefold()
    return name in (pattern, dotted(pattern)) or fnmatchcase(name, pattern)


def _is_number(value: Any) -> bool:
    try:
        number(value)
    except TruefuseError:
        return False
    return True


def _zone(name: str | None) -> tzinfo:
    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise TruefuseError(f"unknown time zone {name!r}; write it as Europe/Paris") from None
