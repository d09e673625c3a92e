"""How to read a log: one description for every command, which can be saved."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from pathlib import Path, PureWindowsPath
from typing import Any, Self

import msgspec
import pandas as pd
from msgspec.structs import asdict, replace

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.readings.clock import parse_every
from truefuse.readings.tables.files import find_files
from truefuse.readings.tables.large import VALUE, ParseOptions
from truefuse.readings.tables.layout import node_parts
from truefuse.readings.tables.queries import require_plain
from truefuse.readings.tables.sources import Tables

NODE = "node"  # the name of the nodes' column, where the log has none
MAX_REPEATS = 100_000  # of an option that can be repeated

_REPEATABLE = ("time", "columns", "join", "missing")
_SHAPES = {"node": None, "columns": (), "node_from_file": False}


class ReadOptions(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The reading options. `ReadOptions.of` takes them as users write them.

    Attributes:
        node: The column that names the sensor in a long table, or several, as in `rack + slot`.
        columns: Names or patterns of a wide table's columns, each of which is a node.
        node_from_file: Whether each file is a node.
        value: The column of readings, where no formula names it.
        field: The column that names the quantity of each row's value.
        time: The time column, or several such as a date and an hour. By default it is found.
        join: Files (or data frames) that hold the columns which the log lacks.
        missing: Codes that mean no reading.
        where: An SQL condition that chooses the rows.
        every: The length of a round, such as `"10min"`, for clocks that do not line up.
        timezone: The zone of times that carry no offset, and in which times are shown.
        decimal: `"."` or `","`, where the file does not show which.
        date_order: `"dmy"`, `"mdy"` or `"ymd"`, where the file does not show which.
        encoding: Any codec that Python knows.
    """

    node: str | None = None
    columns: tuple[str, ...] = ()
    node_from_file: bool = False
    value: str | None = None
    field: str | None = None
    time: tuple[str, ...] = ()
    join: tuple[Any, ...] = ()
    missing: tuple[str, ...] = ()
    where: str | None = None
    every: str | None = None
    timezone: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        if sum(getattr(self, name) != unset for name, unset in _SHAPES.items()) > 1:
            raise TruefuseError("give only one of --node, --columns and --node-from-file")
        if self.columns and self.value not in (None, *VALUE):
            raise TruefuseError(
                "give --columns for a wide table or --value for a long one, not both"
            )
        if any(len(getattr(self, name)) > MAX_REPEATS for name in _REPEATABLE):
            raise TruefuseError(f"a reading option is repeated more than {MAX_REPEATS:,} times")
        _ = self.parsing

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """None leaves an option unset, and one that can be repeated may be given once."""
        fields: dict[str, Any] = {}
        for name, given in keywords.items():
            if name not in cls.__struct_fields__:
                raise unknown_name("reading option", name, cls.__struct_fields__)
            if given is None:
                continue
            if name in _REPEATABLE:
                once = isinstance(given, str | pd.DataFrame) or not isinstance(given, Iterable)
                fields[name] = tuple(map(_plain, [given] if once else given))
            else:
                fields[name] = bool(given) if name == "node_from_file" else str(_plain(given))
        return cls(**fields)

    @classmethod
    def split(cls, keywords: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """The reading options among some keywords, and the others."""
        others = {name: keywords[name] for name in keywords if name not in cls.__struct_fields__}
        return cls.of(**{name: keywords[name] for name in keywords.keys() - others}), others

    @property
    def parsing(self) -> ParseOptions:
        every = parse_every(self.every)
        # Numbers near 45,000 span a few hours if they are seconds, so such rounds mean days.
        long_rounds = every is not None and every.in_seconds and every.length >= 3600
        return ParseOptions(
            self.decimal, self.date_order, self.encoding, self.timezone, expect_dates=long_rounds
        )

    @property
    def node_name(self) -> str:
        return NODE if self.node is None else self.node

    def naming_columns(self, header: Sequence[str]) -> list[str]:
        """Those that name the node and the field."""
        return [*(node_parts(self.node, header) if self.node else ()), *filter(None, [self.field])]

    def saved(self) -> Self:
        """As it is stored: of a joined file only the name, as next week's is in another folder."""
        names = (Path(file).name if isinstance(file, str) else "" for file in self.join)
        return replace(self, join=tuple(names))

    def restored(self, tables: Tables, **overrides: Any) -> Self:
        """A saved description, which may come from anybody, made fit to read `tables`.

        Its condition may only compare and compute, and its joined files must lie beside the log.
        Options that are given anew take the place of the saved ones.
        """
        overrides = {name: given for name, given in overrides.items() if given is not None}
        new = asdict(self.of(**overrides))
        fields = asdict(self)
        if any(new[name] != unset for name, unset in _SHAPES.items()):
            fields |= _SHAPES | ({"value": None} if new["columns"] else {})
        if self.where and "where" not in overrides:
            require_plain(self.where)
        if "join" not in overrides:
            fields["join"] = tuple(_beside(tables, name) for name in self.join)
        return type(self)(**fields | {name: new[name] for name in overrides})


def _plain(given: Any) -> Any:
    if isinstance(given, timedelta):
        return f"{given.total_seconds():f}s"
    if isinstance(given, pd.DataFrame):
        return given
    return os.fspath(given) if isinstance(given, os.PathLike) else str(given)


def _beside(tables: Tables, name: object) -> str:
    plain = isinstance(name, str) and name.isprintable() and PureWindowsPath(name).name == name
    if plain and not isinstance(tables, pd.DataFrame):
        path = find_files(tables)[0].path.parent / str(name)
        if os.path.isfile(path):  # noqa: PTH113 (this one does not raise for too long a name)
            return str(path)
    shown = repr(name)[:80] if name else "a data frame"
    raise TruefuseError(f"the log was joined with {shown}, which is not in its folder; give --join")
