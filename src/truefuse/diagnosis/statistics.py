"""Robust statistics of arrays with gaps, and runs in series."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.common.order_statistics import MAD_TO_DEVIATION as MAD_TO_DEVIATION

# The upper quartile and the 99th percentile of |z| for Gaussian noise.
UPPER_QUARTILE, PERCENTILE_99 = 1.15, 2.58


class Stretch(NamedTuple):
    """From `start` up to, but without, `stop`."""

    start: int
    stop: int


def quantiles(values: Floats, shares: list[float]) -> Floats:
    """The nearest order statistics along the last axis, without NaN: (shares, other axes).

    One sort is many times as fast as `np.nanquantile`, which loops in Python.
    """
    if not values.shape[-1]:
        return np.full((len(shares), *values.shape[:-1]), np.nan)
    ordered = np.sort(values, axis=-1).reshape(-1, values.shape[-1])
    last = (ordered == ordered).sum(axis=-1) - 1
    ranks = (np.array(shares)[:, None] * last + 0.5).astype(np.intp)
    return np.asarray(
        ordered[np.arange(len(ordered)), ranks].reshape(len(shares), *values.shape[:-1])
    )


def medians(values: Floats) -> Floats:
    """The upper median along the last axis; NaN where there is no value."""
    return np.asarray(quantiles(values, [0.5])[0])


def quantile(values: NDArray[Any], share: float = 0.5, default: float = np.nan) -> float:
    known = values[np.isfinite(values)]
    if not len(known):
        return default
    rank = int((len(known) - 1) * share + 0.5)
    return float(np.partition(known, rank)[rank])


def means(values: Floats) -> Floats:
    """Along the last axis, without NaN."""
    known = values == values
    return np.asarray(np.where(known, values, 0).sum(axis=-1) / known.sum(axis=-1))


def winsorised(values: Floats, share: float) -> Floats:
    """Along the last axis, with this share of the values at each end moved inward."""
    low, high = quantiles(values, [share, 1 - share])[..., None]
    return np.asarray(values.clip(low, high))


def in_blocks(values: NDArray[Any], count: int) -> Floats:
    """The last axis cut into `count` blocks of nearly one length, padded with NaN."""
    edges = np.arange(count + 1) * values.shape[-1] // count
    places = edges[:-1, None] + np.arange(-(-values.shape[-1] // count))
    inside = places < edges[1:, None]
    return np.where(inside, values[..., places], np.nan)


def mean_squared_differences(these: Floats, those: Floats) -> tuple[Floats, Floats]:
    """For each pair of series, over the rows that both have; and the number of those rows."""
    have, has = np.isfinite(these), np.isfinite(those)
    these, those = np.where(have, these, 0), np.where(has, those, 0)
    shared = have.astype(float) @ has.T
    squares = these**2 @ has.T + have @ (those**2).T - 2 * these @ those.T
    return np.maximum(squares, 0) / np.maximum(shared, 1), shared


def runs(flags: Bools) -> Ints:
    """The start and stop of each run of true values."""
    padded = np.zeros(len(flags) + 2, dtype=bool)
    padded[1:-1] = flags
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def long_runs(flags: Bools, least: float) -> Ints:
    found = runs(flags)
    return np.asarray(found[found[:, 1] - found[:, 0] >= least])


@lru_cache(maxsize=32)
def spaced(count: int, size: int) -> Ints:
    """One index from each of `size` equal stretches: never in step with a daily cycle."""
    size = min(size, count)
    edges = np.arange(size + 1) * count // max(size, 1)
    scatter = (np.arange(size) ** 2 * (5**0.5 - 1) / 2) % 1
    chosen: Ints = np.asarray(edges[:-1] + (scatter * np.diff(edges)).astype(np.int64))
    chosen.flags.writeable = False
    return chosen


def best_interval(votes: Floats) -> Stretch:
    """The stretch with the greatest sum: Page's cumulative sum (Biometrika 41, 1954)."""
    totals = np.append(0, np.cumsum(votes))
    stop = int(np.argmax(totals - np.minimum.accumulate(totals)))
    return Stretch(int(np.argmin(totals[: stop + 1])), stop)


def wrap(degrees: Floats) -> Floats:
    """Into −180 to 180."""
    return np.asarray(degrees - 360 * np.round(degrees / 360))
