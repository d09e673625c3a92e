"""Which columns of a log measure the same thing, when the user has not said."""

import re
from collections import defaultdict
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truefuse.common.arrays import Bools, Floats
from truefuse.common.errors import TruefuseError
from truefuse.diagnosis.statistics import medians, quantiles, spaced
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.survey import read_frame, survey
from truefuse.readings.tables.layout import matching
from truefuse.readings.tables.sources import Tables

SAMPLED_ROWS = 2000
PARTS = 4  # of the log; a sensor that fails still follows the others in one of them
CORRELATED = 0.8
NEAR = 0.5  # of the signal's deviation, between columns whose names have nothing in common
SAME_LEVEL = 0.1  # between columns whose names differ only in a number
REPEATED_TIMES = 0.3  # a table with more holds several nodes' rows
MOST_COMPARED = 300  # columns with unlike names
NODE_WORDS = re.compile(
    r"I[Dd]$|(?i:(\b|_)id(\b|_)|node|sensor|station|device|serial|site|channel)"
)


class Group(NamedTuple):
    """Sensors that measure one thing, and the reading options that choose them."""

    options: dict[str, Any]
    nodes: int
    angle: bool
    left_out: list[str]


class SeveralGroupsError(TruefuseError):
    def __init__(self, groups: list[Group]) -> None:
        self.groups = groups
        choices = "; ".join(
            ", ".join(f"{name}={value!r}" for name, value in group.options.items())
            for group in groups[:20]
        )
        super().__init__(f"the log has {len(groups)} groups of readings; choose one: {choices}")


def find_groups(tables: Tables, how: ReadOptions) -> list[Group]:
    found = survey(tables, how)
    time = list(found.time)
    frame = read_frame(tables, how, [*time, *found.labels, *found.numbers])
    numbers = [name for name in found.numbers if frame[name].dtype == float]
    shape, nodes = _long_shape(frame, time, how, len(found.files))
    if shape is None and how.value is None:
        return _wide_groups(frame[numbers], list(frame.columns))
    if shape is None:
        raise TruefuseError("say what tells the nodes apart: --node COLUMN, or --node-from-file")
    node = (shape.get("node") or how.node or "").casefold()
    values = [name for name in numbers if name.casefold() != node and _varies(frame[name])]
    if how.value:
        return [Group(shape, nodes, False, [])]
    return [
        Group(shape | {"value": name}, nodes, _is_angle(frame[[name]].to_numpy().T), [])
        for name in values
    ]


def _varies(column: "pd.Series[Any]") -> bool:
    """A counter is no reading."""
    return column.nunique() > 1 and not column.dropna().is_monotonic_increasing


def _long_shape(
    frame: pd.DataFrame, time: list[str], how: ReadOptions, files: int
) -> tuple[dict[str, Any] | None, int]:
    """The option that tells a long log's nodes apart, and their number; None for a wide log."""
    if how.node or how.node_from_file:
        return {}, files if how.node_from_file else 0
    repeated = frame.duplicated(time).mean()
    names = [name for name in frame.columns if name not in time]
    candidates = [name for name in names if frame[name].dtype != float]
    # Numbers name nodes only where times repeat, as `sensor 1` is a wide table's column.
    numbered = [name for name in names if name not in candidates and NODE_WORDS.search(name)]
    candidates += numbered if repeated > REPEATED_TIMES or how.value else []
    for name in sorted(candidates, key=lambda name: not NODE_WORDS.search(name)):
        count = frame[name].nunique()
        if 2 <= count <= len(frame) / 5:
            codes = pd.factorize(frame[name])[0]
            apart = frame.duplicated([*time, name]).mean() <= repeated / 5
            # Clocks that do not line up repeat no time, but their nodes take turns or are named.
            in_turns = np.mean(codes[1:] != codes[:-1]) > 0.5
            even = np.bincount(codes[codes >= 0]).max() < 0.7 * len(frame)
            if apart and (
                repeated > REPEATED_TIMES or in_turns or (even and NODE_WORDS.search(name))
            ):
                return {"node": name}, count
    if files > 1 and (repeated > REPEATED_TIMES or how.value or len(names) == 1):
        return {"node_from_file": True}, files
    return None, 0


