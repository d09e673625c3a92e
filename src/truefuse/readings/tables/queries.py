"""What else DuckDB does for tables: the user's --where, and writing long ones fast."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from truefuse.common.arrays import Bools
from truefuse.common.errors import TruefuseError
from truefuse.common.output import spreadsheet_text
from truefuse.readings.tables.database import connect, literal

# What a condition in an untrusted file may use: nothing with unbounded time or memory.
MAX_SAVED_LENGTH = 10_000
MAX_WILDCARDS = 4  # the time of LIKE grows with the text's length to this power
_PLAIN_SYNTAX = {"COLUMN_REF", "CONSTANT", "COMPARISON", "CONJUNCTION", "OPERATOR", "BETWEEN"}
_PLAIN_SYNTAX |= {"CASE", "CAST", "FUNCTION"}
_PLAIN_TYPES = {"BOOLEAN", "INTEGER", "INT", "BIGINT", "DOUBLE", "FLOAT", "REAL", "DECIMAL"}
_PLAIN_TYPES |= {"VARCHAR", "TEXT", "DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "INTERVAL"}
_PLAIN_TYPES |= {"TIMESTAMP WITH TIME ZONE"}
_PLAIN_FUNCTIONS = {
    *("+", "-", "*", "/", "//", "%", "**", "^", "&", "|", "~~", "!~~", "~~*", "!~~*"),
    *("abs", "round", "floor", "ceil", "trunc", "sqrt", "ln", "log", "exp", "pow", "power"),
    *("sin", "cos", "radians", "least", "greatest", "isnan", "isfinite", "nullif"),
    *("lower", "upper", "trim", "length", "contains", "starts_with", "ends_with"),
    *("year", "month", "week", "day", "hour", "minute", "second", "epoch", "date_part"),
    *("date_trunc", "dayofweek", "isodow", "dayofyear", "to_days", "to_hours", "to_minutes"),
}


def condition_columns(condition: str) -> dict[str, bool]:
    """The columns that an SQL condition reads, and whether it compares each with a text."""
    names: dict[str, str] = {}
    worded = set()
    for node in _parse(condition):
        if node.get("type") == "COLUMN_REF":
            names[_column(node).casefold()] = _column(node)
        elif node.get("class") in ("COMPARISON", "OPERATOR", "FUNCTION"):
            inside = list(_nodes(node))
            constants = json.dumps([n for n in inside if n.get("class") == "CONSTANT"])
            if node["type"] != "OPERATOR_NOT" and re.search(r'"(VARCHAR|STRING)"', constants):
                worded |= {_column(n).casefold() for n in inside if n.get("type") == "COLUMN_REF"}
    return {name: folded in worded for folded, name in names.items()}


def require_plain(condition: str) -> None:
    """Refuse a condition, saved by anybody, that does more than compare and compute."""
    found = "too long a text" if len(condition) > MAX_SAVED_LENGTH else None
    for node in [] if found else _parse(condition):
        kind, function = node.get("class"), str(node.get("function_name", "")).lower()
        if kind == "TYPE" or "id" in node:
            name = str(node.get("type_name", node.get("id"))).upper()
            found = found if name in (*_PLAIN_TYPES, "UNBOUND", "NULL") else f"the type {name}"
        elif kind and kind not in _PLAIN_SYNTAX:
            found = str(kind).lower()
        elif function and function not in _PLAIN_FUNCTIONS:
            found = f"{function}()"
        elif "~~" in function and json.dumps(node).count("%") > MAX_WILDCARDS:
            found = "too many wildcards"
    if found:
        raise TruefuseError(
            f"the saved --where uses {found}, which is not allowed in a saved file; "
            f"if you trust it, give it again: --where {condition[:200]!r}"
        )


def check_condition(condition: str, table: pd.DataFrame, zone: str) -> tuple[Bools, Bools]:
    """The rows where it is true, and those where a missing value leaves it undecided."""
    with connect(f"--where {condition!r}", sealed=True) as db:
        db.execute(f"SET TimeZone = {literal(zone)}").register("log", table)
        try:
            outcome = db.execute(_query(condition)).fetchnumpy()["outcome"]
        except duckdb.BinderException as error:
            if "Cannot compare values of type TIMESTAMP" not in str(error):
                raise
            raise TruefuseError(
                f"--where {condition!r} compares a date with something else; "
                "put a date in single quotes, as in time >= '2025-03-14'"
            ) from None
    if len(outcome) != len(table):
        raise TruefuseError(f"--where {condition!r} must be one condition on a row")
    return np.asarray(outcome == 1), np.asarray(outcome == -1)


def _parse(condition: str) -> list[dict[str, Any]]:
    """The nodes of the very query that will run, which must differ from ours only inside."""
    with connect("--where") as db:
        texts = db.execute(
            "SELECT json_serialize_sql(?), json_serialize_sql(?)", [_query(condition), _query("x")]
        ).fetchall()[0]
    try:
        tree, model = map(json.loads, texts)
        if tree["error"]:
            raise TruefuseError(f"--where {condition!r} is not SQL: {tree['error_message']}")
        nodes = list(_nodes(tree))
    except RecursionError:
        raise TruefuseError("--where is nested too deeply") from None
    if _frame(tree) != _frame(model) or sum(n.get("type") == "SELECT_NODE" for n in nodes) != 1:
        raise TruefuseError(f"--where {condition!r} must be one condition on a row")
    return nodes


def _column(node: dict[str, Any]) -> str:
    return ".".join(node["column_names"])


def _frame(tree: Any) -> Any:
    """A query's tree without what it selects, or where its words stand."""
    if isinstance(tree, dict):
        return {
            key: len(branch) if key == "select_list" else _frame(branch)
            for key, branch in tree.items()
            if "location" not in key and "length" not in key
        }
    return list(map(_frame, tree)) if isinstance(tree, list) else tree


def long_csv(table: pd.DataFrame, header: bool) -> bytes:
    """As `csv_bytes`, many times faster, for a table whose only users' text is in categories."""
    safe, fraction = table.copy(deep=False), ""
    for name in table.select_dtypes("category"):
        safe[name] = table[name].map(spreadsheet_text)
    for name in table.select_dtypes("datetimetz"):
        safe[name] = table[name].dt.tz_convert(None)
        fraction += ".%f" * bool(not fraction and (safe[name].dt.microsecond > 0).any())
    with connect("writing CSV") as db, TemporaryDirectory(prefix="truefuse-") as folder:
        path = Path(folder) / "table.csv"
        stamps = f"%Y-%m-%dT%H:%M:%S{fraction}Z"
        db.from_df(safe).write_csv(str(path), header=header, timestamp_format=stamps)
        return path.read_bytes()


def _query(condition: str) -> str:
    return f"SELECT coalesce(({condition}\n)::BOOLEAN::INTEGER, -1) AS outcome FROM log"


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(branch)
