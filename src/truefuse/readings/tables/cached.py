"""Tables whose columns stay in memory once read, so that many quantities cost one reading."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from truefuse.common.arrays import Ints
from truefuse.readings.tables.cells import Cells, concatenate
from truefuse.readings.tables.dates import parse_times
from truefuse.readings.tables.layout import Rows
from truefuse.readings.tables.numbers import count_forms, parse_numbers
from truefuse.readings.tables.table import InputTable, Piece, Place

SAMPLED_CELLS = 5000  # of each column, to find the decimal mark


@dataclass
class _Store:
    """What has been read of some alike tables, as one piece."""

    whole: Piece = field(default_factory=lambda: Piece(0, [], []))
    cells: dict[Place, Cells] = field(default_factory=dict)
    labels: dict[Place, Cells] = field(default_factory=dict)


class CachedTable(InputTable):
    def __init__(self, table: InputTable, time: Place) -> None:
        vars(self).update(vars(table), separator=table.separator)
        self._table, self._time = table, time
        self._stores: dict[tuple[int, ...], _Store] = {}
        self._forms = table.forms_seen

    @property
    def likeness(self) -> Hashable:
        return self._table.likeness, tuple(self.columns)

    @property
    def forms_seen(self) -> Ints:
        return self._forms

    def sample(self) -> Rows:
        return self._table.sample()

    def read(
        self, alike: Sequence[Self], columns: Sequence[Place], labels: Sequence[Place]
    ) -> Iterator[Piece]:
        store = self.fetch(alike, columns, labels)
        yield replace(
            store.whole,
            cells=[_read_only(store.cells[place]) for place in columns],
            labels=[_read_only(store.labels[place]) for place in labels],
        )

    def read_texts(self, alike: Sequence[Self]) -> Iterator[Piece]:
        return self._table.read_texts([table._table for table in alike])

    def fetch(
        self, alike: Sequence[Self], columns: Sequence[Place], labels: Sequence[Place]
    ) -> _Store:
        """Read those of the columns that are not cached yet, in one pass."""
        store = self._stores.setdefault(tuple(map(id, alike)), _Store())
        columns = [place for place in dict.fromkeys(columns) if place not in store.cells]
        labels = [place for place in dict.fromkeys(labels) if place not in store.labels]
        if not columns and not labels:
            return store
        parts: list[list[Cells]] = [[] for _ in (*columns, *labels)]
        rows, ends, damaged = 0, [], dict[str, list[Ints]]()
        for piece in self._table.read([table._table for table in alike], columns, labels):
            for part, cells in zip(parts, piece.cells + piece.labels, strict=True):
                part.append(cells)
            for reason, found in piece.damaged.items():
                damaged.setdefault(reason, []).append(rows + found)
            ends.append(rows + piece.ends)
            rows += piece.rows
        if store.whole.rows not in (0, rows):
            raise self.changed()
        damaged_rows = {reason: np.concatenate(found) for reason, found in damaged.items()}
        store.whole = Piece(rows, [], [], np.concatenate(ends), damaged_rows, parsed=True)
        for place, part in zip(columns, parts, strict=False):
            cells = concatenate(self.columns[place[0]], part)
            store.cells[place] = cells.reread(parse_times if place == self._time else parse_numbers)
            self._forms = self._forms + count_forms(cells.forms[:SAMPLED_CELLS])
        for place, part in zip(labels, parts[len(columns) :], strict=True):
            store.labels[place] = concatenate(self.columns[place[0]], part)
        for table in alike:
            table._forms = self._forms
        return store


def _read_only(cells: Cells) -> Cells:
    """Whoever changes the values has to copy them first."""
    values = cells.values.view()
    values.flags.writeable = False
    codes = None if cells.codes is None else cells.codes.copy()
    return Cells(values, cells.forms.copy(), codes, list(cells.texts))
