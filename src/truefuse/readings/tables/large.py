"""Tables of any size, end to end, as columns of numbers, times and names."""

import codecs
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import groupby, pairwise

import numpy as np

from truefuse.common.arrays import Ints
from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.readings.tables import dates, times, zones
from truefuse.readings.tables.cells import (
    Cells,
    Form,
    concatenate,
    interleave,
    joined_labels,
    labels,
    usual_spellings,
)
from truefuse.readings.tables.headers import sensor_names
from truefuse.readings.tables.layout import match_column, node_parts
from truefuse.readings.tables.numbers import (
    count_forms,
    decimal_mark,
    mark_in_doubt,
    parse_numbers,
    read_units,
    thousands,
)
from truefuse.readings.tables.table import InputTable, Place

MAX_ROWS = 500_000_000

# A column to read: one name, or several whose cells are joined by spaces, as a date and an hour.
Key = tuple[str, ...]
VALUE: Key = ("value",)  # of a wide table: the cells of all its nodes' columns
# For columns of names: the positions, among each one's different names, of the rows to keep.
Selection = Mapping[str, Callable[[list[str]], list[int]]]


class NoRowsChosenError(TruefuseError):
    pass


@dataclass(frozen=True)
class ParseOptions:
    """What settles a file that could be read in two ways. None leaves it to the file."""

    decimal: str | None = None
    date_order: str | None = None
    encoding: str = "utf-8"
    timezone: str | None = None
    likely_order: str | None = None  # of day and month, if the file does not show one
    expect_dates: bool = False

    def __post_init__(self) -> None:
        for kind, value, valid in (
            ("decimal mark", self.decimal, (".", ",")),
            ("date order", self.date_order, dates.DAY_FORMATS),
        ):
            if value is not None and value not in valid:
                raise unknown_name(kind, value, valid)
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except (LookupError, ValueError):
            raise TruefuseError(
                f"unknown encoding {self.encoding!r}; give one of Python's, such as cp1252"
            ) from None
        if self.timezone is not None:
            zones.find_zone(self.timezone)

    @property
    def suggests_dates(self) -> bool:
        return self.expect_dates or bool(self.timezone or self.date_order)


@dataclass(frozen=True)
class Request:
    """What to read. Cells that are not what was asked for stay, as missing or as text."""

    numbers: Sequence[Key] = ()
    time: Key = ()  # read as dates or as numbers
    verbatim: Collection[Key] = ()  # of `numbers`, those in which `10 kV` is a name
    node: str | None = None  # the column of names
    node_of_table: Callable[[InputTable], str] | None = None
    node_columns: Callable[[InputTable], list[int]] | None = None  # each gives a row of `VALUE`
    only: Selection = field(default_factory=dict)


