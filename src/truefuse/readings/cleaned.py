"""The log written again in its own layout, wide or long, with some readings replaced."""

import re
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from truefuse.common.arrays import Floats
from truefuse.common.errors import TruefuseError
from truefuse.common.output import spreadsheet_text
from truefuse.logs.ingest.options import NODE, ReadOptions
from truefuse.readings.ledger import Ledger
from truefuse.readings.tables.cells import Cells
from truefuse.readings.tables.database import one_database
from truefuse.readings.tables.large import Origin, alike_runs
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
    ledger, origin = log.ledger, log.ledger.origin
    new = by_row(log, replaced)
    first = origin.tables[0]
    separator = first.separator if first.separator and first.separator in SEPARATORS else ","
    titles = {
        key: name
        for table in origin.tables
        for key, name in zip(_keys(table), table.header, strict=True)
    }
    header = list(titles.values())
    if log.how.node_from_file:
        header.insert(0, NODE if (NODE, 0) not in titles else "file")
    names = np.array([*(_escaped(name, separator) for name in ledger.nodes.categories), ""], object)
    lines = [separator.join(_escaped(name, separator) for name in header).encode() + b"\n"]
    with one_database():
        for columns, rows in _pieces(origin, new, separator):
            parts = [columns.get(key, [""] * len(rows)) for key in titles]
            parts = [names[ledger.nodes.codes[rows]]] * log.how.node_from_file + parts
            text = "\n".join(map(separator.join, zip(*map(list, parts), strict=True)))
            lines.append(text.encode(errors="replace") + b"\n" * bool(len(rows)))
    return b"".join(lines)


def _keys(table: InputTable) -> list[tuple[str, int]]:
    """What makes columns of different files the same: the name, and which of that name it is."""
    names = pd.Series([fold(name) for name in table.columns])
    return list(zip(names, names.groupby(names).cumcount(), strict=True))


def _pieces(origin: Origin, new: Floats, separator: str) -> Iterator[tuple[dict[Any, Texts], Any]]:
    """Columns of text, and for each of their rows its first among the rows that were read."""
    number = 0
    for run in alike_runs(origin.tables):
        table, (start, end) = run[0], origin.bounds[[number, number + len(run)]]
        targets = origin.stacked[number] or positions(origin.response, table.columns)
        if not targets:
            raise TruefuseError(f"{table} cannot be cleaned: its readings are in a joined file")
        for piece in table.read(run, [], [(at,) for at in range(len(table.columns))]):
            stop = start + piece.rows * len(targets)
            if stop > end:
                break
            columns = [_texts(cells, separator) for cells in piece.labels]
            for at, values in zip(
                targets, new[start:stop].reshape(-1, len(targets)).T, strict=True
            ):
                if len(rows := np.flatnonzero(np.isfinite(values))):
                    texts = _spelt(
                        values[rows], piece.labels[at], origin.marks[number], origin.unit
                    )
                    columns[at][rows] = [_escaped(text, separator) for text in texts]
            sound = np.ones(piece.rows, dtype=bool)
            for rows in piece.damaged.values():
                sound[rows[rows >= 0]] = False
            kept = {key: column[sound] for key, column in zip(_keys(table), columns, strict=True)}
            yield kept, np.arange(start, stop, len(targets))[sound]
            start = stop
        if start != end or stop != end:
            raise TruefuseError(f"{table} has changed since it was read")
        number += len(run)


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
