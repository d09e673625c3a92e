"""Differences between errors in decibels, with their confidence intervals."""

import math
from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.simulation.results.result import Figures, decibels, interval_db


class Gap(NamedTuple):
    """In dB, with its 95% interval. Infinite if one side overflowed, and NaN if both did."""

    value: float
    low: float
    high: float


def paired_gap(first: Floats, second: Floats) -> Gap:
    """How far one mean error lies above another, over runs that share their draws."""
    with np.errstate(all="ignore"):
        # To first order, the logarithm of a ratio of means varies as the mean of these.
        shares = first / (first.mean() or 1) - second / (second.mean() or 1)
        error = shares.std(ddof=1) / math.sqrt(len(shares))
    return _gap(first.mean(), second.mean(), error, len(shares))


def node_gap(first: Figures, second: Figures, node: int) -> Gap:
    """The same for one node. Its runs are not kept, so the interval treats them as unpaired."""
    with np.errstate(all="ignore"):
        error = math.hypot(*(f.nodes_error[node] / (f.nodes[node] or 1) for f in (first, second)))
    return _gap(first.nodes[node], second.nodes[node], error, len(first.runs))


def _gap(first: float, second: float, relative_error: float, runs: int) -> Gap:
    above, below = (math.inf if math.isnan(x) else float(decibels(x)) for x in (first, second))
    value = above - below
    if not math.isfinite(value):
        return Gap(value, value, value)
    low, high = interval_db(1, relative_error, runs)
    return Gap(value, value + float(low), value + float(high))
