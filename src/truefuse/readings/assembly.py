"""The first steps: read a log's files, make one long table of them, and join the others."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from truefuse.common.arrays import Bools
from truefuse.common.errors import TruefuseError
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.columns import as_names, natural_order
from truefuse.readings.joining import JoinedFile, find_joined_files, join
from truefuse.readings.lookalikes import merge_lookalikes
from truefuse.readings.tables.cells import Cells, Form
from truefuse.readings.tables.database import one_database
from truefuse.readings.tables.large import VALUE, Columns, Key, Request, Selection, read_columns
from truefuse.readings.tables.layout import (
    Wanted,
    are_protected,
    fold,
    is_value,
    looks_like_date,
    match_column,
    matching,
    no_match,
    node_parts,
    positions,
)
from truefuse.readings.tables.numbers import parse_number
from truefuse.readings.tables.sources import Tables, open_tables
from truefuse.readings.tables.table import InputTable
from truefuse.readings.time_column import find_time

MAX_NODES = 100_000


@dataclass(frozen=True)
class Needs:
    """The columns to read, beside the node and the time."""

    columns: Sequence[str]  # the formula's
    tested: Sequence[str] = ()  # by --where
    optional: Sequence[str] = ()
    categories: Collection[str] = ()
    timed: bool = True  # or else the time is read only for a join
    only: Selection = field(default_factory=dict)


@dataclass
class Assembled:
    """A long table: a row for each node and time."""

    how: ReadOptions  # with what the log showed of its time
    read: Columns
    cells: dict[str, Cells]
    nodes: "pd.Categorical[Any] | None"
    notes: list[str]
    unmatched: dict[str, Bools] = field(default_factory=dict)  # by the joined file's name

    @property
    def time(self) -> Cells:
        return self.read.cells[self.how.time]


def assemble(given: Tables, how: ReadOptions, needs: Needs) -> Assembled:
    with one_database():
        notes: list[str] = []
        names = list(dict.fromkeys([*needs.columns, *needs.tested, *needs.optional]))
        # What the log's shape supplies is no column of its files.
        supplied = {fold(name) for name in (*VALUE * bool(how.columns), how.node_name)}
        in_files = [name for name in names if fold(name) not in supplied]
        others = open_joined(how, in_files)
        offered = {name for name in in_files for t in others if positions(name, t.columns)}
        required = [name for name in in_files if name not in (*offered, *needs.optional)]
        tables = open_log(given, how, required, in_files, needs.timed, notes)

        own = [name for name in in_files if all(positions(name, t.columns) for t in tables)]
        joined_files = find_joined_files(others, [name for name in in_files if name not in own])
        if not how.time and (needs.timed or joined_files):
            how = replace(how, time=find_time(tables[0], bool(how.columns)))
        keys = {name: _key(name, how) for name in names if name in own or name not in in_files}
        if how.node is None and not all(positions(how.node_name, t.columns) for t in tables):
            keys = {name: key for name, key in keys.items() if fold(name) != how.node_name}
        request = Request(
            numbers=list(keys.values()),
            time=how.time if needs.timed or joined_files or how.time in keys.values() else (),
            verbatim=[keys[name] for name in needs.categories if name in keys],
            node=how.node if needs.timed or positions(how.node_name, tables[0].columns) else None,
            node_of_table=file_nodes(tables) if how.node_from_file else None,
            node_columns=_node_columns(tables, how, needs.columns, notes) if how.columns else None,
            only=needs.only,
        )
        read = read_columns(tables, request, how.parsing)
        cells = {name: read.cells[key] for name, key in keys.items()}
        log = Assembled(how, read, cells, _take_nodes(read, how), notes)
        if log.nodes is not None and request.time:
            log.nodes = merge_lookalikes(log.nodes, log.time.values, notes)
        for name in names:
            if log.nodes is not None and fold(name) == fold(how.node_name) and name not in cells:
                cells[name] = _as_cells(log.nodes)
        for other in joined_files:
            _join(log, other, needs)
        log.how = replace(how, date_order=how.date_order or read.date_order)
        return log


def open_joined(how: ReadOptions, names: Sequence[str]) -> list[InputTable]:
    wanted = Wanted(names)
    return [table for given in how.join for table in open_tables(given, how.encoding, wanted)]


def open_log(
    given: Tables,
    how: ReadOptions,
    required: Sequence[str],
    hoped: Sequence[str],
    timed: bool = True,
    notes: list[str] | None = None,
) -> list[InputTable]:
    """The log's tables, each of which has the `required` columns, and its node and time."""

    def frame(columns: Sequence[str]) -> list[str]:
        return [*how.time, *([] if how.node is None else node_parts(how.node, columns))]

    def require(table: InputTable) -> None:
        for name in [*frame(table.columns) * timed, *required]:
            match_column(name, table.columns, table)
        if how.columns and not any(matching(pattern, table.columns) for pattern in how.columns):
            raise no_match(how.columns[0], table.columns, table)

    wanted = Wanted([*frame([]), *hoped], how.columns)
    return open_tables(given, how.encoding, wanted, require, notes)


