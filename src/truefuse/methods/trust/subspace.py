"""What a set of readings decides about x, and what it leaves open."""

import math

import numpy as np

from truefuse.maths import Factor, Value, sqrt, where
from truefuse.methods.trust.liveness import NEGLIGIBLE

RESOLUTION = 1e-12  # a regressor that varies by less than this share of its size is constant


def decided(factor: Factor) -> Value:
    """For each regressor, whether it has varied apart from the earlier ones."""
    return factor.pivots > RESOLUTION**2 * factor.diagonal() + NEGLIGIBLE**2


def precisions(factor: Factor) -> Value:
    """The inverse of each pivot, or zero where it decides nothing."""
    return where(decided(factor), 1 / factor.pivots, 0)


def open_directions(factor: Factor) -> Value:
    """Rows that span the changes of x which no reading would notice. The other rows are zero."""
    return factor.restore(~decided(factor) * np.eye(factor.pivots.size))


def standard_errors(factor: Factor, variance: Value) -> Value:
    """√diag(variance × R⁻¹), and infinite for a coefficient that an open direction moves."""
    sizes = sqrt(factor.diagonal())
    moves = abs(open_directions(factor))
    loose = (moves * sizes > sqrt(RESOLUTION) * sizes[:, None]).any(axis=0) | ~decided(factor)
    return where(loose, math.inf, sqrt(variance * factor.inverse_diagonal(precisions(factor))))
