"""Confidence intervals over runs."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, stdtrit

from truefuse.common.arrays import Floats

CONFIDENCE = 0.95


def margin(error: ArrayLike, runs: int) -> Floats:
    """Half the width of Student's interval on a mean with this standard error. NaN for one run."""
    return np.asarray(stdtrit(runs - 1, (1 + CONFIDENCE) / 2) * np.asarray(error))


def median_interval(values: Floats) -> tuple[float, float] | None:
    """Between two order statistics, so it holds for any distribution. It needs 6 values."""
    count = len(values)
    ranks = np.arange(count // 2)
    outside = np.count_nonzero(bdtr(ranks, count, 0.5) <= (1 - CONFIDENCE) / 2)
    if not outside:
        return None
    ordered = np.sort(values)
    return float(ordered[outside - 1]), float(ordered[-outside])
