"""Where a record has its time, its sensor's name, its readings and its inputs."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from truefuse.common.errors import TruefuseError
from truefuse.readings.streams.numbers import AmbiguityError
from truefuse.readings.streams.payloads import (
    Leaves,
    missing_path,
)
from truefuse.readings.streams.selection import Selection, matching_paths
from truefuse.readings.tables.large import Key
from truefuse.readings.tables.layout import (
    HEAD_ROWS,
    cell_text,
    fold,
    positions,
)
from truefuse.readings.time_column import is_time_name, several_times, time_keys

# Records with the same paths are taken apart alike. So many paths are remembered, over all sets.
_MOST_PATHS = 100_000
# Tasmota lists its processor's temperature among the sensors'. Only its own name selects it.
_CHIP = "esp32"


class Shape(NamedTuple):
    """Where the parts are, in the records that have some set of paths."""

    time: Key
    node: str | None
    readings: list[str]  # or all that could be, if no option names them
    inputs: dict[str, str]
    field: str | None


class Shapes:
    """`time` is the paths of the time that were found last, and are looked for first."""

    def __init__(self, selection: Selection) -> None:
        self.time: Key = ()
        self._selection = selection
        self._shapes: dict[tuple[str, ...], Shape | TruefuseError] = {}
        self._remembered_paths = 0

    def of(self, batch: Sequence[tuple[Leaves, str]], at: int, finds_time: bool) -> Shape:
        paths = tuple(batch[at][0])
        if (shape := self._shapes.get(paths)) is None:
            if self._remembered_paths > _MOST_PATHS:
                self._shapes, self._remembered_paths = {}, 0
            self._remembered_paths += len(paths) + 1
            alike = (found for found, _ in batch[at:] if tuple(found) == paths)
            try:
                shape = self._find_shape(*batch[at], alike, finds_time)
            except TruefuseError as error:
                shape = error
            self._shapes[paths] = shape
        if isinstance(shape, TruefuseError):
            raise type(shape)(*shape.args)
        return shape

    def _find_shape(
        self, found: Leaves, device: str, alike: Iterable[Leaves], finds_time: bool
    ) -> Shape:
        how, paths = self._selection, list(found)
        node = how.node and _spelt(found, how.node)
        field = _spelt(found, how.field[0]) if how.field else None
        inputs = {name: _spelt(found, name) for name in how.inputs}
        # A column that is asked for by name is not the time, even if it is called `t`.
        asked = [paths[at] for pattern in how.patterns for at in positions(pattern, paths)]
        free = [path for path in paths if path != node and path not in asked]
        time = self._find_time(found, free, alike) if how.time or finds_time else ()
        time = time or (how.usual_time if set(how.usual_time) <= set(paths) else ())
        others = [path for path in paths if path != node and path not in time]
        others = [path for path in others if path not in inputs.values()]
        if (device or node) and how.patterns and _CHIP not in " ".join(how.patterns).lower():
            others = [path for path in others if path.lower() != f"{_CHIP}.temperature"]
        matches = {at for pattern in how.patterns for at in matching_paths(pattern, others)}
        if how.patterns and not matches:
            raise missing_path(found, " or ".join(how.patterns))
        self.time = time or self.time
        return Shape(time, node, [others[at] for at in sorted(matches)] or others, inputs, field)

    def _find_time(self, found: Leaves, paths: list[str], alike: Iterable[Leaves]) -> Key:
        how = self._selection
        given = how.time and _spelt(found, how.time)
        for known in self.time, () if given else how.usual_time:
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
            raise AmbiguityError(several_times(keys))
        keys.sort(key=lambda key: not set(key) <= set(named))
        return keys[0] if keys else tuple(named[:1])


def _may_move(path: str, paths: list[str], sample: list[list[str]]) -> bool:
    texts = {row[paths.index(path)] for row in sample}
    return len(texts) > 1 or is_time_name(path) or ":" in texts.pop()


def _spelt(found: Leaves, wanted: str) -> str:
    """The path that stands for `wanted` here."""
    paths = list(found)
    if not (matches := matching_paths(wanted, paths)):
        raise missing_path(found, wanted)
    return paths[matches[0]]
