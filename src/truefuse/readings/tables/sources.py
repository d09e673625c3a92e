"""From paths or a data frame to the tables that they hold."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from truefuse.common.errors import TruefuseError
from truefuse.readings.tables.files import File, find_files
from truefuse.readings.tables.frames import FrameTable, is_json, json_table
from truefuse.readings.tables.large import VALUE
from truefuse.readings.tables.layout import Wanted
from truefuse.readings.tables.netcdf import netcdf_table
from truefuse.readings.tables.parquet import ParquetTable
from truefuse.readings.tables.table import InputTable
from truefuse.readings.tables.text import TextTable, read_head
from truefuse.readings.tables.workbooks import sheet_tables

_SERIAL_NUMBER = re.compile(r"[(\[][^()\[\]]*\d{4}[^()\[\]]*[)\]]|\d{4,}")


@dataclass(frozen=True)
class Opened:
    """Tables that are open already, which can stand for their files."""

    tables: Sequence[InputTable]
    notes: Sequence[str] = ()

    def __iter__(self) -> Iterator[Path]:
        return (table.file.path for table in self.tables if table.file)


Tables: TypeAlias = pd.DataFrame | str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def open_tables(
    given: Tables,
    encoding: str,
    wanted: Wanted,
    require: Callable[[InputTable], object] = lambda table: None,
    notes: list[str] | None = None,
) -> list[InputTable]:
    """Every table, up to its header. `require` raises for one that lacks what is needed.

    A workbook's other sheets are left out. So are an archive's other files, with a note, unless
    they are most of it.
    """
    if isinstance(given, pd.DataFrame):
        require(frame := FrameTable(given))
        return [frame]
    if isinstance(given, Opened):
        for table in given.tables:
            require(table)
        return list(given.tables)
    tables: list[InputTable] = []
    left_out: list[tuple[File, TruefuseError]] = []
    files = find_files(given)
    for file in files:
        try:
            tables += _usable(
                _open(file, encoding, wanted, tables[-1] if tables else None), require
            )
        except TruefuseError as error:
            file.verify()
            if not file.member or (file.is_named_as_table and "--encoding" in str(error)):
                raise
            left_out.append((file, error))
    used = {table.file.path for table in tables if table.file}
    left_out.sort(key=lambda entry: (not entry[0].is_named_as_table, -entry[0].size))
    missed = [file for file, _ in left_out if file.is_named_as_table]
    for file, cause in left_out:
        if file.path not in used or 2 * sum(f.size for f in missed) > sum(f.size for f in files):
            raise cause
    if missed and notes is not None:
        names = ", ".join(file.name for file in missed[:5]) + ", ..." * (len(missed) > 5)
        notes.append(f"Left out of the archive: {names} ({left_out[0][1]}).")
    if notes is not None:
        notes += list(dict.fromkeys(note for table in tables for note in table.notes))[:10]
    return tables


def shared_names(tables: Sequence[InputTable]) -> list[list[str]]:
    """Each table's columns, without the serial number or file name that a logger puts in some."""
    everywhere = set.intersection(*(set(table.columns) for table in tables))

    def plain(name: str, table: InputTable) -> str:
        own = re.escape(table.file.stem if table.file else "")
        name = re.sub(rf"(?<![^\W_]){own}(?![^\W_])", "", _SERIAL_NUMBER.sub("", name))
        return re.sub(r"\(\s*\)|\[\s*\]", "", name).strip(" _-:,.") or VALUE[0]

    names = [[n if n in everywhere or not n else plain(n, t) for n in t.columns] for t in tables]
    return [
        new if len(set(new)) == len(set(table.columns)) else table.columns
        for new, table in zip(names, tables, strict=True)
    ]


def share_names(tables: Sequence[InputTable]) -> None:
    for table, names in zip(tables, shared_names(tables), strict=True):
        table.columns = names


def _open(
    file: File, encoding: str, wanted: Wanted, previous: InputTable | None
) -> list[InputTable]:
    kind = file.kind
    if kind == "parquet":
        return [ParquetTable(file)]
    if kind == "netcdf":
        return [netcdf_table(file)]
    if kind == "excel":
        return sheet_tables(file, wanted)
    head = read_head(file, encoding)
    if is_json(head):
        return [json_table(file, encoding)]
    return [TextTable(file, head, encoding, wanted, previous)]


def _usable(tables: list[InputTable], require: Callable[[InputTable], object]) -> list[InputTable]:
    usable, errors = [], []
    for table in tables:
        try:
            require(table)
            usable.append(table)
        except TruefuseError as error:
            errors.append((len(table.sample()), error))
    if not usable:
        raise max(errors, key=lambda entry: entry[0])[1]
    return usable
