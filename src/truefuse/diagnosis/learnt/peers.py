"""What a node's peers predict of it, from those that are sound at the time.

The weights sum to one and minimise the variance of the residual: ordinary kriging (Cressie,
Statistics for Spatial Data, 1993, section 3.2). So whatever all nodes share cancels exactly, and
a very close peer gets nearly all the weight. Any subset's weights follow from one covariance.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.diagnosis.statistics import mean_squared_differences
from truefuse.diagnosis.thresholds import DEFAULTS, Thresholds

PEERS = 8  # more add little, and which of them are present fits in a byte
SUBSETS = 1 << PEERS
NEIGHBOURHOOD = 256  # a node's peers are sought among this many, which keeps the time linear


@dataclass(frozen=True)
class Peers:
    """Deviations are from the group's median, which is each node's last peer."""

    index: Ints  # (nodes, PEERS), the nearest first; −1 for none
    covariance: Floats  # (nodes, PEERS + 1, PEERS + 1), of each peer's deviation less the node's
    ridge: float = field(default=DEFAULTS.kriging_ridge, compare=False)

    def solve(self, nodes: Ints, usable: Bools) -> tuple[Floats, Floats]:
        """For each of `nodes`: its `usable` peers' weights, and the variance that they leave."""
        # The median of a few contains the node itself, so it serves only as a last resort.
        median = ~usable.any(axis=1) | (len(self.index) > PEERS + 1)
        usable = np.column_stack([usable, median])
        matrix = self.covariance[nodes] * usable[:, :, None] * usable[:, None, :]
        size = np.trace(matrix, axis1=1, axis2=2) / usable.sum(axis=1)
        size = np.where(size > 0, size, 1)
        matrix = matrix / size[:, None, None] + self.ridge * np.eye(PEERS + 1)
        weights = np.linalg.solve(matrix, usable[..., None].astype(float))[..., 0]
        total = weights.sum(axis=1)
        return weights[:, :-1] / total[:, None], size / total

    @cached_property
    def with_all(self) -> tuple[Floats, Floats]:
        return self.solve(np.arange(len(self.index)), self.index >= 0)

    @cached_property
    def _solved(self) -> tuple[Bools, Floats, Floats]:
        """By node and subset of its peers; filled in as they are met."""
        size = len(self.index) * SUBSETS
        return np.zeros(size, dtype=bool), np.empty((size, PEERS)), np.empty(size)

    def predict(self, deviations: Floats, trusted: Bools) -> tuple[Floats, Floats]:
        """What the `trusted` deviations (nodes, any) predict of each, and how many times less
        precise that is than with all its peers."""
        predicted, inflation = np.zeros(deviations.shape), np.ones(deviations.shape)
        linked = np.flatnonzero((self.index >= 0).any(axis=1))
        if not len(linked):
            return predicted, inflation
        index = self.index[linked]
        index = index[:, : np.flatnonzero((index >= 0).any(axis=0))[-1] + 1]
        bits = np.where(index >= 0, 1 << np.arange(index.shape[1]), 0).astype(np.uint8)
        subsets = np.einsum("npt,np->nt", trusted[index].view(np.uint8), bits)
        keys = SUBSETS * linked[:, None] + subsets
        solved, weights, inflations = self._solved
        if not solved[keys].all():
            new = np.unique(keys[~solved[keys]])
            usable = (new[:, None] >> np.arange(PEERS)) & 1 > 0
            weights[new], variance = self.solve(new // SUBSETS, usable)
            inflations[new] = np.sqrt(np.maximum(variance / self.with_all[1][new // SUBSETS], 1))
            solved[new] = True
        theirs = np.where(trusted, deviations, 0)[index]
        chosen = weights.take(keys, axis=0)[..., : index.shape[1]]
        predicted[linked], inflation[linked] = (
            np.einsum("ntp,npt->nt", chosen, theirs),
            inflations[keys],
        )
        return predicted, inflation

    def strongest(self, strength: Floats) -> Bools:
        """Where a node's positive `strength` (nodes, any) is the greatest among its peers."""
        theirs = np.concatenate([strength, np.zeros((1, *strength.shape[1:]))])[self.index]
        return np.asarray((strength > 0) & (strength >= theirs.max(axis=1)))

    def leading(self) -> list[list[int]]:
        """Each node's peers that weigh at least half of an equal share, the heaviest first."""
        weights = np.abs(self.with_all[0])
        counted = 2 * weights * (self.index >= 0).sum(axis=1)[:, None] >= 1
        order = np.argsort(-weights, axis=1, kind="stable")
        return [
            own[at][kept[at]].tolist()
            for own, kept, at in zip(self.index, counted, order, strict=True)
        ]


def learn_peers(noise: Floats, settings: Thresholds) -> Peers:
    """From the nodes' short-term deviations (nodes, rows), which steps and drifts do not touch."""
    nodes = len(noise)
    index = np.full((nodes, PEERS), -1)
    covariance = np.zeros((nodes, PEERS + 1, PEERS + 1))
    for part in np.array_split(np.arange(nodes), -(-nodes // NEIGHBOURHOOD)):
        size = len(part)
        rows = np.vstack([noise[part], np.zeros(noise.shape[1])])
        variogram, shared = mean_squared_differences(rows, rows)
        seen = shared >= settings.least_rows
        variogram = np.where(seen, variogram, variogram[-1][:, None] + variogram[-1])
        np.fill_diagonal(variogram, 0)
        distance = np.where(seen, variogram, np.inf)[:size, :size]
        np.fill_diagonal(distance, np.inf)
        order = np.argsort(distance, axis=1, kind="stable")[:, :PEERS]
        near = np.full((size, PEERS + 1), size)
        found = np.isfinite(np.take_along_axis(distance, order, axis=1))
        near[:, : order.shape[1]] = np.where(found, order, size)
        index[part] = np.append(part, -1)[near[:, :-1]]
        to_own = np.take_along_axis(variogram[:size], near, axis=1)
        between = variogram[near[:, :, None], near[:, None, :]]
        covariance[part] = (to_own[:, :, None] + to_own[:, None, :] - between) / 2
    # Pairs that share different rows need not agree, and may give a negative variance.
    values, axes = np.linalg.eigh(covariance)
    covariance = axes * np.abs(values)[:, None, :] @ axes.transpose(0, 2, 1)
    if nodes > PEERS + 1:
        left = Peers(index, covariance, settings.kriging_ridge).with_all[1]
        index[~(left < settings.variance_left * covariance[:, -1, -1])] = -1
    return Peers(index, covariance, settings.kriging_ridge)