def _key(name: str, how: ReadOptions) -> Key:
    if how.columns and (fold(name),) == VALUE:
        return VALUE
    return how.time if (fold(name),) == tuple(map(fold, how.time)) else (name,)


def _node_columns(
    tables: list[InputTable], how: ReadOptions, inputs: Sequence[str], notes: list[str]
) -> Callable[[InputTable], list[int]]:
    """The columns that match, but for the time and the formula's inputs."""
    headers = {tuple(table.columns): table for table in tables}
    for pattern in how.columns:
        if not any(matching(pattern, header) for header in headers):
            raise no_match(pattern, tables[0].columns, tables[0])
    taken = [*how.time, *(name for name in inputs if (fold(name),) != VALUE)]
    if how.columns == ("*",) and (
        texts := [n for n in _text_columns(tables[0]) if not positions(n, taken)]
    ):
        notes.append(f"Columns of text are not taken as nodes: {', '.join(texts[:10])}.")
        taken += texts

    def find(table: InputTable) -> list[int]:
        used = {at for name in taken for at in positions(name, table.columns)}
        free = ["" if at in used else name for at, name in enumerate(table.columns)]
        found = {at for pattern in how.columns for at in matching(pattern, free)} - used
        names = pd.Index([table.columns[at] for at in found])
        if names.has_duplicates:
            match_column(names[names.duplicated()][0], table.columns, table)
        if not found:
            raise TruefuseError(f"{table}: --columns matches only the time or the formula's inputs")
        return sorted(found, key=lambda at: natural_order(table.columns[at]))

    return find


def _text_columns(table: InputTable) -> list[str]:
    sample, names = table.sample(), []
    for at, name in enumerate(table.columns):
        cells = (row[at] for row in sample if len(row) > at)
        if name and sample and all(_is_word(cell) for cell in cells):
            names.append(name)
    return names


def _is_word(cell: str) -> bool:
    return looks_like_date(cell) or (not is_value(cell) and parse_number(cell)[1] == Form.TEXT)


def file_nodes(tables: Sequence[InputTable]) -> Callable[[InputTable], str]:
    """Files' names; or, if those are all the same, their sheets' or their folders'."""
    if not all(table.file for table in tables):
        raise TruefuseError("a data frame has no file to name its node; give node= or columns=")
    namings: list[Callable[[InputTable], str]] = [
        lambda table: table.file.stem if table.file else "",
        lambda table: table.sheet,
        lambda table: str(table).replace("\\", "/").rpartition("/")[0].rpartition("/")[2],
    ]
    return next((name for name in namings if len(set(map(name, tables))) > 1), namings[0])


def _take_nodes(read: Columns, how: ReadOptions) -> "pd.Categorical[Any] | None":
    labels, read.nodes = read.nodes, None
    if labels is None:
        return None
    if len(set(labels.texts) - {""}) > MAX_NODES:
        raise TruefuseError(f"column {how.node_name!r} names more than {MAX_NODES:,} nodes")
    protected = are_protected(labels.texts)
    return as_names([name[protected:] for name in labels.texts], labels.codes)


def _as_cells(nodes: "pd.Categorical[Any]") -> Cells:
    forms = np.where(nodes.codes < 0, Form.MISSING, Form.TEXT).astype(np.int8)
    codes = np.asarray(nodes.codes, dtype=np.int32)
    return Cells(np.full(len(forms), np.nan), forms, codes, nodes.categories.tolist())


def _join(log: Assembled, other: JoinedFile, needs: Needs) -> None:
    joined = join(other, log.time, log.nodes, log.how, log.read.date_order, needs.categories)
    log.cells |= joined.cells
    log.unmatched[other.name] = joined.unmatched_rows
    log.notes += joined.notes
