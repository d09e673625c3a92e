"""Impossible inputs: values far outside anything that most nodes ever report."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from truefuse.common.arrays import Floats, Ints
from truefuse.common.order_statistics import group_quantiles, sample_rows

Ranges = dict[str, tuple[float, float]]

# How far an input lies outside its usual range, in widths of that range.
UNUSUAL_WIDTHS = 1
IMPOSSIBLE_WIDTHS = 5
ALIKE = 3  # nodes whose inputs differ in size by a larger factor have ranges of their own


@dataclass(frozen=True)
class OutlyingInputs:
    """The rows, in order, with an unusual input; and for each, its farthest input."""

    rows: Ints
    columns: Ints  # positions in the ranges
    values: Floats
    widths: Floats  # how far out


def usual_ranges(columns: Mapping[str, Floats], node: Ints) -> Ranges:
    """From the 1st to the 99th percentile of the typical node, so that no minority widens it.

    There is no typical node where each sees an input on its own scale, as with local basis
    functions. The range then spans those of all the nodes.
    """
    rows = sample_rows(len(node), 50_000)
    groups = np.unique(node[rows], return_inverse=True)[1]
    ranges = {}
    for name, column in columns.items():
        values = column[rows]
        centre = np.median(values)
        # Nodes may each keep to their own part of a range that is the same for all.
        reach = 3 * np.median(np.abs(values - centre))
        lows, highs = group_quantiles(values - centre, groups, [0.01, 0.99])
        sizes = np.maximum(np.abs(lows + centre), np.abs(highs + centre))
        alike = (sizes <= ALIKE * np.median(sizes)) & (np.median(sizes) <= ALIKE * sizes)
        shared = 2 * alike.sum() > len(sizes)
        low, high = (np.median(lows), np.median(highs)) if shared else (lows.min(), highs.max())
        low, high = min(low, -reach), max(high, reach)
        if high > low:
            ranges[name] = float(centre + low), float(centre + high)
    return ranges


def outlying_inputs(columns: Mapping[str, Floats], ranges: Ranges) -> OutlyingInputs:
    parts = [np.empty((4, 0))]
    for position, (name, (low, high)) in enumerate(ranges.items()):
        column, margin = columns[name], UNUSUAL_WIDTHS * (high - low)
        rows = np.flatnonzero((column < low - margin) | (column > high + margin))
        widths = np.maximum(low - column[rows], column[rows] - high) / (high - low)
        parts.append(np.array([rows, np.full(len(rows), position), column[rows], widths]))
    found = np.hstack(parts)
    found = found[:, np.argsort(-found[3], kind="stable")]
    found = found[:, np.unique(found[0], return_index=True)[1]]
    return OutlyingInputs(found[0].astype(np.int64), found[1].astype(np.int64), found[2], found[3])
