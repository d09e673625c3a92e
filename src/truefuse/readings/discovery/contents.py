"""A log's columns as they stand, before anything is known of its shape."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from truefuse.common.arrays import Floats, Ints
from truefuse.common.errors import TruefuseError
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.codes import blank_declared
from truefuse.readings.discovery.names import unit_among
from truefuse.readings.discovery.series import Series
from truefuse.readings.opening import fetch
from truefuse.readings.tables.cells import Cells, concatenate, usual_spellings
from truefuse.readings.tables.large import Request, alike_runs, read_columns
from truefuse.readings.tables.layout import fold, is_value, looks_like_date, positions
from truefuse.readings.tables.numbers import MISSING
from truefuse.readings.tables.series_lists import SERIES
from truefuse.readings.tables.sources import Opened
from truefuse.readings.tables.table import InputTable

MOST_LABELS = 12  # columns of text that may name the nodes or the fields


@dataclass
class LogColumn:
    name: str
    rows: Ints | slice  # of the log; not every file need have it
    cells: Cells
    unit: str


class Contents:
    """Attributes:
    labels: The columns that begin with names, and that every file has.
    repeated: Names that stand over more than one column.
    """

    def __init__(self, log: Opened, how: ReadOptions, only: Collection[str] | None) -> None:
        """With `only`, no other column of numbers is read."""
        self.log, self.how = log, how
        runs = list(alike_runs(log.tables))
        named = how.naming_columns(log.tables[0].columns)
        self.labels = [
            name
            for name in _text_columns(log.tables[0])
            if not positions(name, how.time) and all(t[0].columns.count(name) == 1 for t in runs)
        ][: MOST_LABELS * (not how.columns)]
        self.repeated: list[str] = []
        names = [list(self._names(run[0], only)) for run in runs]
        every = list(dict.fromkeys(name for own in names for name in own))
        fetch(log, how.time, every, self.labels + named)
        timed = read_columns(log.tables, Request(time=how.time), how.parsing)
        self.times: Floats = timed.cells[how.time].values
        if np.isnan(self.times).all():
            raise TruefuseError(f"{log.tables[0]}: no row has a time in {' and '.join(how.time)}")
        self.bounds = timed.origin.bounds
        self._in_order = bool((self.times[1:] >= self.times[:-1]).all())
        self.columns = self._read(runs, names)

    def _names(self, table: InputTable, only: Collection[str] | None) -> Iterator[str]:
        times = {at for name in self.how.time for at in positions(name, table.columns)}
        twice = pd.Index(table.columns).duplicated(keep=False)
        for at, name in enumerate(table.columns):
            if name and at not in times and (only is None or name in only):
                if twice[at]:
                    self.repeated.append(name)
                else:
                    yield name

    def _read(self, runs: list[list[InputTable]], names: list[list[str]]) -> dict[str, LogColumn]:
        parts, spelt, first = defaultdict(list), dict[str, str](), 0
        for run, own in zip(runs, names, strict=True):
            start, stop = self.bounds[[first, first + len(run)]]
            first += len(run)
            if not own or start == stop:
                continue
            read = read_columns(run, Request([(name,) for name in own]), self.how.parsing)
            titles = dict(zip(run[0].columns, run[0].titles, strict=False))
            for name in own:
                cells = read.cells[(name,)]
                blank_declared(cells, self.how.missing, read.origin.marks[0])
                unit = unit_among(
                    [*cells.units[:1], *(t for t in titles.get(name, ()) if t != name)]
                )
                usual = spelt.get(fold(name), name)
                usual = spelt[fold(name)] = name if usual in own else usual
                parts[usual].append((start, stop, cells, unit))
        columns = {}
        for name, found in parts.items():
            whole = sum(stop - start for start, stop, *_ in found) == len(self.times)
            rows = slice(None) if whole else np.concatenate([np.arange(*p[:2]) for p in found])
            columns[name] = LogColumn(
                name, rows, concatenate(name, [p[2] for p in found]), found[0][3]
            )
        return columns

    @property
    def files(self) -> Ints:
        """The table of each row."""
        return np.repeat(np.arange(len(self.log.tables)), np.diff(self.bounds))

    def names_in(self, column: str) -> "pd.Categorical[Any]":
        cells = read_columns(self.log.tables, Request(node=column), self.how.parsing).nodes
        assert cells is not None
        picks, names = pd.factorize(np.array(usual_spellings(cells), dtype=object))
        # A row with no time is a remark, or the header once more.
        codes = np.where(np.isnan(self.times), -1, picks[cells.codes])
        found = pd.Categorical.from_codes(codes, pd.Index(names, dtype=object))
        return found.remove_unused_categories()

    def whole(self, name: str) -> LogColumn:
        """With an empty cell in each row of the files that lack it."""
        column = self.columns[name]
        if isinstance(column.rows, slice):
            return column
        picks = np.full(len(self.times), -1)
        picks[column.rows] = np.arange(len(column.rows))
        cells = column.cells.take(picks)
        cells.blank(picks < 0)
        return LogColumn(name, slice(None), cells, column.unit)

    def series(self, column: LogColumn, label: str, rows: Ints | None = None) -> Series:
        """`rows` are among the column's own."""
        times, cells = self.times[column.rows], column.cells
        if rows is not None:
            times, cells = times[rows], cells.take(rows)
        if not self._in_order:
            order = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
            times, cells = times[order], cells.take(order)
        codes = [] if cells.codes is None else pd.unique(cells.codes[cells.is_text])[:100].tolist()
        return Series(label, times, cells.values, [cells.texts[at] for at in codes], column.unit)


def _text_columns(table: InputTable) -> Iterator[str]:
    sample = table.sample()
    for at, name in enumerate(table.columns):
        cells = {row[at] for row in sample if len(row) > at and row[at].casefold() not in MISSING}
        words = sum(not is_value(cell) and not looks_like_date(cell) for cell in cells)
        if name == SERIES or (name and 2 * words > len(cells)):
            yield name
