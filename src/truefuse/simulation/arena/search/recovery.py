"""Seeded streams in which two nodes report extreme numbers for a while, then behave again."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.engine.machine import LANES
from truefuse.methods import MethodSpec, make_method
from truefuse.simulation.arena.search.readings import DEVIATION, Streams
from truefuse.simulation.arena.search.scoring import DIVERGED, TrialRunner
from truefuse.simulation.arena.search.trial import Ring

RING = Ring(dim=3, hood=5, hoods=2, rounds=900)
RECOVERED = 0.4  # deviations; a memory of 20 rounds ends at about half of this
_WILD = [np.nan, np.inf, -np.inf, 1e300, -1e300, 1e150, 1e45, -1e20, 1e8, 1e3, 1e-300, 1e-30, 0]
_TRUTH = np.array([0.8, -0.5, 0.3])
_LAST = 50  # rounds that are scored; every spell has ended at least 250 rounds before


def wild_stream(seed: int) -> Streams:
    """Up to three periods, in each of which nodes 0 and 1 replace some columns of (u, y).

    Half of the streams have an intercept, and half lose 30% of all readings.
    """
    rng = np.random.default_rng(seed)
    shape = (RING.rounds, RING.nodes)
    u = rng.normal(size=(*shape, RING.dim))
    if rng.random() < 0.5:
        u[..., 0] = 1
    told = np.dstack([u, u @ _TRUTH + DEVIATION * rng.normal(size=shape)])
    for _ in range(rng.integers(1, 4)):
        start, length = rng.integers(0, 201), rng.integers(1, 401)
        start *= rng.random() < 0.75  # a cold start is when a node can least defend itself
        columns = rng.permutation(RING.dim + 1)[: rng.integers(1, RING.dim + 2)]
        told[start : start + length, :2, columns] = rng.choice(_WILD, len(columns))
    told[rng.random(shape) < rng.choice([0, 0.3])] = np.nan
    truth = np.broadcast_to(_TRUTH, (RING.rounds, RING.dim))
    honest = np.arange(RING.nodes) >= 2
    return Streams(told[..., :-1], told[..., -1], np.full(u.shape, np.nan), truth, honest)


def wild_errors(seeds: Sequence[int], method: MethodSpec = "trust", **options: Any) -> Floats:
    """For each seed, the worst node's error at the end, in deviations. See `RECOVERED`."""
    runner, errors = TrialRunner(make_method(method, **options), RING), []
    for first in range(0, len(seeds), LANES):
        x = runner.estimates([wild_stream(seed) for seed in seeds[first : first + LANES]])
        with np.errstate(all="ignore"):
            squares = ((x[:, -_LAST:] - _TRUTH) ** 2).sum(axis=3).mean(axis=1)
        errors += [*np.sqrt(squares.max(axis=1)) / DEVIATION]
    return np.fmin(errors, DIVERGED)
