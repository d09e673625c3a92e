"""Parquet files, read by DuckDB."""

import base64
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import pandas as pd

from truefuse.common.errors import writing_to
from truefuse.readings.tables.database import Database, connect, exact_path, literal, quoted
from truefuse.readings.tables.files import File
from truefuse.readings.tables.frames import FrameTable, typed_piece
from truefuse.readings.tables.layout import HEAD_ROWS, Rows
from truefuse.readings.tables.table import InputTable, Piece, Place

PIECE_VECTORS = 128  # of 2,048 rows each
_ARROW_DURATION = 18  # in the union `Type` of Arrow's Schema.fbs


class ParquetTable(InputTable):
    def __init__(self, file: File) -> None:
        self.source = file
        with self._opened() as (db, path):
            table = db.sql(f"FROM read_parquet({path})")
            schema = db.execute(
                f"SELECT value FROM parquet_kv_metadata({path}) WHERE key = 'ARROW:schema'::BLOB"
            ).fetchone()
            ticks = _durations(schema[0]) if schema else {}
            self.names, self.kinds = table.columns, [kind.id for kind in table.types]
        self.selected = [
            f"to_microseconds(round({quoted(name)} / {ticks[at] / 1e6}::DOUBLE)::BIGINT)"
            if at in ticks and kind == "bigint"
            else f"{quoted(name)}::VARCHAR"
            if kind == "uuid"
            else quoted(name)
            for at, (name, kind) in enumerate(zip(self.names, self.kinds, strict=True))
        ]
        super().__init__(file, ["" if name == "__index_level_0__" else name for name in self.names])

    def sample(self) -> Rows:
        with self._opened() as (db, path):
            query = f"SELECT {', '.join(self.selected)} FROM read_parquet({path}) LIMIT {HEAD_ROWS}"
            return FrameTable(db.execute(query).df()).sample()

    def read(
        self, alike: Sequence[Self], columns: Sequence[Place], labels: Sequence[Place]
    ) -> Iterator[Piece]:
        # Names are fetched apart from numbers: as a float, a long decimal loses digits.
        wanted = {at: self.selected[at] for place in columns for at in place}
        for (at,) in labels:
            exact = self.kinds[at] in ("decimal", "hugeint", "uhugeint")
            wanted[~at] = self.selected[at] + "::VARCHAR" * exact
        with self._opened() as (db, path):
            db.execute(f"SELECT {', '.join(wanted.values())} FROM read_parquet({path})")
            while len(frame := db.fetch_df_chunk(PIECE_VECTORS)):
                series = {at: _plain(frame.iloc[:, i]) for i, at in enumerate(wanted)}
                yield typed_piece(series, len(frame), columns, [(~at,) for (at,) in labels])
        last = typed_piece(
            dict.fromkeys(wanted, pd.Series([], dtype=float)),
            0,
            columns,
            [(~at,) for (at,) in labels],
        )
        last.ends = np.array([0])
        yield last

    @contextmanager
    def _opened(self) -> Iterator[tuple[Database, str]]:
        with connect(self.source) as db, TemporaryDirectory(prefix="truefuse-") as folder:
            path = self.source.path
            with path.open("rb") as stream:
                if stream.read(4) != b"PAR1":  # it is in an archive, or compressed
                    with writing_to(path := Path(folder) / "table.parquet"):
                        path.write_bytes(self.source.read())
            yield db, literal(exact_path(path))


def _plain(column: "pd.Series") -> "pd.Series":
    if column.dtype == object and any(isinstance(cell, bytearray) for cell in column.dropna()[:1]):
        return column.map(bytes, na_action="ignore")
    return column


def _durations(encoded: bytes) -> dict[int, int]:
    """The ticks in a second of each column that holds durations.

    Parquet has no such type. Arrow writes them as integers, and keeps the unit in its own
    schema: a FlatBuffers message, of which this follows Message.header, Schema.fields, Field.type.
    """

    def number(kind: str, at: int) -> int:
        return int(struct.unpack_from(f"<{kind}", message, at)[0])

    def slot(table: int, index: int) -> int:
        """Where a table's field is, or 0 if it has its default."""
        slots = table - number("i", table)
        offset = number("H", slots + 4 + 2 * index) if 4 + 2 * index < number("H", slots) else 0
        return offset and table + offset

    def follow(at: int) -> int:
        return at + number("I", at)

    try:
        message = base64.b64decode(encoded)[8:]
        fields, ticks = follow(slot(follow(slot(follow(0), 2)), 1)), {}
        for at in range(number("I", fields)):
            field = follow(fields + 4 + 4 * at)
            if slot(field, 2) and number("B", slot(field, 2)) == _ARROW_DURATION:
                unit = slot(follow(slot(field, 3)), 0)
                ticks[at] = 1000 ** ((number("h", unit) if unit else 1) % 4)
    except (ValueError, struct.error):
        return {}
    return ticks
