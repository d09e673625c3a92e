"""Opening a log to be read whole: which tables belong to it, and which column is the time."""

from collections.abc import Sequence

from msgspec.structs import replace

from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.own_times import OWN_TIME, split_by_time
from truefuse.readings.tables.cached import CachedTable
from truefuse.readings.tables.large import Key, alike_runs
from truefuse.readings.tables.layout import Wanted, match_column, positions
from truefuse.readings.tables.sources import Opened, Tables, open_tables
from truefuse.readings.tables.table import InputTable
from truefuse.readings.time_column import choose_time

# A file with no time and under this share of the largest one's size describes the sensors.
SIDE_FILE_SHARE = 0.05


def open_cached(
    given: Tables, how: ReadOptions, names: Sequence[str] = ()
) -> tuple[Opened, ReadOptions]:
    """The log's tables, and the options with its time. `names` help to find the header."""
    if isinstance(given, Opened):
        return given, how
    notes: list[str] = []
    wanted = Wanted([*how.time, *how.naming_columns([]), *names], how.columns)
    tables = open_tables(given, how.encoding, wanted, notes=notes)
    if not how.node and how.time[:1] in ((), (OWN_TIME,)):
        parts = [part for table in tables for part in split_by_time(table)]
        notes += ["Each sensor's readings take the times beside them."] * (len(parts) > len(tables))
        tables = parts
    main = max(tables, key=lambda table: (wanted.found_in(table.columns), *_size(table)))
    how = replace(how, time=how.time or choose_time(main, notes))
    timed = []
    for table in tables:
        is_side_table = _is_side_table(table, main)
        if is_side_table and not all(positions(name, table.columns) for name in how.time):
            name = f"The sheet {table.sheet}" if table.sheet else table.file and table.file.name
            notes.append(f"{name} is left out, as it has no column {how.time[0]}.")
        else:
            timed.append(CachedTable(table, _place(how.time, table)))
    return Opened(timed, notes), how


def fetch(log: Opened, time: Key, numbers: Sequence[str], labels: Sequence[str] = ()) -> None:
    """Read in one pass what will be asked for, of the columns that each table has."""
    for run in alike_runs(log.tables):
        first, cached = run[0], [table for table in run if isinstance(table, CachedTable)]
        exact = {name: (at,) for at, name in enumerate(first.columns)}
        columns, named = (
            [
                place
                for name in names
                for place in ([exact[name]] if name in exact else _found(name, first))
            ]
            for names in (numbers, labels)
        )
        cached[0].fetch(cached, [_place(time, first), *columns], named)


def _found(name: str, table: InputTable) -> list[tuple[int]]:
    return [(at,) for at in positions(name, table.columns)[:1]]


def _place(key: Key, table: InputTable) -> tuple[int, ...]:
    return tuple(match_column(name, table.columns, table) for name in key)


def _size(table: InputTable) -> tuple[int, int]:
    return table.file.size if table.file else 0, len(table.sample()) if table.sheet else 0


def _is_side_table(table: InputTable, main: InputTable) -> bool:
    """Another sheet or member of the log's own file, or a small file of another kind."""
    if table is main or not (table.file and main.file):
        return False
    shared = set(table.columns) & set(main.columns)
    small = table.file.size < SIDE_FILE_SHARE * main.file.size
    return bool(table.sheet) or (small and 2 * len(shared) < len(table.columns))
