"""Whether a log is wide or long, and in a long one, what names the nodes and the fields."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
from msgspec.structs import replace

from truefuse.common.arrays import Floats, Ints
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.clock import own_steps
from truefuse.readings.discovery.contents import Contents
from truefuse.readings.discovery.names import parse_name, unit_among
from truefuse.readings.tables.layout import JOINT, node_parts, positions
from truefuse.readings.tables.series_lists import SERIES
from truefuse.readings.tables.sources import shared_names

REPEATED_TIMES = 0.3  # a table with more holds several nodes' rows
LEAST_ROWS = 5  # of the average node
EVEN_STEPS = 0.8  # the share that are of the usual length, for a clock to have set them
MOST_COMBINED = 6  # columns, among which two or three may name a node together

_NODE = re.compile(
    r"id|node|sensor|station|device|serial|site|channel|series|entity|tag|host|instance|name|meter"
)
_FIELD = re.compile(r"field|param(eter)?|variable|metric|quantity|property")
_PERHAPS_FIELD = re.compile(r"measure(ment)?|units?")
_VALUE = re.compile(r"val(ue)?|state|reading|result|mean|payload|(mess)?wert|valeur|data|numeric")


def is_plain_value(column: str) -> bool:
    """Its name does not say what it holds, which may then be several things."""
    return _says(_VALUE, column) and not parse_name(column).measure


def find_shape(contents: Contents, how: ReadOptions, values: list[str]) -> ReadOptions:
    """The options with the node and the field, if the log is long. `values` are the user's."""
    shape = _Shape(contents, values)
    field = how.field or shape.named_field(how)
    if not how.node and not how.node_from_file:
        node = shape.named_node(field)
        if not node and _files_are_nodes(contents, bool(values)):
            how = replace(how, node_from_file=True)
        elif node := node or shape.any_node(field):
            how = replace(how, node=node)
        elif field in shape.codes:
            # The channels of one device.
            return replace(how, node=field, field=None)
        else:
            return how
    parts = node_parts(how.node, list(contents.columns)) if how.node else []
    if field:
        return replace(how, field=field)
    field = shape.needed_field(how, parts)
    if how.node != contents.how.node and len(both := [*parts, *filter(None, [field])]) == 2:
        for node, other in both, both[::-1]:
            if shape.sets_values_apart(other, node):
                return replace(how, node=node, field=other)
    return replace(how, field=field)


def _says(words: re.Pattern[str], column: str) -> bool:
    return any(map(words.fullmatch, parse_name(column).words))


