"""A column of numbers that comes in batches. What a file shows as a whole, such as its decimal
mark and its unit, a stream shows by all that has come so far."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from truefuse.common.arrays import Ints
from truefuse.common.errors import TruefuseError
from truefuse.readings.codes import declared_numbers
from truefuse.readings.streams.payloads import excerpt
from truefuse.readings.tables.cells import Form
from truefuse.readings.tables.numbers import (
    decimal_mark,
    has_units,
    mark_in_doubt,
    parse_cell,
    thousands,
)

MOST_UNITS = 100


class AmbiguityError(TruefuseError):
    """A cell that could be read in two ways, until an option settles it."""


class NumberColumn:
    """`note` a batch's cells, `settle` once every column has noted its own, and `read` them."""

    def __init__(self, name: str, missing: Sequence[str]) -> None:
        self.counts = [0] * len(Form)
        self._name, self._missing = name, missing
        self._missing_texts = {code.strip().casefold() for code in missing}
        self._units = Counter[str]()

    def note(self, cell: Any) -> tuple[float, Form, str]:
        if isinstance(cell, str) and cell.strip().casefold() in self._missing_texts:
            return math.nan, Form.MISSING, ""
        _, form, unit = parsed = parse_cell(cell)
        self.counts[form] += 1
        if unit and (unit in self._units or len(self._units) < MOST_UNITS):
            self._units[unit] += 1
        return parsed

    def settle(self, given: str | None, in_stream: Ints, separator: str) -> None:
        own = np.array(self.counts)
        mark = given or decimal_mark(own, in_stream)
        self._thousands = thousands(own, mark, separator)
        self._codes = {n for code in self._missing for n in declared_numbers(code, mark or ".")}
        measured = has_units(self._units.total(), own.sum() - own[Form.MISSING])
        self._unit = self._units.most_common(1)[0][0] if measured else ""

    def read(self, cell: Any, parsed: tuple[float, Form, str]) -> float:
        """NaN where the cell says that there is no reading."""
        number, form, unit = parsed
        if form in self._thousands:
            if not self._thousands[form]:
                raise AmbiguityError(mark_in_doubt(number, form, self._name))
            number = float(round(number * 1000))
        if number in self._codes:
            return math.nan
        if unit and self._unit and unit != self._unit:
            raise AmbiguityError(
                f"column {self._name!r} mixes units: {self._unit!r} and {unit!r}; "
                "convert them to one"
            )
        if form == Form.TEXT or math.isinf(number) or (unit and not self._unit):
            raise TruefuseError(f"{excerpt(str(cell))} is not a finite number")
        return number
