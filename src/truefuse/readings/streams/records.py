"""Which sensors a line or a payload speaks for, what they read, and when."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truefuse.common.errors import TruefuseError
from truefuse.readings.codes import format_code
from truefuse.readings.lookalikes import merge_lookalikes
from truefuse.readings.streams.codes import CodeFinder
from truefuse.readings.streams.numbers import AmbiguityError, NumberColumn
from truefuse.readings.streams.payloads import (
    BARE,
    MOST_TOPICS,
    Leaves,
    excerpt,
)
from truefuse.readings.streams.selection import Selection
from truefuse.readings.streams.shapes import Shape, Shapes
from truefuse.readings.streams.times import TimeColumn
from truefuse.readings.tables.cells import Form
from truefuse.readings.tables.dates import MIDNIGHT
from truefuse.readings.tables.large import VALUE, ParseOptions
from truefuse.readings.tables.layout import (
    are_protected,
    cell_text,
)
from truefuse.readings.tables.numbers import decimal_mark, parse_cell

# A line may hold every sensor of a large fleet.
LONGEST_RECORD = 1 << 20


@dataclass
class Record:
    # Who sent it; "" for a row of a wide table.
    device: str
    time: float | None = None
    # NaN where a sensor says that it has no reading.
    values: dict[str, float] = field(default_factory=dict)
    # Why some of its values are NaN, by their paths.
    misfits: dict[str, TruefuseError] = field(default_factory=dict)
    inputs: dict[str, Any] = field(default_factory=dict)


class _Draft(NamedTuple):
    """A record whose cells are known, and not yet read."""

    device: str
    time: str | None
    readings: list[tuple[str, str, Any, tuple[float, Form, str]]]  # sensor, path, cell, as parsed
    inputs: list[tuple[str, Any, tuple[float, Form, str]]]


class RecordReader:
    """Reads records in batches, since a cell's neighbours show how it is meant.

    Attributes:
        notes: What the last batch showed that the user should know.
    """

    def __init__(self, selection: Selection) -> None:
        if selection.columns and selection.value:
            raise TruefuseError("give --columns or --value, not both")
        self.selection = how = selection
        self.notes: list[str] = []
        parsing = ParseOptions(how.decimal, how.date_order, how.encoding, how.timezone)
        self._times = TimeColumn(parsing, how.time_format)
        self._readings = NumberColumn(how.value or VALUE[0], how.missing)
        self._inputs = {name: NumberColumn(name, how.missing) for name in how.inputs}
        self._code_finder, self._serials = CodeFinder(), count()
        self._shapes = Shapes(selection)
        self._numeric: set[str] = set()
        self._timed = False
        self._protected: bool | None = None

    def records(
        self, batch: Sequence[tuple[Leaves, str]], finds_time: bool = False, separator: str = ""
    ) -> list[Record | TruefuseError]:
        """A record for each payload and what its topic calls the sender, or why it gives none."""
        drafts: list[_Draft | TruefuseError] = []
        for at, (found, device) in enumerate(batch):
            try:
                drafts.append(self._draft(found, device, self._shapes.of(batch, at, finds_time)))
            except TruefuseError as error:
                drafts.append(error)
        usable = [draft for draft in drafts if isinstance(draft, _Draft)]
        if self._protected is None and usable and self.selection.node:
            self._protected = are_protected(draft.device for draft in usable)
            if self._protected:
                return self.records(batch, finds_time, separator)
        mark = self._settle_numbers(separator)
        timed = [(draft.time, draft.device) for draft in usable if draft.time is not None]
        texts, devices = zip(*timed, strict=True) if timed else ((), ())
        times = iter(
            self._times.read(" ".join(self._shapes.time), texts, devices, mark) if timed else ()
        )
        records = [
            self._record(draft, None if draft.time is None else next(times))
            if isinstance(draft, _Draft)
            else draft
            for draft in drafts
        ]
        read, self.notes = [record for record in records if isinstance(record, Record)], []
        if self.selection.node and not self.selection.columns and timed:
            self._merge_lookalikes(read)
        self._blank_codes(read)
        return records

    def _draft(self, found: Leaves, device: str, shape: Shape) -> _Draft:
        how = self.selection
        if shape.node:
            device = self._name(found, shape.node)
        paths = shape.readings
        if not how.patterns or (how.columns == ("*",) and not device):
            paths = self._numeric_paths(found, paths, device)
        elif how.value and not device:
            raise TruefuseError("nothing says which sensor it is from; give --node")
        elif how.value and len(paths) > 1:
            raise TruefuseError(f"--value matches {excerpt(', '.join(paths))}; use --columns")
        if how.field and shape.field and cell_text(found[shape.field]) != how.field[1]:
            paths = []
        readings, whole = [], how.columns or not device
        for path in paths:
            name = "/".join(filter(None, [device, path])) if whole else device
            if not how.ignores(name):
                readings.append((name, path, found[path], self._readings.note(found[path])))
        inputs = [
            (name, found[path], self._inputs[name].note(found[path]))
            for name, path in shape.inputs.items()
        ]
        time = None
        if shape.time:
            time, *hour = (cell_text(found[path]) for path in shape.time)
            time = " ".join([re.sub(MIDNIGHT, "", time), *hour]) if hour else time
        return _Draft(device, time, readings, inputs)

    def _name(self, found: Leaves, path: str) -> str:
        name = cell_text(found[path]).removeprefix("'" if self._protected else "")
        if not name:
            raise TruefuseError(f"its {path!r} is empty")
        if "\ufffd" in name:  # Two names that differ only there would be one sensor.
            raise AmbiguityError(f"the name {excerpt(name, 60)!r} is not UTF-8; give --encoding")
        return name

    def _numeric_paths(self, found: Leaves, paths: list[str], device: str) -> list[str]:
        if paths == [BARE] and device:
            return paths
        parsed = {path: parse_cell(found[path]) for path in paths if path}
        numeric = [path for path, (_, form, _) in parsed.items() if form != Form.TEXT]
        if device:  # Beside a plain number, `5d` is an uptime and `1.2b` a version.
            numeric = [path for path in numeric if not parsed[path][2]] or numeric
        else:  # A word in place of a sensor's number is a misfit, and makes no label of its column.
            if len(self._numeric) < MOST_TOPICS:
                self._numeric.update(path for path in numeric if parsed[path][1] != Form.MISSING)
            numeric = [p for p in parsed if p in self._numeric or parsed[p][1] != Form.TEXT]
        listed = excerpt(", ".join(numeric))
        if not numeric:
            raise TruefuseError("it has no named number")
        if device and len(numeric) > 1:
            raise TruefuseError(f"it has several numbers, so name one with --value: {listed}")
        if not device and len(numeric) < len(paths) and len(numeric) == 1:
            raise TruefuseError(f"name the sensor's field with --node; the reading is {listed}")
        return numeric

    def _settle_numbers(self, separator: str) -> str | None:
        """Returns the stream's decimal mark, if it has shown one."""
        columns = [self._readings, *self._inputs.values()]
        in_stream = np.sum([column.counts for column in columns], axis=0)
        for column in columns:
            column.settle(self.selection.decimal, in_stream, separator)
        return self.selection.decimal or decimal_mark(in_stream)

    def _record(self, draft: _Draft, time: float | TruefuseError | None) -> Record | TruefuseError:
        if isinstance(time, TruefuseError):
            return time
        if time is None and self._timed:
            return TruefuseError(
                f"it has no {' or '.join(map(repr, self._shapes.time))}, as others have"
            )
        record = Record(draft.device, time)
        for name, path, cell, parsed in draft.readings:
            try:
                record.values[name] = self._readings.read(cell, parsed)
            except TruefuseError as error:
                record.values[name], record.misfits[path] = math.nan, error
        for name, cell, parsed in draft.inputs:
            record.inputs[name] = cell
            # In a column of categories, `10 kV` is a name.
            if not (parsed[2] and name in self.selection.categories):
                with suppress(TruefuseError):
                    record.inputs[name] = self._inputs[name].read(cell, parsed)
        self._timed |= time is not None and not record.misfits
        return record

    def _merge_lookalikes(self, records: list[Record]) -> None:
        names = pd.Categorical(pd.Index([record.device for record in records], dtype=object))
        times = np.array([record.time for record in records], dtype=float)
        for record, name in zip(records, merge_lookalikes(names, times, self.notes), strict=True):
            if name != record.device:
                if record.values:
                    record.values = {name: record.values[record.device]}
                record.device = name

    def _blank_codes(self, records: list[Record]) -> None:
        rows = []
        for record in records:
            when = next(self._serials) if record.time is None else record.time
            rows += [(value, when, hash(name)) for name, value in record.values.items()]
        codes = self._code_finder.codes(rows)
        why = "is taken as a code for no reading: it lies far outside the rest."
        self.notes += [f"{format_code(code)} {why}" for code in codes]
        for record in records if codes else []:
            record.values |= {name: math.nan for name, v in record.values.items() if v in codes}
