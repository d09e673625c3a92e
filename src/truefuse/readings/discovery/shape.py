"""Whether a log is wide or long, and in a long one, what names the nodes and the fields."""

import re
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from truefuse.common.arrays import Floats, Ints
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.discovery.contents import Contents
from truefuse.readings.discovery.names import parse_name
from truefuse.readings.tables.layout import positions
from truefuse.readings.tables.sources import shared_names

REPEATED_TIMES = 0.3  # a table with more holds several nodes' rows
LEAST_ROWS = 5  # of the average node

_NODE = re.compile(
    r"id|node|sensor|station|device|serial|site|channel|series|entity|tag|host|instance|name|meter"
)
_NAME_OF_FIELD = re.compile(r"field|param(eter)?|variable|metric|quantity|property")
_FIELD = re.compile(rf"{_NAME_OF_FIELD.pattern}|measure(ment)?|units?")
_VALUE = re.compile(r"val(ue)?|state|reading|result|mean|wert|valeur|data|numeric")


def is_plain_value(column: str) -> bool:
    """Its name does not say what it holds, which may then be several things."""
    name = parse_name(column)
    return any(map(_VALUE.fullmatch, name.words)) and not name.measure


def find_shape(contents: Contents, how: ReadOptions, values: list[str]) -> ReadOptions:
    """The options with the node and the field, if the log is long. `values` are the user's."""
    names = _candidates(contents, values)
    times = pd.factorize(contents.times)[0]
    if not how.node and not how.node_from_file:
        how = replace(how, **_nodes(contents, how, names, times, bool(values)))
    if how.field or not (how.node or how.node_from_file):
        return how
    if how.node:
        nodes = np.asarray(contents.names_in(how.node).codes, dtype=np.int64)
    else:
        nodes = np.repeat(np.arange(len(contents.log.tables)), np.diff(contents.bounds))
    repeats = _repeats(times, nodes)
    others = [name for name in names if not positions(name, [how.node or ""])]
    for name in sorted(others, key=lambda name: not _says(_FIELD, name)):
        needed = repeats > REPEATED_TIMES and _repeats(times, nodes, names[name]) <= repeats / 5
        named = _says(_FIELD, name) and any(map(is_plain_value, values or contents.columns))
        if name in contents.labels and (needed or named):
            return replace(how, field=name)
    # The only field still names the quantity.
    single = [n for n in contents.labels if n not in names and _says(_NAME_OF_FIELD, n)]
    plain = not values and any(map(is_plain_value, contents.columns))
    return replace(how, field=single[0]) if single and plain else how


def _says(words: re.Pattern[str], column: str) -> bool:
    return any(map(words.fullmatch, parse_name(column).words))


def _candidates(contents: Contents, values: list[str]) -> dict[str, Ints]:
    """The columns of a few names or whole numbers, as codes."""
    found = {name: np.asarray(contents.names_in(name).codes, np.int64) for name in contents.labels}
    repeated = _repeats(pd.factorize(contents.times)[0]) > REPEATED_TIMES
    for name, column in contents.columns.items():
        # Numbers name nodes only where times repeat, as `sensor 1` is a wide table's column.
        numbered = _says(_NODE, name) and not parse_name(name).numbers
        own = column.cells.values
        possible = name not in (*found, *values) and len(own) == len(contents.times)
        if possible and (repeated or numbered) and np.mean(own % 1 == 0) > 0.99:
            found[name] = pd.factorize(own)[0]
    rows = len(contents.times)
    return {name: c for name, c in found.items() if 2 <= c.max() + 1 <= rows / LEAST_ROWS}


def _repeats(*codes: Ints) -> float:
    """The share of rows that repeat another in all of these."""
    key = codes[0]
    for more in codes[1:]:
        key = pd.factorize(key * (int(more.max()) + 2) + more)[0]
    return 1 - len(pd.unique(key)) / len(key)


def _nodes(
    contents: Contents, how: ReadOptions, names: dict[str, Ints], times: Ints, valued: bool
) -> dict[str, Any]:
    repeated = _repeats(times)
    others = [name for name in names if not positions(name, [how.field or ""])]
    ranked = sorted(
        others,
        key=lambda n: (
            _says(_FIELD, n),
            n not in contents.labels,
            n != "series",
            not _says(_NODE, n),
        ),
    )

    def tells_apart(name: str) -> bool:
        codes = names[name]
        if _repeats(times, codes) > repeated / 5:
            return False
        # Clocks that do not line up repeat no time, but their nodes report over the same time.
        side_by_side = _overlap(contents.times, codes)
        in_turns = np.mean(codes[1:] != codes[:-1]) > 0.5
        in_blocks = np.count_nonzero(codes[1:] != codes[:-1]) < 2 * (codes.max() + 1)
        status = parse_name(name).tells_of_status
        plain = _says(_NODE, name) or ((in_turns or in_blocks) and not status)
        return bool(repeated > REPEATED_TIMES or (side_by_side and plain))

    labels = [name for name in ranked if name in contents.labels]
    named = [name for name in ranked if name in labels or _says(_NODE, name)]
    node = next(filter(tells_apart, named), None)
    if node and not _says(_FIELD, node):
        return {"node": node}
    if _files_are_nodes(contents, valued):
        return {"node_from_file": True}
    if repeated > REPEATED_TIMES or sum(_says(_FIELD, name) for name in labels):
        pairs = [
            (first, second)
            for first, second in permutations([*named, *filter(None, [how.field])][:6], 2)
            if first != how.field and how.field in (None, second) and {first, second} <= {*names}
            if second in labels or second == how.field
            if _repeats(times, names[first], names[second]) <= repeated / 5
        ]
        if pairs:
            first, second = max(pairs, key=lambda pair: _as_field(contents, names, *pair))
            return {"node": first, "field": second}
    node = node or next(filter(tells_apart, ranked), None)
    return {"node": node} if node else {}


def _as_field(
    contents: Contents, names: dict[str, Ints], node: str, field: str
) -> tuple[int, float]:
    """How well the two suit these parts: by their names, and else by what sets the values apart."""
    said = _says(_FIELD, field) - _says(_FIELD, node) + _says(_NODE, node) - _says(_NODE, field)
    numbers = [name for name in contents.columns if name not in names]
    if not numbers:
        return said, 0.0
    value = max(numbers, key=lambda n: (is_plain_value(n), not contents.columns[n].cells.texts))
    ranks = pd.Series(contents.whole(value).cells.values).rank()
    return said, float(np.nan_to_num(ranks.groupby(names[field]).transform("mean").var()))


def _overlap(times: Floats, codes: Ints) -> bool:
    """Whether the rows of the different codes cover the same time, and not one after another."""
    spans = pd.Series(times).groupby(codes).agg(["min", "max"])
    whole = spans["max"].max() - spans["min"].min()
    return bool((spans["max"] - spans["min"]).sum() > 1.4 * whole)


def _files_are_nodes(contents: Contents, valued: bool) -> bool:
    tables = contents.log.tables
    if len(tables) < 2:
        return False
    own = [set(names) - {*contents.how.time, ""} for names in shared_names(tables)]
    counts = pd.Series([name for names in own for name in names]).value_counts()
    files = np.repeat(np.arange(len(tables)), np.diff(contents.bounds))
    alike = (counts > 1).mean() >= 0.5
    return bool(valued or (alike and _overlap(contents.times, files)))