@dataclass
class Origin:
    """Where rows come from. A row of a wide table gives one for each of its nodes' columns."""

    tables: Sequence[InputTable]
    bounds: Ints  # table i has the rows from bounds[i] up to bounds[i + 1]
    stacked: list[list[int]]  # each table's nodes' columns, if it is wide
    marks: list[str] = field(default_factory=list)  # each table's decimal mark
    response: str = ""  # the column of readings
    unit: str = ""  # written beside each of them
    # If only some rows are kept: the place of each among all, and the bounds of all.
    kept: tuple[Ints, Ints] | None = None

    @property
    def table_rows(self) -> Ints:
        """How many rows each table has under its header."""
        widths = [len(columns) or 1 for columns in self.stacked]
        return np.asarray(np.diff(self.kept[1] if self.kept else self.bounds) // widths)

    @property
    def names(self) -> list[str]:
        files = {str(table): table.file.name if table.file else str(table) for table in self.tables}
        apart = len(set(files.values())) == len(files)
        return [files[str(table)] if apart else str(table) for table in self.tables]

    def locate(self, rows: Ints) -> tuple[Ints, Ints]:
        """The table of each row, and its number under that table's header, from 1."""
        rows, bounds = (self.kept[0][rows], self.kept[1]) if self.kept else (rows, self.bounds)
        table = np.searchsorted(bounds, rows, side="right") - 1
        widths = np.array([len(columns) or 1 for columns in self.stacked])
        return table, (rows - bounds[table]) // widths[table] + 1

    def place(self, row: int) -> str:
        (at,), (number,) = self.locate(np.array([row]))
        sheet = f", sheet {self.tables[at].sheet}" if self.tables[at].sheet else ""
        return f"{self.names[at]}{sheet}, data row {number:,}"


@dataclass
class Columns:
    cells: dict[Key, Cells]
    nodes: Cells | None
    origin: Origin
    damaged: dict[str, Ints]
    date_order: str | None = None


def alike_runs(tables: Sequence[InputTable]) -> Iterator[list[InputTable]]:
    return (list(run) for _, run in groupby(tables, key=lambda table: table.likeness))


def read_columns(tables: Sequence[InputTable], request: Request, parsing: ParseOptions) -> Columns:
    table = _gather(tables, request)
    if request.only:
        _select(table, request.only)
    for key, cells in table.cells.items():
        if key != request.time and key not in request.verbatim:
            read_units(cells)
    _settle_marks(table, parsing.decimal)
    if request.time:
        _settle_times(table, request.time, parsing)
    return table


def _gather(tables: Sequence[InputTable], request: Request) -> Columns:
    keys = list(dict.fromkeys([*filter(None, [request.time]), *request.numbers]))
    shared = [key for key in keys if not (request.node_columns and key == VALUE)]
    cells: dict[Key, list[Cells]] = {key: [] for key in keys}
    nodes: list[Cells] = []
    damaged: dict[str, list[Ints]] = {}
    rows, bounds, stacked = 0, [0], []
    for run in alike_runs(tables):
        first = run[0]
        wide = request.node_columns(first) if request.node_columns else []
        width = len(wide) or 1
        stacked += [wide] * len(run)
        places = [_place(key, first) for key in shared] + [(at,) for at in wide]
        parts = [] if request.node is None else node_parts(request.node, first.columns)
        named = [_place((name,), first) for name in parts]
        for piece in first.read(run, places, named):
            repeated = np.arange(piece.rows * width) // width if wide else None
            for key, part in zip(shared, piece.cells, strict=False):
                if not piece.parsed:
                    part.reread(dates.parse_times if key == request.time else parse_numbers)
                cells[key].append(part.take(repeated) if wide else part)
            if wide:
                if VALUE in cells:
                    readings = interleave(VALUE[0], piece.cells[len(shared) :])
                    cells[VALUE].append(
                        readings if piece.parsed else readings.reread(parse_numbers)
                    )
                picks = np.tile(np.arange(width, dtype=np.int32), piece.rows)
                nodes.append(labels(sensor_names(first.columns, first.titles, wide), picks))
            nodes += [reduce(joined_labels, piece.labels)] if named else []
            for reason, found in piece.damaged.items():
                damaged_rows = np.add.outer(rows + found * width, np.arange(width)).ravel()
                damaged.setdefault(reason, []).append(damaged_rows)
            bounds += (rows + piece.ends * width).tolist()
            rows += piece.rows * width
            if rows > MAX_ROWS:
                raise TruefuseError(f"the log has more than {MAX_ROWS:,} rows")
    origin = Origin(tables, np.array(bounds), stacked)
    if not rows:
        raise TruefuseError(f"there are no rows under the header of {origin.names[0]}")
    if request.node_of_table:
        picks = np.repeat(np.arange(len(tables), dtype=np.int32), np.diff(bounds))
        nodes = [labels([request.node_of_table(table) for table in tables], picks)]
    return Columns(
        {key: concatenate(key[0], parts) for key, parts in cells.items()},
        concatenate(request.node or "node", nodes) if nodes else None,
        origin,
        {reason: np.concatenate(parts) for reason, parts in damaged.items()},
    )


def _select(table: Columns, only: Selection) -> None:
    origin = table.origin
    keep = np.ones(origin.bounds[-1], dtype=bool)
    for name, choose in only.items():
        names = _gather(origin.tables, Request(node=name)).nodes
        assert names is not None and names.codes is not None
        texts = usual_spellings(names)
        distinct = list(dict.fromkeys(texts))
        chosen = {distinct[at] for at in choose(distinct)}
        keep &= np.array([text in chosen for text in texts])[names.codes]
    rows = np.flatnonzero(keep)
    if not len(rows):
        raise NoRowsChosenError(f"no row of {origin.names[0]} has the chosen {' and '.join(only)}")
    table.cells = {key: cells.take(rows) for key, cells in table.cells.items()}
    table.nodes = table.nodes and table.nodes.take(rows)
    table.damaged = {why: np.searchsorted(rows, at[keep[at]]) for why, at in table.damaged.items()}
    origin.kept, origin.bounds = (rows, origin.bounds), np.searchsorted(rows, origin.bounds)


def _place(key: Key, table: InputTable) -> Place:
    return tuple(match_column(name, table.columns, table) for name in key)


def _settle_marks(table: Columns, given: str | None) -> None:
    """Read 1,234 as the rest of its column shows, or else of its file, or else of the log."""
    origin = table.origin
    spans = list(pairwise(origin.bounds))
    counts = np.array(
        [[count_forms(cells.forms[a:b]) for cells in table.cells.values()] for a, b in spans]
    ).reshape(len(spans), -1, len(Form))
    in_log = counts.sum(axis=(0, 1))
    for (start, end), in_file, source in zip(spans, counts, origin.tables, strict=True):
        origin.marks.append(
            given or decimal_mark(in_file.sum(axis=0), in_log, source.forms_seen) or "."
        )
        for (key, cells), own in zip(table.cells.items(), in_file, strict=True):
            mark = given or decimal_mark(own, in_file.sum(axis=0), in_log, source.forms_seen)
            for form, sure in thousands(own, mark, source.separator).items():
                rows = start + np.flatnonzero(cells.forms[start:end] == form)
                if not sure:
                    doubt = mark_in_doubt(cells.values[rows[0]], form, key[0])
                    raise TruefuseError(f"{origin.place(rows[0])}: {doubt}")
                cells.values = np.require(cells.values, requirements="W")
                cells.values[rows] = np.round(cells.values[rows] * 1000)


def _settle_times(table: Columns, key: Key, parsing: ParseOptions) -> None:
    cells, origin, zone = table.cells[key], table.origin, parsing.timezone
    cells.values = np.require(cells.values, requirements="W")
    table.date_order = times.settle_days(
        cells, origin.bounds, parsing.date_order, parsing.likely_order, zone, origin.place
    )
    times.settle_numbers(cells, key[0], parsing.suggests_dates)
    times.spoil_placeholders(cells)
    if zone is None:
        return
    times.read_as_unix(cells)
    local = np.flatnonzero(cells.forms == Form.LOCAL_DATE)
    codes = None if table.nodes is None else table.nodes.codes
    series = (
        np.zeros(len(local), dtype=np.int64) if codes is None else codes[local].astype(np.int64)
    )
    found = zones.from_wall(cells.values[local], zones.find_zone(zone), series)
    cells.values[local], cells.forms[local] = found, Form.DATE
    table.damaged[f"a time that clocks skip in {zone}"] = local[np.isnan(found)]
