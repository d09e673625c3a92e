"""Which sensors a line or a payload speaks for, what they read, and when."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from truefuse.common.errors import TruefuseError
from truefuse.readings.streams.codes import CodeFinder
from truefuse.readings.streams.numbers import DoubtError, NumberColumn
from truefuse.readings.streams.payloads import (
    BARE,
    MOST_TOPICS,
    Leaves,
    dotted,
    excerpt,
    missing_path,
)
from truefuse.readings.streams.times import TimeColumn
from truefuse.readings.tables.cells import Form
from truefuse.readings.tables.dates import MIDNIGHT
from truefuse.readings.tables.large import VALUE, Key, ParseOptions
from truefuse.readings.tables.layout import (
    HEAD_ROWS,
    Wanted,
    are_protected,
    cell_text,
    fold,
    matching,
    positions,
)
from truefuse.readings.tables.numbers import decimal_mark, parse_cell
from truefuse.readings.time_column import is_time_name, several_times, time_keys

# A line may hold every sensor of a large fleet.
LONGEST_RECORD = 1 << 20
# Records with the same paths are taken apart alike. So many paths are remembered, over all sets.
_MOST_PATHS = 100_000


class Selection(Struct, frozen=True, kw_only=True):
    """`check`'s reading options, as far as a stream has use for them."""

    columns: tuple[str, ...] = ()
    value: str | None = None
    node: str | None = None
    time: str | None = None
    time_format: str | None = None
    timezone: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str = "utf-8"
    missing: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    # From a baseline: the time columns of its log, and the other columns of its formula.
    usual_time: Key = ()
    inputs: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()

    @property
    def patterns(self) -> list[str]:
        return [*self.columns, *filter(None, [self.value])]

    @property
    def wanted(self) -> Wanted:
        return Wanted([*filter(None, [self.time, self.node]), *self.inputs], self.patterns)

    def ignores(self, sensor: str) -> bool:
        return bool(self.ignore) and _is_among(sensor, self.ignore)


@dataclass
class Record:
    # Who sent it; "" for a row of a wide table.
    device: str
    time: float | None = None
    # NaN where a sensor says that it has no reading.
    values: dict[str, float] = field(default_factory=dict)
    # Why some of its values are NaN, by their paths.
    misfits: dict[str, TruefuseError] = field(default_factory=dict)
    inputs: dict[str, Any] = field(default_factory=dict)


class _Shape(NamedTuple):
    """Where the parts are, in the records that have some set of paths."""

    time: Key
    node: str | None
    readings: list[str]  # or all that could be, if no option names them
    inputs: dict[str, str]


class _Draft(NamedTuple):
    """A record whose cells are known, and not yet read."""

    device: str
    time: str | None
    readings: list[tuple[str, str, Any, tuple[float, Form, str]]]  # sensor, path, cell, as parsed
    inputs: list[tuple[str, Any, tuple[float, Form, str]]]


