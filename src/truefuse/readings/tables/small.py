"""Tables small enough to hold as text: links, addresses."""

import csv
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from truefuse.common.errors import TruefuseError
from truefuse.readings.tables.files import File, members
from truefuse.readings.tables.layout import (
    HEAD_ROWS,
    SEPARATORS,
    SPACES,
    Rows,
    Wanted,
    body_sample,
    cell_text,
    is_value,
    match_column,
)

MAX_ROWS = 10_000_000


def read_table(path: str | Path, columns: Sequence[str] = ()) -> dict[str, list[str]]:
    """Read a small table as text: the name of each column → its cells.

    The file is CSV with any usual separator (plain or packed), Excel or Parquet. Titles above the
    header and empty rows are left out, cells are stripped, and a missing cell is "".

    With `columns`, the header is the row that names them, in any letter case, and only those are
    returned, spelt as asked. Without, every column is returned, in the file's order.
    """
    header, *body = (row for row in read_rows(Path(path), columns) if any(row))
    names = columns or [name for name in header if name]
    positions = {name: match_column(name, header, path) for name in names}
    return {
        name: [row[at] if at < len(row) else "" for row in body] for name, at in positions.items()
    }


def read_rows(path: Path, columns: Sequence[str] = (), narrow: bool = False) -> Rows:
    """The header and every row below it, the empty ones included. `narrow` allows one column."""
    file, *others = members(path)
    if others:
        raise TruefuseError(f"{path} holds {len(others) + 1} files, where one table is needed")
    file.verify()
    if file.kind == "parquet":
        return _parquet_rows(file)
    if file.kind == "excel":
        from truefuse.readings.tables.workbooks import sheets

        parts = {
            name: [list(map(cell_text, row)) for row in rows] for name, rows in sheets(file).items()
        }
        sheet, start = _find_header(file, parts, columns, narrow)
        return parts[sheet][start:]
    with file.text() as stream:
        lines = [line.removeprefix("\ufeff") for line in islice(stream, MAX_ROWS + 1)]
        if len(lines) > MAX_ROWS:
            raise TruefuseError(f"{path} has more than {MAX_ROWS:,} rows")
        parts = {mark: _split(lines[:HEAD_ROWS], mark) for mark in SEPARATORS + SPACES}
        separator, start = _find_header(file, parts, columns, narrow)
        return _split(lines, separator)[start:]


def _split(lines: list[str], separator: str) -> Rows:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [list(map(cell_text, row)) for row in rows]


def _find_header(
    file: File, parts: dict[str, Rows], columns: Sequence[str], narrow: bool
) -> tuple[str, int]:
    """The first row that names the most columns; or else the first that is as full as most rows.

    A log's header stands out as names above numbers, but these tables are names throughout.
    """
    wanted, best, most = Wanted(columns), None, 0.0
    for part, rows in parts.items():
        filled = [sum(map(bool, row)) for row in rows[:HEAD_ROWS]]
        if widths := Counter(count for count in filled if count > 1):
            usual = max(widths, key=lambda width: (widths[width], width))
            # Spaces also occur inside names, so they separate only where nothing else does.
            if (score := 0.5 if part == SPACES else widths.total() + usual / 1000) > most:
                number = next(i for i, count in enumerate(filled) if count >= usual)
                # A last column without a name does not make the header a title.
                if number and filled[number - 1] == usual - 1 > 1:
                    number -= 1
                best, most = (part, number), score
    # Numbers above a row of several cells are no titles: that row has a decimal comma.
    titles = parts[best[0]][: best[1]] if best else []
    cut = len(titles) > 1 and all(row and is_value(row[0]) for row in titles[1:])
    if narrow and (cut or not any(body_sample(rows[1:HEAD_ROWS]) for rows in parts.values())):
        best = next(((part, 0) for part, rows in parts.items() if any(map(any, rows))), None)
    most = 0
    for part, rows in parts.items():
        for number, row in enumerate(rows[:HEAD_ROWS]):
            if (found := wanted.found_in(row)) > most:
                best, most = (part, number), found
    if best is None:
        raise TruefuseError(f"{file} holds no table of two or more columns under a header")
    return best


def _parquet_rows(file: File) -> Rows:
    from truefuse.readings.tables.parquet import ParquetTable

    table = ParquetTable(file)
    rows = [table.header]
    for piece in table.read([table], [], [(at,) for at in range(len(table.header))]):
        rows += map(list, zip(*(cells.as_texts() for cells in piece.labels), strict=True))
    return rows
