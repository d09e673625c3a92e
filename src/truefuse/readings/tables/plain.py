"""The quick way through a block of a very wide table: whole rows of nothing but plain numbers."""

from collections.abc import Collection, Sequence
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from truefuse.readings.tables.cells import Cells, Form
from truefuse.readings.tables.database import Database, literal
from truefuse.readings.tables.layout import Rows
from truefuse.readings.tables.numbers import count_forms, decimal_mark, parse_number

SAMPLED_ROWS = 10
_EMPTY = ["", "NA"]  # each more takes time in every cell
_FORMS = {".": Form.POINT, ",": Form.COMMA, "": Form.NUMBER}


def plain_columns(sample: Rows) -> tuple[set[int], str | None]:
    """The columns that begin with plain numbers, and the decimal mark if they leave no doubt."""
    forms = [[parse_number(cell)[1] for cell in column] for column in zip(*sample, strict=False)]
    plain = {at for at, own in enumerate(forms) if at and Form.TEXT not in own}
    return plain, decimal_mark(count_forms(np.array([forms[at] for at in plain], np.int8).ravel()))


def read_plain(
    db: Database,
    source: str,
    width: int,
    numbers: Collection[int],
    mark: str,
    others: Sequence[str],
) -> dict[int, Cells] | None:
    """The columns of `numbers`, or None if the block holds anything that needs a closer look.

    The columns that `others` name are left as text in the table `block`.
    """
    types = {f"c{at}": "DOUBLE" if at in numbers else "VARCHAR" for at in range(width)}
    texts = [name for name, kind in types.items() if kind == "VARCHAR"]
    wanted = ", ".join(dict.fromkeys(["c0", *others, *(f"c{at}" for at in numbers)]))
    try:
        found: dict[str, Any] = db.execute(
            f"""SELECT {wanted} FROM read_csv({source}, columns = {types}, nullstr = {_EMPTY},
            force_not_null = {texts}, decimal_separator = {literal(mark or ".")})"""
        ).fetchnumpy()
    except (duckdb.ConversionException, duckdb.InvalidInputException):
        return None
    if not all(map(str.strip, found["c0"])):  # perhaps an empty row
        return None
    db.register(
        "block", pd.DataFrame({name: found[name] for name in {"c0", *others}}, dtype=object)
    )
    form = _FORMS[mark]
    return {at: Cells.of_numbers(np.ma.filled(found[f"c{at}"], np.nan), form) for at in numbers}
