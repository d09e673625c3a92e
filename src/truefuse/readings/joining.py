"""--join: the columns that a log lacks, from the row of another file that is nearest in time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.common.errors import TruefuseError
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.clock import Clock
from truefuse.readings.tables.cells import Cells, Form
from truefuse.readings.tables.large import Columns, Request, read_columns
from truefuse.readings.tables.layout import is_value, positions
from truefuse.readings.tables.table import InputTable
from truefuse.readings.tables.times import read_as_unix
from truefuse.readings.time_column import find_time

# Summer time and restarts repeat a few times. More rows that disagree are several stations.
MOST_CONFLICTS = 0.1


@dataclass(frozen=True)
class JoinedFile:
    """Tables that offer the same columns, such as each month's weather, and are read as one."""

    tables: list[InputTable]
    columns: tuple[str, ...]

    @property
    def name(self) -> str:
        file = self.tables[0].file
        return (file.name if file else "the joined table") + ", ..." * (len(self.tables) > 1)


class Joined(NamedTuple):
    cells: dict[str, Cells]
    unmatched_rows: Bools  # the log's rows that have no partner
    notes: list[str]


def find_joined_files(tables: list[InputTable], lacking: Sequence[str]) -> list[JoinedFile]:
    """A column that several sorts of file offer comes from the first."""
    offers: dict[tuple[str, ...], list[InputTable]] = {}
    for table in tables:
        offer = tuple(name for name in lacking if positions(name, table.columns))
        offers.setdefault(offer, []).append(table)
    joined_files, taken = [], set[str]()
    for offer, alike in offers.items():
        if columns := tuple(name for name in offer if name not in taken):
            joined_files.append(JoinedFile(alike, columns))
        taken.update(offer)
    return joined_files


def join(
    other: JoinedFile,
    time: Cells,
    nodes: "pd.Categorical[Any] | None",
    how: ReadOptions,
    date_order: str | None,
    categories: Collection[str],
) -> Joined:
    first = other.tables[0]
    shared_time = how.time and all(positions(name, first.columns) for name in how.time)
    time_key = how.time if shared_time else find_time(first, wide=False)
    names = [] if nodes is None else nodes.categories.tolist()
    by_file = len({t.file.stem for t in other.tables if t.file}.intersection(names)) > 1
    column = None if by_file or not names else _node_column(other, names, how)
    request = Request(
        numbers=[(name,) for name in other.columns],
        time=time_key,
        verbatim=[(name,) for name in categories],
        node=column,
        node_of_table=(lambda table: table.file.stem if table.file else "") if by_file else None,
    )
    read = read_columns(other.tables, request, replace(how.parsing, likely_order=date_order))
    ours, theirs, clock = _same_clock(time, read.cells[time_key], other.name)
    our_nodes, their_nodes = _same_nodes(nodes, read, len(ours))

    usable = np.isfinite(theirs)
    for rows in read.damaged.values():
        usable[rows] = False
    notes = []
    if not usable.all():
        place = read.origin.place(int(np.argmin(usable)))
        notes.append(
            f"{(~usable).sum():,} joined rows are damaged or have no time; the first: {place}."
        )
    rows = _one_for_each_time(
        np.flatnonzero(usable & (their_nodes >= 0)), theirs, their_nodes, read, other
    )
    found = _nearest(ours, our_nodes, theirs[rows], their_nodes[rows])
    if (found < 0).all() and np.isfinite(ours).any():
        raise TruefuseError(
            f"the log and {other.name} have no time in common: the log covers "
            f"{_span(ours, clock)}, and {other.name} {_span(theirs[rows], clock)}"
        )
    picks = np.append(rows, 0)[found]
    cells = {name: read.cells[name,].take(picks) for name in other.columns}
    for joined in cells.values():
        joined.blank(found < 0)
    return Joined(cells, found < 0, notes)


def _node_column(other: JoinedFile, names: list[str], how: ReadOptions) -> str | None:
    """The log's own column of nodes, or else one that holds their names."""
    table = other.tables[0]
    if len(found := positions(how.node_name, table.columns)) == 1:
        return table.columns[found[0]]
    sample, known = table.sample(), set(names)
    for at, name in enumerate(table.columns):
        seen = {row[at] for row in sample if len(row) > at} & known
        # Any column of counts might hold the numbers of numbered nodes.
        if name and name not in other.columns and not all(map(is_value, seen)):
            return name
    return None


