"""Tables that are held whole, with typed cells: data frames, sheets and JSON Lines."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, Self

import msgspec
import numpy as np
import pandas as pd

from truefuse.common.arrays import Ints
from truefuse.common.errors import TruefuseError
from truefuse.readings.tables import dates
from truefuse.readings.tables.cells import Cells, Form, label_cells
from truefuse.readings.tables.files import File
from truefuse.readings.tables.layout import HEAD_ROWS, Rows, cell_text
from truefuse.readings.tables.series_lists import series_frame
from truefuse.readings.tables.table import CUT_OFF, NOT_JSON, InputTable, Piece, Place

_COMMENTS = ("#", "//", "```")
_JSON_DAMAGE = (msgspec.DecodeError, RecursionError, UnicodeError)


class FrameTable(InputTable):
    def __init__(
        self,
        frame: pd.DataFrame,
        file: File | None = None,
        sheet: str = "",
        damaged: dict[str, Ints] | None = None,
    ) -> None:
        self.damaged = damaged or {}
        self.series = [frame.iloc[:, at] for at in range(frame.shape[1])]
        header = [
            " ".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)
            for name in frame.columns
        ]
        for level in reversed(range(frame.index.nlevels)):
            index, name = frame.index.get_level_values(level), frame.index.names[level]
            if str(name) not in header and (name is not None or index.dtype.kind in "MmO"):
                self.series.insert(0, pd.Series(index))
                header.insert(0, "" if name is None else str(name))
        if frame.columns.nlevels > 1:
            index_titles = [("",) * frame.columns.nlevels] * (len(header) - frame.shape[1])
            self.titles = (*index_titles, *(tuple(map(str, name)) for name in frame.columns))
        self.rows = len(frame)
        super().__init__(file, header, sheet)

    def sample(self) -> Rows:
        columns = [_texts(column.iloc[:HEAD_ROWS]) for column in self.series]
        return [list(row) for row in zip(*columns, strict=True)]

    def read(
        self, alike: Sequence[Self], columns: Sequence[Place], labels: Sequence[Place]
    ) -> Iterator[Piece]:
        piece = typed_piece(self.series, self.rows, columns, labels)
        piece.ends, piece.damaged = np.array([self.rows]), self.damaged
        yield piece


def typed_piece(series: Any, rows: int, columns: Sequence[Place], labels: Sequence[Place]) -> Piece:
    """`series` gives the column at each position."""

    def column(place: Place) -> "pd.Series[Any]":
        if len(place) == 1:
            return pd.Series(series[place[0]], copy=False)
        first, *rest = (_texts(series[at]) for at in place)
        days = [text.removesuffix(" 00:00:00") for text in first]
        # A spreadsheet's hour may come on a day of its own choosing.
        rest = [
            [text.rpartition(" ")[2] if text[4:5] == "-" else text for text in part]
            for part in rest
        ]
        return pd.Series(list(map(" ".join, zip(days, *rest, strict=True))), dtype=object)

    return Piece(
        rows,
        [_typed_cells(column(place)) for place in columns],
        [label_cells(_hashable(column(place))) for place in labels],
    )


def _texts(column: "pd.Series[Any]") -> list[str]:
    picks, distinct = pd.factorize(_hashable(column))
    texts = [*map(text_of, distinct), ""]
    return [texts[pick] for pick in picks.tolist()]


def text_of(cell: object) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".removesuffix(".000000")
    return cell_text(cell)


def _hashable(column: "pd.Series[Any]") -> "pd.Series[Any]":
    if column.dtype == object and pd.api.types.infer_dtype(column).startswith(("mixed", "unknown")):
        return column.map(lambda cell: cell if pd.api.types.is_hashable(cell) else str(cell))
    return column


def _typed_cells(column: "pd.Series[Any]") -> Cells:
    if pd.api.types.is_datetime64_any_dtype(column):
        zoned = isinstance(column.dtype, pd.DatetimeTZDtype)
        return Cells.of_numbers(dates.seconds(column), Form.DATE if zoned else Form.LOCAL_DATE)
    if pd.api.types.is_timedelta64_dtype(column):
        return Cells.of_numbers(column.dt.total_seconds().to_numpy(), Form.ELAPSED)
    if pd.api.types.is_numeric_dtype(column) and column.dtype.kind != "c":
        numbers = column.to_numpy(dtype=float, na_value=np.nan).view()
        numbers.flags.writeable = False  # it may be the user's own array, to be copied if changed
        return Cells.of_numbers(numbers)
    picks, index = pd.factorize(_hashable(column))
    values, forms = np.full(len(index) + 1, np.nan), np.full(len(index) + 1, Form.TEXT)
    texts = [""] * len(values)  # a pick of −1, for no value, finds the last
    for at, cell in enumerate(index):
        if isinstance(cell, int | float | Decimal | np.integer | np.floating):
            # As a Decimal, an integer beyond any float becomes infinite.
            values[at], forms[at] = (
                float(Decimal(cell) if isinstance(cell, int) else cell),
                Form.NUMBER,
            )
        elif isinstance(cell, timedelta):
            values[at], forms[at] = cell.total_seconds(), Form.ELAPSED
        else:
            texts[at] = cell.isoformat() if isinstance(cell, date) else cell_text(cell)
    forms[-1] = Form.MISSING
    return Cells.of(values, forms, texts).take(picks)


def is_json(head: Sequence[str]) -> bool:
    lines = [line[:100] for line in head if not line.startswith(_COMMENTS)]
    return "".join("".join(lines).split()).startswith(('{"', '[{"', "{}"))


def json_table(file: File, encoding: str) -> InputTable:
    """An object on each line, or one array of them. A key inside another is `outer.inner`."""
    with file.text(encoding) as stream:
        text = stream.read().removeprefix("\ufeff").strip("\0 \t\n")
    try:
        records = _json_records(text)
    except _JSON_DAMAGE as error:
        raise TruefuseError(f"{file} is damaged: {error}") from None
    if (series := series_frame(records) if _may_be_series(records) else None) is not None:
        return FrameTable(series, file)
    broken = np.flatnonzero([not isinstance(record, dict) for record in records])
    if len(broken) == len(records):
        raise TruefuseError(f"{file} is not JSON Lines: no line holds a whole object")
    flat = [_flatten(record) if isinstance(record, dict) else {} for record in records]
    last = broken == len(records) - 1
    frame = pd.DataFrame(flat, dtype=object).infer_objects()
    return FrameTable(frame, file, damaged={CUT_OFF: broken[last], NOT_JSON: broken[~last]})


def _json_records(text: str) -> list[Any]:
    if text[0] == "[":
        return list(msgspec.json.decode(text))
    with suppress(*_JSON_DAMAGE):  # one object, perhaps over many lines
        return [msgspec.json.decode(text)]
    return list(_json_lines(text))


def _may_be_series(records: list[Any]) -> bool:
    """Records that have their own times are a log as they stand."""
    first = records[0] if records and isinstance(records[0], dict) else {}
    return len(records) == 1 or not any(isinstance(cell, int | float) for cell in first.values())


def _json_lines(text: str) -> Iterator[object]:
    import json  # for the NaN that Python writes, which is not JSON

    decode = msgspec.json.Decoder().decode
    for line in filter(str.strip, text.split("\n")):
        if line.startswith(_COMMENTS):
            continue
        record = None
        try:
            record = decode(line)
        except _JSON_DAMAGE:
            with suppress(ValueError, RecursionError):
                record = json.loads(line.strip("\ufeff\0, \t"))
        yield record


def _flatten(record: dict[str, Any], depth: int = 8) -> dict[str, Any]:
    if not depth or dict not in map(type, record.values()):
        return record
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{name}": inner for name, inner in _flatten(value, depth - 1).items()}
        else:
            flat[key] = value
    return flat
