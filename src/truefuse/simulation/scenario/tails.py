"""Whether noise has a finite variance. Without one, the mean of a squared error does not exist."""

import math

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.simulation.scenario.schema import Noise, Scenario

_FINITE_ABOVE = 2  # the tail index, α in P(|n| > t) ~ t^−α
_BULK = 0.9  # the share of the noise that is not its tails
_FEWEST = 1000  # samples; fewer say too little of a tail


def leads_with_median(scenario: Scenario, has_mean: bool) -> bool:
    return scenario.average == "median" if scenario.average else not has_mean


def has_no_variance(noise: Noise) -> bool:
    index = {"stable": noise.alpha, "student": noise.freedom}.get(noise.kind, math.inf)
    # At 2 exactly, a stable law is Gaussian, but Student's still has no variance.
    heavy = index < _FINITE_ABOVE or (noise.kind == "student" and index == _FINITE_ABOVE)
    return heavy and bool(np.any(noise.variances or noise.variance))


def without_tails(noise: Floats) -> Floats:
    limit = np.nanquantile(np.abs(noise), _BULK)
    return np.asarray(np.clip(noise, -limit, limit))


def shows_no_variance(samples: Floats) -> bool:
    """By the tail index of Hill (1975, Annals of Statistics 3), from the √n largest.

    A quarter of those must agree, since a few Gaussian impulses only look like a long tail.
    """
    sizes = np.abs(samples[samples != 0])
    if len(sizes) < _FEWEST:
        return False
    count = math.isqrt(len(sizes))
    logs = np.log(np.sort(np.partition(sizes, -count - 1)[-count - 1 :])[::-1])
    return all((logs[:k] - logs[k]).mean() > 1 / _FINITE_ABOVE for k in (count, count // 4))
