"""What a log holds, before anything is known of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from msgspec.structs import replace

from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.assembly import Needs, assemble, open_log
from truefuse.readings.columns import as_categories
from truefuse.readings.tables.database import one_database
from truefuse.readings.tables.layout import is_value, looks_like_date, positions
from truefuse.readings.tables.numbers import MISSING
from truefuse.readings.tables.sources import Tables
from truefuse.readings.time_column import find_time


@dataclass(frozen=True)
class Survey:
    """The columns that every file has, sorted by what their first rows hold."""

    time: tuple[str, ...]
    numbers: list[str]  # also those that begin empty
    labels: list[str]
    files: list[str]  # the names that --node-from-file would give


def survey(given: Tables, how: ReadOptions) -> Survey:
    with one_database():
        tables = open_log(given, how, [], [how.value] if how.value else [])
        # A workbook's other sheets, and an archive's other files, hold less than its log.
        samples = [table.sample() for table in tables[:20]]
        sample = max(samples, key=len)
        first = tables[samples.index(sample)]
        time = how.time or find_time(first, wide=True)
    tables = [table for table in tables if all(positions(name, table.columns) for name in time)]
    headers = {tuple(table.columns) for table in tables}
    taken = {at for name in time for at in positions(name, first.columns)}
    numbers, labels = list[str](), list[str]()
    for at, name in enumerate(first.columns):
        if name and at not in taken and all(header.count(name) == 1 for header in headers):
            cells = [
                row[at] for row in sample if len(row) > at and row[at].casefold() not in MISSING
            ]
            count = sum(is_value(cell) and not looks_like_date(cell) for cell in cells)
            (numbers if 2 * count >= len(cells) else labels).append(name)
    return Survey(time, numbers, labels, [table.file.stem for table in tables if table.file])


def read_frame(given: Tables, how: ReadOptions, names: Sequence[str]) -> pd.DataFrame:
    """Some columns as they stand in the files, as floats or as categories; no row is skipped."""
    plain = replace(how, node=None, columns=(), node_from_file=False, join=())
    log = assemble(given, plain, Needs(names, timed=False))
    cells = {name: log.cells[name] for name in names}
    return pd.DataFrame(
        {name: as_categories(c) if c.is_mostly_text else c.values for name, c in cells.items()}
    )