def _same_clock(ours: Cells, theirs: Cells, name: str) -> tuple[Floats, Floats, Clock]:
    if theirs.is_mostly_text:
        example = theirs.text_at(int(np.argmax(theirs.is_text)))
        raise TruefuseError(f"{name}: the time {example!r} is neither a number nor a date")
    if ours.is_dated != theirs.is_dated:
        ours = replace(ours, forms=ours.forms.copy())
        read_as_unix(ours)
        read_as_unix(theirs)
    if ours.is_dated != theirs.is_dated:
        kinds = ("dates", "numbers")[:: 1 if ours.is_dated else -1]
        raise TruefuseError(f"the log's times are {kinds[0]}, but those of {name} are {kinds[1]}")
    zoned = [bool((cells.forms == Form.DATE).any()) for cells in (ours, theirs)]
    if zoned[0] != zoned[1]:
        with_offset, without = ("the log", name)[:: 1 if zoned[0] else -1]
        raise TruefuseError(
            f"the times of {with_offset} have a UTC offset, and those of {without} have none; "
            "give their zone with --timezone, such as UTC or Europe/Paris"
        )
    dated = ours.is_dated
    our_times, their_times = (
        np.where((cells.forms >= Form.DATE) == dated, cells.values, np.nan)
        for cells in (ours, theirs)
    )
    return our_times, their_times, Clock(dated)


def _same_nodes(nodes: "pd.Categorical[Any] | None", read: Columns, rows: int) -> tuple[Ints, Ints]:
    """The series of each row on both sides. There is one for all, unless the nodes are shared."""
    if nodes is not None and read.nodes is not None and len(set(read.nodes.texts) - {""}) > 1:
        numbers = nodes.categories.get_indexer(pd.Index(read.nodes.texts, dtype=object))
        if (numbers >= 0).any():
            return np.asarray(nodes.codes, dtype=np.int64), numbers[read.nodes.codes]
    return np.zeros(rows, np.int64), np.zeros(read.origin.bounds[-1], np.int64)


def _one_for_each_time(
    rows: Ints, times: Floats, series: Ints, read: Columns, other: JoinedFile
) -> Ints:
    """In order of series and time. Of repeated rows the fullest and then the least is kept."""
    columns = [read.cells[name,] for name in other.columns]
    parts = [cells.values[rows] for cells in columns]
    for cells in columns:
        if cells.codes is not None:
            ranks = pd.factorize(np.array(cells.texts, dtype=object), sort=True)[0]
            parts.append(np.append(ranks, np.nan)[cells.codes[rows]])
    order = np.lexsort([*parts, np.isnan(parts).sum(axis=0), times[rows], series[rows]])
    rows, values = rows[order], np.array(parts)[:, order]
    again = (np.diff(times[rows]) == 0) & (np.diff(series[rows]) == 0)
    conflicts = again & (np.abs(np.diff(values)) > 0).any(axis=0)
    if conflicts.sum() > MOST_CONFLICTS * len(rows):
        raise TruefuseError(
            f"{read.origin.place(rows[1:][conflicts][0])}: many times have several different rows; "
            "keep one row for each time, or add a column with the names of the log's nodes"
        )
    return np.asarray(rows[np.append(True, ~again)[: len(rows)]])


def _nearest(times: Floats, series: Ints, known: Floats, known_series: Ints) -> Ints:
    """For each time the nearest known one of its series, the earlier of two; −1 if that lies a
    whole step of its own clock away, as it does where a row is missing."""
    if not len(known):
        return np.full(len(times), -1)
    steps = pd.Series(np.diff(known))[np.diff(known_series) == 0]
    step = steps.groupby(known_series[steps.index]).median().reindex(known_series).fillna(0)
    # Complex numbers sort by their real part first, which makes one search of all the series.
    keys = series + 0j
    keys.imag = times
    after = np.searchsorted(known_series + 1j * known, keys)
    del keys
    sides = np.maximum(after - 1, 0), np.minimum(after, len(known) - 1)
    gaps = [np.where(known_series[at] == series, np.abs(known[at] - times), np.inf) for at in sides]
    found, gap = np.where(gaps[0] <= gaps[1], *sides), np.minimum(*gaps)
    found[~((gap == 0) | (gap < 0.999 * step.to_numpy()[found]))] = -1
    return np.asarray(found)


def _span(times: Floats, clock: Clock) -> str:
    if not np.isfinite(times).any():
        return "none"
    return f"{clock.short(np.nanmin(times))} to {clock.short(np.nanmax(times))}"
