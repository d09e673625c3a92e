"""Which nodes measure the same thing.

Nodes are split only on clear evidence, because a failed sensor must stay with its peers.
Nodes that stand apart within a group are still told from each other by their nearest peers.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.owner import Tolerance
from truefuse.diagnosis.statistics import (
    MAD_TO_DEVIATION,
    mean_squared_differences,
    means,
    medians,
    quantile,
    quantiles,
    spaced,
    winsorised,
)
from truefuse.diagnosis.thresholds import Thresholds

LANDMARKS = 256  # each node is compared with so many, which keeps the time linear
ROUNDS, NEAR_ROUNDS = 512, 48


def learn_groups(fleet: Fleet, settings: Thresholds, tolerance: Tolerance | None = None) -> Ints:
    """Each node's group, numbered from the largest."""
    nodes = len(fleet.readings)
    if fleet.angle or fleet.predicted is not None or nodes < 2:
        return np.zeros(nodes, dtype=np.int64)
    values = fleet.readings[:, fleet.sample(fleet.heard, ROUNDS)]
    low, high = quantiles(values, [0.05, 0.95])
    peak = np.maximum(np.abs(low), np.abs(high))
    # A node that was stuck, dead or silent all along shows nothing of where it belongs.
    informative = (high > low) & (peak > settings.rest * quantile(peak[high > low]))
    informative &= np.count_nonzero(values == values, axis=1) >= settings.least_rows
    groups = np.zeros(nodes, dtype=np.int64)
    if informative.sum() > 1:
        groups[informative] = by_size(_components(values[informative], settings))
        if tolerance:
            groups[informative] = by_size(
                _rejoined(values[informative], groups[informative], tolerance, settings)
            )
    return groups


def _rejoined(values: Floats, groups: Ints, tolerance: Tolerance, settings: Thresholds) -> Ints:
    """Under a steady signal, a node with an offset shares nothing with its peers but how little
    it moves. A tolerance says how far from them such a node may be."""
    level = medians(values)
    amplitude = np.subtract(*quantiles(values, [0.9, 0.1]))
    sizes = np.bincount(groups)
    levels, amplitudes = (
        np.array([quantile(own[groups == group]) for group in range(len(sizes))])
        for own in (level, amplitude)
    )
    joined_to = np.arange(len(sizes))
    for group in range(1, len(sizes)):
        apart = np.abs(levels - levels[group])
        fits = (sizes >= 2 * sizes[group]) & (
            apart <= settings.rejoin_distance * tolerance.around(levels)
        )
        fits &= (
            np.maximum(amplitudes / amplitudes[group], amplitudes[group] / amplitudes)
            <= settings.group_amplitude
        )
        if fits.any():
            joined_to[group] = joined_to[np.where(fits, apart, np.inf).argmin()]
    return joined_to[groups]


def by_size(labels: Ints) -> Ints:
    _, first, which, counts = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    return np.asarray(np.argsort(np.lexsort((first, -counts)))[which])


def _components(values: Floats, settings: Thresholds) -> Ints:
    landmarks = spaced(len(values), LANDMARKS)
    own = np.arange(len(values))[:, None] == landmarks

    def are_alike(sizes: Floats) -> Bools:
        ratios = sizes[:, None] / sizes[landmarks]
        return np.asarray(~(np.maximum(ratios, 1 / ratios) > settings.group_amplitude))

    # Changes over a short time, which a step or a drift hardly touches.
    lag = max(values.shape[1] // settings.blocks, 1)
    moves = winsorised(values[:, lag:] - values[:, :-lag], 0.05)
    amplitude = np.sqrt(means(moves**2))
    moves /= amplitude[:, None]
    squares, shared = mean_squared_differences(moves, moves[landmarks])
    correlation = np.where(own | (shared < settings.least_rows), 0, 1 - squares / 2)
    related = correlation > settings.loose_correlation
    tight = correlation > settings.tight_correlation
    # Machines of several sizes, and readings in another unit, vary alike for their level.
    linked = tight & (are_alike(amplitude) | are_alike(amplitude / means(np.abs(values))))
    # Two nodes that each move with another, and not with each other, only happen to read alike.
    partnered, paired = (np.asarray(links.any(axis=1)) for links in (related, tight))
    unrelated = ~related & partnered[:, None] & partnered[landmarks]
    unrelated &= paired[:, None] | paired[landmarks]
    alike, level = are_alike(amplitude), medians(values)
    spread = MAD_TO_DEVIATION * medians(np.abs(values - level[:, None]))
    near = np.abs(level[:, None] - level[landmarks]) <= np.minimum(
        spread[:, None], spread[landmarks]
    )
    # A node that later fails was with its peers at first.
    first = values[:, : max(values.shape[1] // settings.stretches, settings.least_rows)]
    step = quantile(np.diff(np.unique(first)), 0.1, default=0.0)  # of coarse sensors
    reach = np.select(
        [alike & related, alike], settings.group_spacing[:2], settings.group_spacing[2]
    )
    for part in values, first, values[:, : settings.least_rows]:
        distance = _distances(part, landmarks, own)
        spacing = quantile(quantiles(distance, [0.15])[0], default=0.0)
        spacing = max(min(spacing, settings.group_spread * quantile(spread)), step)
        near |= distance <= spacing * reach
    linked |= near & ~unrelated
    # Nor are two nodes a pair that have only a level in common, as a garden and a fridge may.
    single = linked.sum(axis=1) - (linked & own).sum(axis=1) == 1
    linked &= related | are_alike(spread) | ~(single[:, None] & single[landmarks])
    rows, columns = np.nonzero(linked)
    links = coo_array((np.ones(len(rows)), (rows, landmarks[columns])), (len(values),) * 2)
    return np.asarray(connected_components(links, directed=False)[1])


def _distances(values: Floats, landmarks: Ints, own: Bools) -> Floats:
    """The lower quartile, so that a node that is often wrong is still near its peers."""
    some = values[:, spaced(values.shape[1], NEAR_ROUNDS)]
    parts = np.array_split(some, -(-len(some) // LANDMARKS))
    distance = np.vstack(
        [quantiles(np.abs(p[:, None] - some[landmarks]), [0.25])[0] for p in parts]
    )
    return np.where(own | np.isnan(distance), np.inf, distance)
