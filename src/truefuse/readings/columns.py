"""What a column is to the formula or to --where: numbers, or the names of categories."""

import re
from typing import Any

import numpy as np
import pandas as pd

from truefuse.readings.tables.cells import Cells
from truefuse.readings.tables.layout import cell_text
from truefuse.readings.tables.zones import moments


def as_categories(cells: Cells) -> "pd.Categorical[Any]":
    """Every cell as a name, in natural order; numbers stay numbers if there is no text."""
    picks, distinct = pd.factorize(cells.values, sort=True)
    if not cells.texts or cells.codes is None:
        whole = (distinct % 1 == 0).all() and (np.abs(distinct) < 2**53).all()
        return pd.Categorical.from_codes(picks, pd.Index(distinct.astype(int if whole else float)))
    names = [*cells.texts, *map(cell_text, distinct.tolist()), ""]
    picks = np.where(cells.is_text, cells.codes, np.where(picks < 0, -1, picks + len(cells.texts)))
    return as_names(names, picks)


def as_names(texts: list[str], picks: Any) -> "pd.Categorical[Any]":
    """`texts[picks]`, with the names in natural order (s2 before s10) and "" as missing."""
    names = sorted(set(texts) - {""}, key=natural_order)
    index = pd.Index(names, dtype=object)
    return pd.Categorical.from_codes(index.get_indexer(pd.Index(texts, dtype=object))[picks], index)


def natural_order(name: str) -> tuple[list[str], str]:
    parts = re.split(r"([0-9]+)", name)
    return [part.zfill(30) if i % 2 else part for i, part in enumerate(parts)], name


def for_condition(cells: Cells) -> Any:
    if cells.is_dated:
        return moments(cells.values)
    return np.asarray(as_categories(cells), dtype=object) if cells.is_mostly_text else cells.values