def _wide_groups(frame: pd.DataFrame, header: list[str]) -> list[Group]:
    names = [str(name) for name in frame.columns]
    values = frame.to_numpy()[spaced(len(frame), SAMPLED_ROWS)].T
    counters = [frame[name].nunique() > 2 and not _varies(frame[name]) for name in names]
    families = defaultdict(list)
    for column, name in enumerate(names):
        families[re.sub(r"\d+", "#", name.casefold())].append(column)

    groups: list[tuple[str, list[int]]] = []
    for form, members in families.items():
        groups += [(form, part) for part in _split(members, values)]
    groups = [(form, part) for form, part in groups if len(part) > 1 or not counters[part[0]]]
    groups = groups[:MOST_COMPARED]
    typical = np.reshape([medians(values[part].T) for _, part in groups], (-1, values.shape[1]))
    correlated, near, _ = _likeness(typical)
    joined = np.array(
        [
            [_one_letter_apart(a, b) or len(mine) == len(theirs) == 1 for b, theirs in groups]
            for a, mine in groups
        ]
    ).reshape(correlated.shape)
    merged = [
        sorted(column for member in cluster for column in groups[member][1])
        for cluster in _clusters(correlated & near & joined)
    ]
    chosen = sorted((group for group in merged if len(group) > 1), key=lambda group: -len(group))
    alone = [group[0] for group in merged if len(group) == 1]
    for group in chosen:
        # A sensor that was dead throughout is like no other, but for its name.
        kin = [column for column in alone if _shares_name(names[column], [names[c] for c in group])]
        group += kin
        alone = [column for column in alone if column not in kin]
    return [
        Group(
            {"columns": _patterns([names[column] for column in sorted(group)], header)},
            len(group),
            _is_angle(frame.iloc[:, group].to_numpy().T),
            [names[column] for column in alone],
        )
        for group in chosen
    ]


def _split(members: list[int], values: Floats) -> list[list[int]]:
    """Numbered columns are one group, unless their readings fall into several."""
    if not 1 < len(members) <= MOST_COMPARED:
        return [members]
    correlated, _, level = _likeness(values[members])
    parts = [[members[at] for at in cluster] for cluster in _clusters(correlated | level)]
    parts.sort(key=lambda part: -len(part))
    if 2 * len(parts[0]) < len(members) or len(parts[0]) == 1:
        return parts
    strays = [part[0] for part in parts if len(part) == 1]
    return [parts[0] + strays, *(part for part in parts[1:] if len(part) > 1)]


@np.errstate(all="ignore")
def _likeness(values: Floats) -> tuple[Bools, Bools, Bools]:
    """For each pair, whether in some part of the log they correlate, lie near, or share a level."""
    correlated, near, level = np.zeros((3, len(values), len(values)), dtype=bool)
    for part in np.array_split(values, PARTS if values.shape[1] > 40 else 1, axis=1):
        low, middle, high = quantiles(part, [0.03, 0.5, 0.97])
        part = part.clip(low[:, None], high[:, None])
        correlation = pd.DataFrame(part.T).corr(min_periods=5).to_numpy()
        deviation = (high - low) / 3.8
        apart = np.abs(middle[:, None] - middle) + np.abs(deviation[:, None] - deviation)
        follows = correlation > CORRELATED
        correlated |= follows
        near |= follows & (apart < 2 * NEAR * np.minimum(deviation[:, None], deviation))
        level |= apart < SAME_LEVEL * np.abs(middle)
    return correlated, near, level


def _clusters(linked: Bools) -> list[list[int]]:
    from scipy.sparse.csgraph import connected_components

    if not len(linked):
        return []
    count, labels = connected_components(linked, directed=False)
    return [np.flatnonzero(labels == label).tolist() for label in range(count)]


def _one_letter_apart(first: str, second: str) -> bool:
    return len(first) == len(second) and sum(a != b for a, b in zip(first, second, strict=True)) < 2


def _ends(names: list[str]) -> tuple[str, str]:
    """What all the names begin and end with."""

    def start(texts: list[str]) -> str:
        alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
        return "".join(letters[0] for letters in alike)

    prefix = start(names)
    return prefix, start([name[len(prefix) :][::-1] for name in names])[::-1]


def _shares_name(name: str, group: list[str]) -> bool:
    prefix, suffix = _ends(group)
    shorter = len(name) <= max(map(len, group)) + 3
    return (
        len(prefix + suffix) > 1 and name.startswith(prefix) and name.endswith(suffix) and shorter
    )


def _patterns(group: list[str], header: list[str]) -> list[str]:
    """One pattern that matches just these columns, or else their names."""
    tries = ["*".join(_ends(group))]
    if len(set(map(len, group))) == 1:
        tries.append("".join(c[0] if len(set(c)) == 1 else "?" for c in zip(*group, strict=True)))
    for pattern in tries:
        if {header[at] for at in matching(pattern, header)} == set(group):
            return [pattern]
    return group


def _is_angle(values: Floats) -> bool:
    """Degrees fill 0 to 360, and jump across the whole range more often than across half of it."""
    low, high = np.nanmin(values, initial=np.inf), np.nanmax(values, initial=-np.inf)
    steps = np.abs(np.diff(values, axis=1))
    wraps = np.count_nonzero(steps > 300) > max(int(np.sum(np.abs(steps - 240) < 30)), 2)
    return bool(0 <= low < 10 and 350 < high <= 360 and wraps)
