"""One column of a log, gathered in pieces, and what its cells turn out to be."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.common.errors import TruefuseError
from truefuse.readings.tables.layout import cell_text, likeness_of_name

MAX_TEXTS = 5_000_000
RARE_SPELLING = 0.1  # of the usual one's rows; T and t in as many rows are two names
STRIP = 4096  # rows that are interleaved at a time, to stay in the processor's cache

Forms = NDArray[np.int8]
Codes = NDArray[np.int32]


class Form(IntEnum):
    """What a cell holds, as far as the cell alone can tell."""

    NUMBER = 0  # stored as a number, or written without a mark
    POINT = 1  # 0.5 or 1,234.5
    COMMA = 2  # 0,5 or 1.234,5
    POINT_OR_THOUSANDS = 3  # 1.234
    COMMA_OR_THOUSANDS = 4  # 1,234
    ELAPSED = 5  # a length of time, in seconds
    MISSING = 6
    TEXT = 7
    DATE = 8  # with a UTC offset
    LOCAL_DATE = 9


@dataclass
class Cells:
    """A run of cells. `codes` index `texts`, and are −1 for a cell that has been read in full."""

    values: Floats
    forms: Forms
    codes: Codes | None = None
    texts: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)  # those seen beside its numbers; "" for none
    odd_unit_row: int = 0  # the first whose unit is not the usual one

    @classmethod
    def of_numbers(cls, values: Floats, form: Form = Form.NUMBER) -> "Cells":
        forms = np.full(len(values), form, dtype=np.int8)
        forms[np.isnan(values)] = Form.MISSING
        return cls(values, forms)

    @classmethod
    def of(cls, values: Any, forms: Any, texts: Any, has_text: Bools | None = None) -> "Cells":
        """`texts` has an entry for every cell, which counts where the cell is text."""
        cells = cls(np.asarray(values, dtype=float), np.asarray(forms, dtype=np.int8))
        has_text = cells.is_text if has_text is None else has_text
        if has_text.any():
            cells.codes = np.full(len(has_text), -1, dtype=np.int32)
            cells.codes[has_text], distinct = pd.factorize(np.asarray(texts, object)[has_text])
            cells.texts = distinct.tolist()
        return cells

    @property
    def is_text(self) -> Bools:
        return np.asarray(self.forms == Form.TEXT)

    @property
    def is_dated(self) -> bool:
        dates = np.count_nonzero(self.forms >= Form.DATE)
        return bool(dates and dates > np.count_nonzero(self.forms < Form.MISSING))

    @property
    def is_mostly_text(self) -> bool:
        return bool(self.texts) and bool(self.is_text.sum() > np.isfinite(self.values).sum())

    def text_at(self, row: int) -> str:
        assert self.codes is not None
        return self.texts[int(self.codes[row])][:40]

    def as_texts(self) -> NDArray[Any]:
        """Each cell of a column of names."""
        return np.array(self.texts, dtype=object)[self.codes]

    def take(self, picks: Any) -> "Cells":
        values = self.values[picks] if len(self.values) else self.values
        codes = None if self.codes is None else self.codes[picks]
        return Cells(values, self.forms[picks], codes, self.texts, self.units)

    def blank(self, rows: Bools | Ints) -> None:
        self.values = np.require(self.values, requirements="W")
        self.values[rows], self.forms[rows] = np.nan, Form.MISSING
        if self.codes is not None:
            self.codes[rows] = -1

    def spoil(self, rows: Ints, text: str) -> None:
        """Make text of cells that turned out to be no value."""
        self.blank(rows)
        if self.codes is None:
            self.codes = np.full(len(self.forms), -1, dtype=np.int32)
        self.forms[rows], self.codes[rows] = Form.TEXT, len(self.texts)
        self.texts = [*self.texts, text]

    def reread(self, parse: "Callable[[list[str]], Cells]") -> "Cells":
        """The same cells, once `parse` has had each different text."""
        if self.codes is None or not self.texts:
            return self
        found = parse(self.texts)
        rows = np.flatnonzero(self.codes >= 0)
        picks = self.codes[rows]
        self.values = np.require(self.values, requirements="W")
        self.values[rows], self.forms[rows] = found.values[picks], found.forms[picks]
        if found.codes is None:
            self.codes = None
        else:
            self.codes[rows] = found.codes[picks]
        self.texts = found.texts
        return self


def label_cells(column: Any) -> Cells:
    """A column of names, in which 007 is not 7 and NA is a name. It has no values."""
    # Python's strings are faster to hash as a plain array than through pandas' string type.
    plain = getattr(column.dtype, "storage", None) == "python"
    picks, index = pd.factorize(np.asarray(column) if plain else column)
    return labels([*map(cell_text, index), ""], np.where(picks < 0, len(index), picks))


def labels(texts: Sequence[str], picks: Any) -> Cells:
    forms = np.array([Form.TEXT if text else Form.MISSING for text in texts], dtype=np.int8)
    return Cells(np.empty(0), forms[picks], picks.astype(np.int32), list(texts))


def usual_spellings(names: Cells) -> list[str]:
    """The texts of a column of names, with rare misspellings replaced by the usual spelling."""
    assert names.codes is not None
    counts = np.bincount(names.codes, minlength=len(names.texts))
    rows = pd.Series(counts, dtype=int).groupby(np.array(names.texts, dtype=object)).sum().to_dict()
    usual = {likeness_of_name(text): text for text in sorted(names.texts, key=rows.__getitem__)}
    pairs = ((text, usual[likeness_of_name(text)]) for text in names.texts)
    return [other if rows[text] < RARE_SPELLING * rows[other] else text for text, other in pairs]


def joined_labels(first: Cells, second: Cells) -> Cells:
    assert first.codes is not None and second.codes is not None
    picks, pairs = pd.factorize(first.codes.astype(np.int64) * len(second.texts) + second.codes)
    both = (divmod(pair, len(second.texts)) for pair in pairs.tolist())
    return labels([f"{first.texts[a]} {second.texts[b]}".strip() for a, b in both], picks)


def concatenate(name: str, pieces: list[Cells]) -> Cells:
    """One run of cells from several, which it uses up."""
    if len(pieces) == 1:
        return pieces.pop()
    known: dict[str, int] = {}
    codes = []
    for piece in pieces if any(piece.codes is not None for piece in pieces) else []:
        renumbered = [*(known.setdefault(text, len(known)) for text in piece.texts), -1]
        if len(known) > MAX_TEXTS:
            raise TruefuseError(f"column {name!r} holds more than {MAX_TEXTS:,} different texts")
        own = np.full(len(piece.forms), -1, np.int32) if piece.codes is None else piece.codes
        codes.append(np.array(renumbered, dtype=np.int32)[own])
    values = np.concatenate([piece.values for piece in pieces])
    forms = np.concatenate([piece.forms for piece in pieces])
    pieces.clear()
    return Cells(values, forms, np.concatenate(codes) if codes else None, list(known))


def interleave(name: str, columns: list[Cells]) -> Cells:
    """The cells of several columns, row by row."""
    width, values = len(columns), np.empty((len(columns[0].forms), len(columns)))
    for start in range(0, len(values), STRIP):
        for at, column in enumerate(columns):
            values[start : start + STRIP, at] = column.values[start : start + STRIP]
    cells = concatenate(name, [replace(column, values=np.empty(0)) for column in columns])
    columns.clear()
    cells.values = values.ravel()
    cells.forms = cells.forms.reshape(width, -1).T.ravel()
    if cells.codes is not None:
        cells.codes = cells.codes.reshape(width, -1).T.ravel()
    return cells
