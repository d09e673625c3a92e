"""Impossible inputs: values far outside anything that most nodes ever report."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from truefuse.common.arrays import Floats, Ints
from truefuse.common.order_statistics import group_quantiles, sample_rows

Ranges = dict[str, tuple[float, float]]

SUSPECT = 1  # widths of the usual range beyond it
ABSURD = 5


@dataclass(frozen=True)
class WildInputs:
    """The rows, in order, with a suspect input; and for each, its farthest input."""

    rows: Ints
    columns: Ints  # positions in the ranges
    values: Floats
    widths: Floats  # how far out


def usual_ranges(columns: Mapping[str, Floats], node: Ints) -> Ranges:
    """From the 1st to the 99th percentile of the typical node, so that no minority widens it."""
    rows = sample_rows(len(node), 50_000)
    groups = np.unique(node[rows], return_inverse=True)[1]
    ranges = {}
    for name, column in columns.items():
        values = column[rows]
        centre = np.median(values)
        # Nodes may each keep to their own part of a range that is the same for all.
        reach = 3 * np.median(np.abs(values - centre))
        lows, highs = group_quantiles(values - centre, groups, [0.01, 0.99])
        low, high = min(np.median(lows), -reach), max(np.median(highs), reach)
        if high > low:
            ranges[name] = float(centre + low), float(centre + high)
    return ranges


def wild_inputs(columns: Mapping[str, Floats], ranges: Ranges) -> WildInputs:
    parts = [np.empty((4, 0))]
    for position, (name, (low, high)) in enumerate(ranges.items()):
        column, margin = columns[name], SUSPECT * (high - low)
        rows = np.flatnonzero((column < low - margin) | (column > high + margin))
        widths = np.maximum(low - column[rows], column[rows] - high) / (high - low)
        parts.append(np.array([rows, np.full(len(rows), position), column[rows], widths]))
    found = np.hstack(parts)
    found = found[:, np.argsort(-found[3], kind="stable")]
    found = found[:, np.unique(found[0], return_index=True)[1]]
    return WildInputs(found[0].astype(np.int64), found[1].astype(np.int64), found[2], found[3])
