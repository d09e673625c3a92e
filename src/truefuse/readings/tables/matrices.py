"""Tables of plain numbers: recorded regressors, combination matrices."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.common.errors import TruefuseError
from truefuse.readings.tables.layout import match_column
from truefuse.readings.tables.small import read_rows

_DECIMAL_COMMA = re.compile(r"[+-]?(0,\d+|\d+,(\d{1,2}|\d{4,}))([eE].*)?")  # not as in 1,234


def read_matrix(
    path: str | Path, columns: Sequence[str] = (), label: str | None = None
) -> tuple[Floats, list[str]]:
    """The numbers in `columns`, or in all but `label`; and the text in the column `label`.

    The header may be left out if no column is named.
    """
    named = [*columns, *filter(None, [label])]
    rows = [row for row in read_rows(Path(path), named, narrow=True) if any(row)]
    header = rows[0]
    counted = len(header) > 2 and header == list(map(str, range(len(header))))  # as pandas writes
    if (
        named
        or counted
        or not header[0]
        or not all(_is_number(cell.replace(",", ".")) for cell in header if cell)
    ):
        rows = rows[1:]
    if not rows:
        raise TruefuseError(f"{path} has no rows of numbers")
    if any(any(row[len(header) :]) for row in rows):
        raise TruefuseError(
            f"{path} has rows with more cells than its first; "
            "is a comma both the separator and the decimal mark?"
        )
    labelled = match_column(label, header, path) if label else None
    wanted = [match_column(name, header, path) for name in columns]
    wanted = wanted or [at for at, name in enumerate(header) if name and at != labelled]
    rows = [row + [""] * (len(header) - len(row)) for row in rows]
    cells = [row[at] for row in rows for at in wanted]
    if any(_DECIMAL_COMMA.fullmatch(cell) for cell in cells if "," in cell):
        cells = [cell.replace(",", ".") for cell in cells]
    for place, cell in enumerate(cells):
        if not _is_number(cell):
            row, column = divmod(place, len(wanted))
            raise TruefuseError(
                f"{path}: {cell!r:.40} in row {row + 1:,} of the data, "
                f"column {wanted[column] + 1}, is not a finite number"
                + "; if that column is not wanted, remove it or name the others"
                * (not row)
            )
    numbers = np.array(cells, dtype=np.float64).reshape(len(rows), len(wanted))
    return numbers, [] if labelled is None else [row[labelled] for row in rows]


def _is_number(text: str) -> bool:
    try:
        return abs(float(text)) < np.inf
    except ValueError:
        return False