class _Shape:
    """`codes` has the columns of a few names or whole numbers, the likeliest node first."""

    def __init__(self, contents: Contents, values: list[str]) -> None:
        self.contents, self.values = contents, values
        self.times: Ints = pd.factorize(contents.times)[0]
        found = {n: np.asarray(contents.names_in(n).codes, np.int64) for n in contents.labels}
        repeated = _repeats(self.times)
        for name, column in contents.columns.items():
            # Numbers name nodes only where times repeat, as `sensor 1` is a wide table's column.
            named = _says(_NODE, name) and not parse_name(name).numbers
            own = column.cells.values
            possible = name not in (*found, *values) and len(own) == len(self.times)
            if possible and (repeated > REPEATED_TIMES or named) and np.mean(own % 1 == 0) > 0.99:
                codes = pd.factorize(own)[0]
                # Most nodes have a row at most times, which the values of a reading do not.
                if named or (codes.max() + 1) * (1 - repeated) < 2:
                    found[name] = codes
        names = [n for n, c in found.items() if 2 <= c.max() + 1 <= len(self.times) / LEAST_ROWS]
        names.sort(key=lambda n: (n != SERIES, not _says(_NODE, n), n not in contents.labels))
        self.codes = {name: found[name] for name in names}

    def named_field(self, how: ReadOptions) -> str | None:
        if not any(map(is_plain_value, self.values or self.contents.columns)):
            return None
        labels = [name for name in self.contents.labels if not positions(name, [how.node or ""])]
        fields = [name for name in labels if _says(_FIELD, name)]
        for name in filter(self.codes.__contains__, labels):
            units = "unit" in name.casefold()  # or else machines
            texts = self.contents.names_in(name).categories
            if _says(_PERHAPS_FIELD, name) and (not units or unit_among(texts.tolist())):
                fields.append(name)
        # The only field still names the quantity, unless the user has.
        fields.sort(key=lambda name: name not in self.codes)
        return next((name for name in fields if name in self.codes or not self.values), None)

    def named_node(self, field: str | None) -> str | None:
        named = (n for n in self.codes if n in self.contents.labels or _says(_NODE, n))
        node = None
        for name in named:
            finer = node is None or (_says(_NODE, name) and self._divides(name, node, field))
            node = name if finer and self._tell_apart([name], field) else node
        return node

    def _divides(self, name: str, node: str, field: str | None) -> bool:
        """Whether some of these nodes are several that report side by side, as on one channel."""
        fine, coarse = self.codes[name], self.codes[node]
        if _repeats(fine, coarse) < _repeats(fine):
            return False
        fields = [self.contents.names_in(field).codes] if field else []
        times = pd.Series(self.contents.times)
        groups = (times.groupby([codes, *fields]) for codes in (fine, coarse))
        parts, wholes = ((own.max() - own.min()).to_numpy() for own in groups)
        return bool(np.nansum(parts) > np.nansum(wholes) + np.nanmedian(wholes) / 2)

    def any_node(self, field: str | None) -> str | None:
        names = [name for name in self.codes if name != field][:MOST_COMBINED]
        names.sort(key=list(self.contents.columns).index)
        tried = (list(parts) for size in (1, 2, 3) for parts in combinations(names, size))
        return next((JOINT.join(parts) for parts in tried if self._tell_apart(parts, field)), None)

    def needed_field(self, how: ReadOptions, parts: list[str]) -> str | None:
        """A column of names without which each node's rows would repeat their times."""
        nodes = self.contents.names_in(how.node).codes if how.node else self.contents.files
        nodes = np.asarray(nodes, dtype=np.int64)
        for name, codes in self.codes.items():
            if name not in self.contents.labels or positions(name, parts):
                continue
            # Each field may be stamped a moment after the other.
            steps = own_steps(self.contents.times, nodes * (codes.max() + 2) + codes)
            rounds = np.round(self.contents.times / (np.median(steps) if len(steps) else 1))
            for times in self.times, pd.factorize(rounds)[0]:
                repeats = _repeats(times, nodes)
                if repeats > REPEATED_TIMES and _repeats(times, nodes, codes) <= repeats / 5:
                    return name
        return None

    def sets_values_apart(self, field: str, node: str) -> bool:
        """Whether the one column of numbers holds a different thing for each of these names."""
        columns = self.contents.columns
        numbers = [n for n in columns if n not in self.codes and n not in self.contents.labels]
        numbers = self.values or list(filter(is_plain_value, numbers)) or numbers
        if field not in self.contents.labels or len(numbers) != 1 or numbers[0] not in columns:
            return False
        if parse_name(numbers[0]).measure or (_says(_NODE, field) and not _says(_NODE, node)):
            return False
        ranks = pd.Series(self.contents.whole(numbers[0]).cells.values).rank()
        by_field, by_node = (
            ranks.groupby(self.codes[name]).transform("mean").var() for name in (field, node)
        )
        return bool(by_field > max(ranks.var() / 4, 2 * by_node))

    def _tell_apart(self, names: list[str], field: str | None) -> bool:
        if field and positions(field, names):
            return False
        known = [self.times]
        if field:
            known.append(np.asarray(self.contents.names_in(field).codes, np.int64))
        repeated, codes = _repeats(*known), self.codes[names[0]]
        if _repeats(*known, *(self.codes[name] for name in names)) > repeated / 5:
            return False
        if repeated > REPEATED_TIMES or len(names) > 1:
            return repeated > REPEATED_TIMES
        # Clocks that do not line up repeat no time, but their nodes report over the same time.
        changes = np.count_nonzero(codes[1:] != codes[:-1])
        in_order = not 2 * (codes.max() + 1) <= changes <= len(codes) / 3
        status = parse_name(names[0]).suggests_status
        # Under one clock, nodes take turns. A state comes and goes as it likes.
        times = self.contents.times
        turns = _is_even(own_steps(times, codes)) or not _is_even(np.diff(np.unique(times)))
        plain = _says(_NODE, names[0]) or (in_order and turns and not status)
        return bool(plain and _overlap(self.contents.times, codes))


def _repeats(*codes: Ints) -> float:
    """The share of rows that repeat another in all of these."""
    key = codes[0]
    for more in codes[1:]:
        key = pd.factorize(key * (int(more.max()) + 2) + more)[0]
    return 1 - len(pd.unique(key)) / len(key)


def _is_even(steps: Floats) -> bool:
    """Rows that come in bursts are not, as their usual step makes up little of the time."""
    usual = np.isclose(steps, np.nanmedian(steps) if len(steps) else 0, rtol=0.1)
    return bool(
        usual.sum() > EVEN_STEPS * len(steps) and 10 * steps[usual].sum() > np.nansum(steps)
    )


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
    return bool((valued or (counts > 1).mean() >= 0.5) and _overlap(contents.times, contents.files))
