"""Which nodes measure the same thing.

Nodes are split only on clear evidence, because a failed sensor must stay with its witnesses.
Nodes that stand apart within a group are still told from each other by their nearest peers.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.statistics import (
    MAD_TO_DEVIATION,
    mean_squared_differences,
    medians,
    quantile,
    quantiles,
    spaced,
    winsorised,
)
from truefuse.diagnosis.thresholds import Thresholds

LANDMARKS = 256  # each node is compared with so many, which keeps the time linear
ROUNDS, NEAR_ROUNDS = 512, 48


def learn_groups(fleet: Fleet, settings: Thresholds) -> Ints:
    """Each node's group, numbered from the largest."""
    nodes = len(fleet.readings)
    if fleet.angle or fleet.predicted is not None or nodes < 2:
        return np.zeros(nodes, dtype=np.int64)
    values = fleet.readings[:, fleet.sample(np.isfinite(fleet.readings).any(axis=0), ROUNDS)]
    low, high = quantiles(values, [0.05, 0.95])
    peak = np.maximum(np.abs(low), np.abs(high))
    # A node that was stuck, dead or silent all along shows nothing of where it belongs.
    telling = (high > low) & (peak > settings.rest * quantile(peak[high > low]))
    telling &= np.count_nonzero(values == values, axis=1) >= settings.least_rows
    groups = np.zeros(nodes, dtype=np.int64)
    if telling.sum() > 1:
        groups[telling] = by_size(_components(values[telling], settings))
    return groups


def by_size(labels: Ints) -> Ints:
    _, first, which, counts = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    return np.asarray(np.argsort(np.lexsort((first, -counts)))[which])


def _components(values: Floats, settings: Thresholds) -> Ints:
    landmarks = spaced(len(values), LANDMARKS)
    own = np.arange(len(values))[:, None] == landmarks
    correlation = np.where(own, 0, _correlations(values, landmarks, settings))
    partnered = correlation.max(axis=1) > settings.tight_correlation
    unrelated = (partnered[:, None] | partnered[landmarks]) & (
        correlation < settings.loose_correlation
    )
    related = correlation.max(axis=1) > settings.loose_correlation
    unrelated &= related[:, None] & related[landmarks]
    # A node that later fails was with its peers at first.
    first = values[:, : max(values.shape[1] // settings.stretches, settings.least_rows)]
    near = _near(values, landmarks, own, settings) | _near(first, landmarks, own, settings)
    rows, columns = np.nonzero((correlation > settings.tight_correlation) | near & ~unrelated)
    links = coo_array((np.ones(len(rows)), (rows, landmarks[columns])), (len(values),) * 2)
    return np.asarray(connected_components(links, directed=False)[1])


def _correlations(values: Floats, landmarks: Ints, settings: Thresholds) -> Floats:
    """Of the changes over a short time, which a step or a drift hardly touches."""
    lag = max(values.shape[1] // settings.blocks, 1)
    moves = winsorised(values[:, lag:] - values[:, :-lag], 0.05)
    moves /= np.sqrt(np.nansum(moves**2, axis=1) / (moves == moves).sum(axis=1))[:, None]
    squares, shared = mean_squared_differences(moves, moves[landmarks])
    return np.where(shared >= settings.least_rows, 1 - squares / 2, 0)


def _near(values: Floats, landmarks: Ints, own: Bools, settings: Thresholds) -> Bools:
    """Whether two nodes read alike in a quarter of the rounds, as one that often fails may."""
    some = values[:, spaced(values.shape[1], NEAR_ROUNDS)]
    parts = np.array_split(some, -(-len(some) // LANDMARKS))
    distance = np.vstack(
        [quantiles(np.abs(p[:, None] - some[landmarks]), [0.25])[0] for p in parts]
    )
    distance[own | np.isnan(distance)] = np.inf
    spread = MAD_TO_DEVIATION * medians(np.abs(values - medians(values)[:, None]))
    spacing = settings.group_spacing * quantile(quantiles(distance, [0.15])[0], default=0.0)
    reach = min(spacing, settings.group_spread * quantile(spread[spread > 0], default=np.inf))
    return np.asarray(distance <= np.fmax(reach, np.minimum(spread[:, None], spread[landmarks])))