class Picker:
    """Reads records in batches, since a cell's neighbours show how it is meant.

    Attributes:
        codes: The values that have turned out to be codes for no reading.
    """

    def __init__(self, selection: Selection) -> None:
        if selection.columns and selection.value:
            raise TruefuseError("give --columns or --value, not both")
        self.selection = how = selection
        self.codes: list[float] = []
        parsing = ParseOptions(how.decimal, how.date_order, how.encoding, how.timezone)
        self._times = TimeColumn(parsing, how.time_format)
        self._readings = NumberColumn(how.value or VALUE[0], how.missing)
        self._inputs = {name: NumberColumn(name, how.missing) for name in how.inputs}
        self._code_finder, self._serials = CodeFinder(), count()
        self._shapes: dict[tuple[str, ...], _Shape | TruefuseError] = {}
        self._remembered_paths = 0
        self._numeric: set[str] = set()
        self._time: Key = ()
        self._timed = False
        self._protected: bool | None = None

    def records(
        self, batch: Sequence[tuple[Leaves, str]], finds_time: bool = False, separator: str = ""
    ) -> list[Record | TruefuseError]:
        """A record for each payload and what its topic calls the sender, or why it gives none."""
        drafts: list[_Draft | TruefuseError] = []
        for at, (found, device) in enumerate(batch):
            try:
                drafts.append(self._draft(found, device, self._shape(batch, at, finds_time)))
            except TruefuseError as error:
                drafts.append(error)
        usable = [draft for draft in drafts if isinstance(draft, _Draft)]
        if self._protected is None and usable and self.selection.node:
            self._protected = are_protected(draft.device for draft in usable)
            if self._protected:
                return self.records(batch, finds_time, separator)
        mark = self._settle_numbers(separator)
        timed = [(draft.time, draft.device) for draft in usable if draft.time is not None]
        texts, devices = zip(*timed, strict=True) if timed else ((), ())
        times = iter(self._times.read(" ".join(self._time), texts, devices, mark) if timed else ())
        records = [
            self._record(draft, None if draft.time is None else next(times))
            if isinstance(draft, _Draft)
            else draft
            for draft in drafts
        ]
        self._blank_codes([record for record in records if isinstance(record, Record)])
        return records

    def _shape(self, batch: Sequence[tuple[Leaves, str]], at: int, finds_time: bool) -> _Shape:
        paths = tuple(batch[at][0])
        if (shape := self._shapes.get(paths)) is None:
            if self._remembered_paths > _MOST_PATHS:
                self._shapes, self._remembered_paths = {}, 0
            self._remembered_paths += len(paths) + 1
            alike = (found for found, _ in batch[at:] if tuple(found) == paths)
            try:
                shape = self._find_shape(batch[at][0], alike, finds_time)
            except TruefuseError as error:
                shape = error
            self._shapes[paths] = shape
        if isinstance(shape, TruefuseError):
            raise type(shape)(*shape.args)
        return shape

    def _find_shape(self, found: Leaves, alike: Iterable[Leaves], finds_time: bool) -> _Shape:
        how, paths = self.selection, list(found)
        node = how.node and _spelt(found, how.node)
        inputs = {name: _spelt(found, name) for name in how.inputs}
        # A column that is asked for by name is not the time, even if it is called `t`.
        asked = [paths[at] for pattern in how.patterns for at in positions(pattern, paths)]
        free = [path for path in paths if path != node and path not in asked]
        time = self._find_time(found, free, alike) if how.time or finds_time else ()
        time = time or (how.usual_time if set(how.usual_time) <= set(paths) else ())
        others = [path for path in paths if path != node and path not in time]
        others = [path for path in others if path not in inputs.values()]
        matches = {at for pattern in how.patterns for at in _matching(pattern, others)}
        if how.patterns and not matches:
            raise missing_path(found, " or ".join(how.patterns))
        self._time = time or self._time
        return _Shape(time, node, [others[at] for at in sorted(matches)] or others, inputs)

    def _find_time(self, found: Leaves, paths: list[str], alike: Iterable[Leaves]) -> Key:
        how = self.selection
        given = how.time and _spelt(found, how.time)
        for known in self._time, () if given else how.usual_time:
            if known and all(path in found for path in known):
                return known
        sample = [[cell_text(row[path]) for path in paths] for row in islice(alike, HEAD_ROWS)]
        keys = time_keys(paths, sample)
        named = [path for path in paths if is_time_name(path)]
        # Under such names is the time, even if its spelling takes a --time-format or is refused.
        pair = tuple(path for name in ("date", "time") for path in named if fold(path) == name)
        if len(pair) == 2 and re.match(r"\d\d?:", cell_text(found[pair[1]])):
            keys = [pair]
        if given:
            return next((key for key in keys if given in key), (given,))
        # A day that stays the same, as that of a calibration, would make one round of all.
        keys = [key for key in keys if len(key) > 1 or _may_move(key[0], paths, sample)]
        if len(keys) > 1 and not any(set(key) <= set(named) for key in keys):
            raise DoubtError(several_times(keys))
        keys.sort(key=lambda key: not set(key) <= set(named))
        return keys[0] if keys else tuple(named[:1])

    def _draft(self, found: Leaves, device: str, shape: _Shape) -> _Draft:
        how = self.selection
        if shape.node:
            device = self._name(found, shape.node)
        paths = shape.readings
        if not how.patterns or (how.columns == ("*",) and not device):
            paths = self._unaided(found, paths, device)
        elif how.value and not device:
            raise TruefuseError("nothing says which sensor it is from; give --node")
        elif how.value and len(paths) > 1:
            raise TruefuseError(f"--value matches {excerpt(', '.join(paths))}; use --columns")
        readings, whole = [], how.columns or not device
        for path in paths:
            name = "/".join(filter(None, [device, path])) if whole else device
            if not how.ignores(name):
                readings.append((name, path, found[path], self._readings.note(found[path])))
        inputs = [
            (name, found[path], self._inputs[name].note(found[path]))
            for name, path in shape.inputs.items()
        ]
        time = None
        if shape.time:
            time, *hour = (cell_text(found[path]) for path in shape.time)
            time = " ".join([re.sub(MIDNIGHT, "", time), *hour]) if hour else time
        return _Draft(device, time, readings, inputs)

    def _name(self, found: Leaves, path: str) -> str:
        name = cell_text(found[path]).removeprefix("'" if self._protected else "")
        if not name:
            raise TruefuseError(f"its {path!r} is empty")
        if "\ufffd" in name:  # Two names that differ only there would be one sensor.
            raise DoubtError(f"the name {excerpt(name, 60)!r} is not UTF-8; give --encoding")
        return name

    def _unaided(self, found: Leaves, paths: list[str], device: str) -> list[str]:
        if paths == [BARE] and device:
            return paths
        parsed = {path: parse_cell(found[path]) for path in paths if path}
        numeric = [path for path, (_, form, _) in parsed.items() if form != Form.TEXT]
        if device:  # Beside a plain number, `5d` is an uptime and `1.2b` a version.
            numeric = [path for path in numeric if not parsed[path][2]] or numeric
        else:  # A word in place of a sensor's number is a misfit, and makes no label of its column.
            if len(self._numeric) < MOST_TOPICS:
                self._numeric.update(path for path in numeric if parsed[path][1] != Form.MISSING)
            numeric = [p for p in parsed if p in self._numeric or parsed[p][1] != Form.TEXT]
        listed = excerpt(", ".join(numeric))
        if not numeric:
            raise TruefuseError("it has no named number")
        if device and len(numeric) > 1:
            raise TruefuseError(f"it has several numbers, so name one with --value: {listed}")
        if not device and len(numeric) < len(paths) and len(numeric) == 1:
            raise TruefuseError(f"name the sensor's field with --node; the reading is {listed}")
        return numeric

    def _settle_numbers(self, separator: str) -> str | None:
        """Returns the stream's decimal mark, if it has shown one."""
        columns = [self._readings, *self._inputs.values()]
        in_stream = np.sum([column.counts for column in columns], axis=0)
        for column in columns:
            column.settle(self.selection.decimal, in_stream, separator)
        return self.selection.decimal or decimal_mark(in_stream)

    def _record(self, draft: _Draft, time: float | TruefuseError | None) -> Record | TruefuseError:
        if isinstance(time, TruefuseError):
            return time
        if time is None and self._timed:
            return TruefuseError(f"it has no {' or '.join(map(repr, self._time))}, as others have")
        record = Record(draft.device, time)
        for name, path, cell, parsed in draft.readings:
            try:
                record.values[name] = self._readings.read(cell, parsed)
            except TruefuseError as error:
                record.values[name], record.misfits[path] = math.nan, error
        for name, cell, parsed in draft.inputs:
            record.inputs[name] = cell
            # In a column of categories, `10 kV` is a name.
            if not (parsed[2] and name in self.selection.categories):
                with suppress(TruefuseError):
                    record.inputs[name] = self._inputs[name].read(cell, parsed)
        self._timed |= time is not None and not record.misfits
        return record

    def _blank_codes(self, records: list[Record]) -> None:
        rows = []
        for record in records:
            when = next(self._serials) if record.time is None else record.time
            rows += [(value, when, hash(name)) for name, value in record.values.items()]
        self.codes = codes = self._code_finder.codes(rows)
        for record in records if codes else []:
            record.values |= {name: math.nan for name, v in record.values.items() if v in codes}


def device_name(topic: str, filters: list[str]) -> str:
    """The levels that a lone filter's wildcards stand for; otherwise the whole topic."""
    if len(filters) > 1:
        return topic
    levels, pattern = topic.split("/"), filters[0].split("/")
    wild = [level for level, part in zip(levels, pattern, strict=False) if part == "+"]
    return "/".join(wild + (levels[len(pattern) - 1 :] if pattern[-1] == "#" else [])) or topic


def _may_move(path: str, paths: list[str], sample: list[list[str]]) -> bool:
    texts = {row[paths.index(path)] for row in sample}
    return len(texts) > 1 or is_time_name(path) or ":" in texts.pop()


def _matching(pattern: str, paths: Sequence[str]) -> list[int]:
    return positions(dotted(pattern), paths) or matching(pattern, paths)


def _spelt(found: Leaves, wanted: str) -> str:
    """The path that stands for `wanted` here."""
    paths = list(found)
    if not (matches := _matching(wanted, paths)):
        raise missing_path(found, wanted)
    return paths[matches[0]]


@lru_cache(maxsize=1 << 15)
def _is_among(name: str, patterns: tuple[str, ...]) -> bool:
    return any(_matching(pattern, [name]) for pattern in patterns)
