"""A time column that comes in batches, read by the rules for a file's. It remembers what only many
times show: the order of day and month, and whether numbers are dates."""

import math
import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from truefuse.common.errors import TruefuseError
from truefuse.readings.streams.numbers import AmbiguityError
from truefuse.readings.streams.payloads import MOST_TOPICS, excerpt
from truefuse.readings.tables import dates, times, zones
from truefuse.readings.tables.cells import Cells, Form
from truefuse.readings.tables.large import ParseOptions
from truefuse.readings.tables.numbers import count_forms, thousands

UNIX = "unix"  # the format of numbers that count seconds, whatever else they look like
_LAST_SECOND = 1e11  # in the year 5138


class TimeColumn:
    """`form` is `DAYS`, `UNIX`, a format for `strptime`, or None to go by the cells."""

    def __init__(self, parsing: ParseOptions, form: str | None) -> None:
        self._parsing, self._order = parsing, parsing.date_order
        self._numbers = form if form in (times.DAYS, UNIX) else None
        self._spelling = None if self._numbers else form
        self._zone = zones.find_zone(parsing.timezone) if parsing.timezone else None
        self._latest: dict[str, float] = {}

    def read(
        self, name: str, texts: Sequence[str], devices: Sequence[str], mark: str | None
    ) -> list[float | TruefuseError]:
        """Each text as seconds, or why it has none. `mark` is the stream's decimal mark."""
        distinct = list(dict.fromkeys(texts))
        found = dict(zip(distinct, self._moments(name, distinct, mark), strict=True))
        return [self._choose(found[t], device) for t, device in zip(texts, devices, strict=True)]

    def _choose(
        self, moments: tuple[float, float] | TruefuseError, device: str
    ) -> float | TruefuseError:
        """An hour comes for the second time once the device's clock has stepped back."""
        if isinstance(moments, TruefuseError):
            return moments
        first, second = moments
        time = second if first <= self._latest.get(device, -math.inf) else first
        if device in self._latest or len(self._latest) < MOST_TOPICS:
            self._latest[device] = time
        return time

    def _moments(
        self, name: str, texts: list[str], mark: str | None
    ) -> list[tuple[float, float] | TruefuseError]:
        try:
            cells = self._cells(name, texts, mark)
            values = cells.values / times.unix_scale(cells.values)
            valid = (values >= 0) & (values < _LAST_SECOND)
            first, second = values.copy(), values.copy()
            if self._zone and (local := valid & (cells.forms == Form.LOCAL_DATE)).any():
                first[local], second[local] = zones.both_moments(values[local], self._zone)
        except TruefuseError as error:
            doubt = AmbiguityError(str(error).removeprefix(": "))
            if len(texts) == 1 or isinstance(error, times.DayOrderError):
                return [doubt] * len(texts)
            # One odd time costs only its own record.
            halves = texts[: len(texts) // 2], texts[len(texts) // 2 :]
            return [found for half in halves for found in self._moments(name, half, mark)]
        return [
            (one, other) if ok and one >= 0 else self._why_not(text, ok and math.isnan(one))
            for text, ok, one, other in zip(
                texts, valid.tolist(), first.tolist(), second.tolist(), strict=True
            )
        ]

    def _cells(self, name: str, texts: list[str], mark: str | None) -> Cells:
        if self._spelling:
            values, forms = zip(*(_by_format(t, self._spelling) for t in texts), strict=True)
            return Cells.of(values, forms, texts)
        cells = dates.parse_spelt(texts)
        if mark:
            for form in thousands(count_forms(cells.forms), mark, ""):
                cells.values[cells.forms == form] = np.round(
                    cells.values[cells.forms == form] * 1000
                )
        bounds, zone = np.array([0, len(texts)]), self._parsing.timezone
        order = times.settle_days(cells, bounds, self._order, None, zone, lambda row: "")
        self._order = self._order or order
        if self._numbers is None and (cells.forms < Form.ELAPSED).any():
            # Only the first are in doubt: a count of seconds may pass through any number.
            self._numbers = times.settle_numbers(cells, name, self._parsing.suggests_dates) or UNIX
        elif self._numbers and self._numbers != UNIX:
            times.read_numbers_as(cells, self._numbers)
        return cells

    def _why_not(self, text: str, skipped: bool) -> TruefuseError:
        shown = f"its time {excerpt(text, 40)!r}"
        if skipped:
            return TruefuseError(f"{shown} is one that clocks skip in {self._zone}")
        usual = "a date since 1970 or a number; give --time-format, such as '%d/%m/%Y %H:%M'"
        return TruefuseError(f"{shown} is not {self._spelling or usual}")


def _by_format(text: str, form: str) -> tuple[float, Form]:
    try:
        moment = datetime.strptime(text, form)
    except (ValueError, re.error):
        return math.nan, Form.TEXT
    if moment.tzinfo:
        return moment.timestamp(), Form.DATE
    return (moment - datetime(1970, 1, 1)).total_seconds(), Form.LOCAL_DATE
