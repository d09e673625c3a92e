"""95% intervals for the coefficients, under residuals correlated in time and within a node."""

import numpy as np
from scipy.fft import dct
from scipy.special import stdtrit

from truefuse.common.arrays import Bools, Floats
from truefuse.common.threads import map_on_threads
from truefuse.fleet.estimate.scaling import TUKEY, Scaling
from truefuse.readings.reading import Log

BLOCKS = 64
MOST_CLUSTERS = 256


def half_widths(
    log: Log, scaling: Scaling, predicted: Floats, scale: float, believed: Bools, first_round: int
) -> Floats:
    """A sandwich estimate about the fit, from the rounds since `first_round`; NaN if too few.

    Each row's influence is that under Tukey's biweight (none, for a faulty node). The variance
    of their sum has a part from time, taken from the slowest cosines of the sum over nodes, which
    no short-lived correlation biases; and a part from what each node does throughout.
    """
    rounds, dim = len(log.times) - first_round, scaling.basis.shape[1]
    blocks, clusters = min(BLOCKS, rounds), min(MOST_CLUSTERS, len(log.names))
    cuts = np.searchsorted(log.round, first_round + np.arange(blocks + 1) * rounds // blocks)
    scores, mass = np.zeros((blocks, clusters, dim)), np.zeros((blocks, clusters))
    absurd = np.zeros(len(log.y), dtype=bool)
    absurd[log.outlying.rows[log.outlying.widths > 1e3]] = True

    def fill(block: int) -> Floats:
        rows = slice(cuts[block], cuts[block + 1])
        u, cluster = scaling.basis.T @ log.u[rows].T, log.node[rows] % clusters
        weight = 1.0 * (believed[log.node[rows]] & ~absurd[rows])
        z_scores = np.clip((log.y[rows] - predicted[rows]) / scale, -TUKEY, TUKEY)
        inside = 1 - (z_scores / TUKEY) ** 2
        mass[block] = np.bincount(cluster, weight, clusters)
        for i, score in enumerate(u * (weight * z_scores * inside**2)):
            scores[block, :, i] = np.bincount(cluster, score, clusters)
        return np.asarray((u * (weight * inside * (5 * inside - 4))) @ u.T)

    curvature = sum(map_on_threads(fill, range(blocks)), np.zeros((dim, dim)))
    waves = int(min(np.clip(0.4 * np.sqrt(rounds), 3, 16), blocks - 1))
    used = mass.sum(axis=0) > 0
    if cuts[-1] - cuts[0] < dim + 3 or np.linalg.eigvalsh(curvature)[0] <= 0:
        return np.full(log.u.shape[1], np.nan)
    influence = scale * scores[:, used] @ np.linalg.solve(curvature, scaling.basis.T)
    mass, nodes = mass[:, used], int(used.sum())
    # How far the method's own estimate lies from the one that these influences describe.
    apart = influence.sum(axis=(0, 1))
    influence -= (mass / mass.sum())[..., None] * apart

    in_time = _slow_power(influence.sum(axis=1), waves)
    in_nodes = np.zeros_like(in_time)
    if nodes > 1:
        shares = mass / np.maximum(mass.sum(axis=1, keepdims=True), 1e-300)
        own = influence - shares[..., None] * influence.sum(axis=1, keepdims=True)
        passing = _slow_power(own, waves).sum(axis=0)
        lasting = np.square(own.sum(axis=0)).sum(axis=0)
        in_nodes = np.maximum(lasting - passing, 0) * nodes / (nodes - 1)
    variance = in_time + in_nodes + 1e-300
    freedom = 1 / (
        (in_time / variance) ** 2 / max(waves, 1)
        + (in_nodes / variance) ** 2 / max(nodes - 1, 1)
        + 1e-9
    )
    if not waves and nodes < 2:
        return np.full(log.u.shape[1], np.nan)
    return np.asarray(np.sqrt(stdtrit(freedom, 0.975) ** 2 * variance + 4 * apart**2))


def _slow_power(series: Floats, waves: int) -> Floats:
    """The variance of a series' sum, from its slowest cosines but the constant."""
    slowest = dct(series, axis=0, norm="ortho")[1 : waves + 1]
    return np.asarray(len(series) * np.square(slowest).sum(axis=0) / max(waves, 1))
