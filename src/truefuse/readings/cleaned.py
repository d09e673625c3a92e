"""The log written again in its own layout, wide or long, with some readings replaced."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from truefuse.common.arrays import Floats, Ints
from truefuse.common.errors import TruefuseError
from truefuse.common.output import spreadsheet_text
from truefuse.logs.ingest.options import NODE, ReadOptions
from truefuse.readings.assembly import file_nodes
from truefuse.readings.ledger import Ledger
from truefuse.readings.tables.cells import Cells
from truefuse.readings.tables.database import one_database
from truefuse.readings.tables.large import alike_runs
from truefuse.readings.tables.layout import SEPARATORS, fold, is_value, positions
from truefuse.readings.tables.table import InputTable

LEAST_DIGITS = 6  # of a new reading; more where the column's own have more

Texts = NDArray[np.object_]


class Read(Protocol):
    """A log as it was read, with or without a formula."""

    names: list[str]
    times: Floats
    how: ReadOptions
    ledger: Ledger


class _Change(NamedTuple):
    """New readings for some rows of one column of one table."""

    column: int
    rows: Ints
    values: Floats
    mark: str
    unit: str


def by_row(log: Read, replaced: Floats) -> Floats:
    """The new reading of each row that was read, or NaN."""
    new = np.append(replaced.ravel(), np.nan)[log.ledger.places(log.names, log.times)]
    new[log.ledger.excluded] = np.nan
    return new


def cleaned_csv(log: Read, replaced: Floats) -> bytes:
    """`replaced` is rounds × nodes, and NaN where a reading stays.

    Other cells keep their text. Titles and damaged lines are left out, and several files become
    one table, with a column of their names if each is a node.
    """
    return cleaned_csv_of([(log, replaced)])


def cleaned_csv_of(parts: Sequence[tuple[Read, Floats]]) -> bytes:
    """As `cleaned_csv`, with the replacements of several quantities of one log."""
    how = parts[0][0].how
    tables = list({id(t): t for log, _ in parts for t in log.ledger.origin.tables}.values())
    changes: dict[int, list[_Change]] = {id(table): [] for table in tables}
    sizes: dict[int, int] = {}
    for log, replaced in parts:
        origin = log.ledger.origin
        sizes |= dict(zip(map(id, origin.tables), origin.table_rows.tolist(), strict=True))
        for table, change in _changes(log, replaced):
            changes[id(table)].append(change)
    first = tables[0]
    separator = first.separator if first.separator and first.separator in SEPARATORS else ","
    titles = {
        key: name
        for table in tables
        for key, name in zip(
            _keys(table), table.columns if how.node_from_file else table.header, strict=True
        )
    }
    header = list(titles.values())
    if how.node_from_file:
        header.insert(0, NODE if (NODE, 0) not in titles else "file")
    node_of = file_nodes(tables) if how.node_from_file else None
    lines = [separator.join(_escaped(name, separator) for name in header).encode() + b"\n"]
    with one_database():
        for table, columns in _pieces(tables, changes, sizes, separator):
            rows = len(next(iter(columns.values())))
            cells: list[Any] = [columns.get(key, [""] * rows) for key in titles]
            if node_of:
                cells.insert(0, [_escaped(node_of(table), separator)] * rows)
            text = "\n".join(map(separator.join, zip(*map(list, cells), strict=True)))
            lines.append(text.encode(errors="replace") + b"\n" * bool(rows))
    return b"".join(lines)


def _changes(log: Read, replaced: Floats) -> Iterator[tuple[InputTable, _Change]]:
    if not np.isfinite(replaced).any():
        return
    origin, new = log.ledger.origin, by_row(log, replaced)
    read = np.flatnonzero(np.isfinite(new))
    numbers, rows = origin.locate(read)
    for number in np.unique(numbers).tolist():
        table, mine = origin.tables[number], np.flatnonzero(numbers == number)
        targets = origin.stacked[number] or positions(origin.response, table.columns)
        if not targets:
            raise TruefuseError(f"{table} cannot be cleaned: its readings are in a joined file")
        which = (read[mine] - origin.bounds[number]) % len(targets)
        for at in np.unique(which).tolist():
            own = mine[which == at]
            mark = origin.marks[number]
            yield table, _Change(targets[at], rows[own] - 1, new[read[own]], mark, origin.unit)


def _keys(table: InputTable) -> list[tuple[str, int]]:
    """What makes columns of different files the same: the name, and which of that name it is."""
    names = pd.Series([fold(name) for name in table.columns])
    return list(zip(names, names.groupby(names).cumcount(), strict=True))


def _pieces(
    tables: list[InputTable],
    changes: dict[int, list[_Change]],
    sizes: dict[int, int],
    separator: str,
) -> Iterator[tuple[InputTable, dict[Any, Texts]]]:
    """Some rows of one table at a time, as columns of text."""
    for run in alike_runs(tables):
        number, done, keys = 0, 0, _keys(run[0])
        for piece in run[0].read_texts(run):
            columns = [_texts(cells, separator) for cells in piece.labels]
            sound = np.ones(piece.rows, dtype=bool)
            for rows in piece.damaged.values():
                sound[rows[rows >= 0]] = False
            edges = [0, *piece.ends.tolist(), piece.rows]
            for part, (start, stop) in enumerate(pairwise(edges)):
                if number == len(run):
                    break
                table = run[number]
                for at, rows, values, mark, unit in changes[id(table)]:
                    inside = (rows >= done) & (rows < done + stop - start)
                    texts = _spelt(values[inside], piece.labels[at], mark, unit)
                    columns[at][rows[inside] - done + start] = [
                        _escaped(t, separator) for t in texts
                    ]
                kept = start + np.flatnonzero(sound[start:stop])
                yield table, {key: column[kept] for key, column in zip(keys, columns, strict=True)}
                done += stop - start
                if part < len(piece.ends):
                    if done != sizes[id(table)]:
                        raise table.changed()
                    number, done = number + 1, 0


def _texts(cells: Cells, separator: str) -> Texts:
    return np.array([_escaped(text, separator) for text in cells.texts], dtype=object)[cells.codes]


def _spelt(values: Floats, like: Cells, mark: str, unit: str) -> list[str]:
    digits = [
        len(re.sub(r"\D", "", text).lstrip("0")) for text in like.texts[:200] if is_value(text)
    ]
    most = min(max([LEAST_DIGITS, *digits]), 15)
    ending = f" {unit}" if unit else ""
    return [f"{value:.{most}g}".replace(".", mark) + ending for value in values.tolist()]


def _escaped(text: str, separator: str) -> str:
    if text[:1] in "=+-@" and not (
        text == "-" or re.fullmatch(r"[-+][\d.,]+([eE][-+]?\d+)?( ?[\w°%/]+)?", text)
    ):
        text = str(spreadsheet_text(text))
    risky = separator in text or '"' in text or "\n" in text or "\r" in text
    return '"' + text.replace('"', '""') + '"' if risky else text
