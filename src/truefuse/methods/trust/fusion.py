"""The combine step: a robust mean of the neighbours' fits."""

from truefuse.maths import Factor, Value, lower_median, maximum, mean, median, total, where
from truefuse.methods.base import Estimates, View
from truefuse.methods.trust.local import LocalFit, least_pivots
from truefuse.methods.trust.screening import LARGEST, NEGLIGIBLE

# The share that a node passes on of what its neighbours added to its fit. More lets evidence
# travel farther, and multiplies a forger's bounded pull by 1/(1 − share).
PASSED_ON = 0.6


def passed_on(node: View, fit: LocalFit) -> Value:
    """What φ adds to the node's own fit: a share of what it borrowed in the last round."""
    return node.remember("borrowed", node.x.shape).value * where(_unseen(fit), 1, PASSED_ON)


def combine(node: View, phi: Estimates) -> Value:
    fit = LocalFit(node)
    usable = phi.heard & (abs(phi.received).sum() < LARGEST**2)
    gap = where(usable, phi.received - phi.own, 0)
    metric, chance = _metric(fit.factor), maximum(fit.variance.value, NEGLIGIBLE)
    # A missing estimate counts as near, so that lost messages cannot give liars the median.
    distance = metric.square_length(gap)
    typical = maximum(lower_median(distance, node.size > 0), chance)
    weight = usable * closeness(distance, typical)
    believed = usable * closeness(distance, maximum(typical, fit.noise.value * node.size))
    node.remember("estimate doubt", per_link=True).average(1 - believed, 0.1, when=phi.heard)
    borrowed = phi.own + mean(gap, weight) - fit.coefficients.value
    borrowed = where(_unseen(fit), _hearsay(node, phi, usable, fit), borrowed)
    # What is far beyond chance serves this node, but is not passed on.
    kept = where(_unseen(fit), 1, closeness(metric.square_length(borrowed), 4 * chance))
    node.remember("borrowed", node.x.shape).set(kept * borrowed)
    return fit.coefficients.value + borrowed


def closeness(distance: Value, typical: Value) -> Value:
    """Near 1 up to the typical square distance, and near 0 from six times that."""
    return 1 / (1 + (distance * (1 / (3 * typical))) ** 4)


def _metric(factor: Factor) -> Factor:
    """R, but with a difference counted in full along directions that the data leave undecided."""
    squares = factor.diagonal()
    undecided = factor.pivots <= least_pivots(squares) * 100
    return Factor(factor.below, where(undecided, squares, factor.pivots))


def _unseen(fit: LocalFit) -> Value:
    """The regressors that have been zero in every reading."""
    return fit.factor.diagonal() <= NEGLIGIBLE


def _hearsay(node: View, phi: Estimates, usable: Value, fit: LocalFit) -> Value:
    """For an unseen regressor, the median of the neighbours that have a coefficient for it.

    They must be a majority, unless the node has never heard a reading and has nothing to lose.
    """
    knows = usable & ~node.is_self & (phi.received != 0)
    enough = (2 * total(knows) >= node.size) | (fit.silent_start.value > 10)
    said = median(phi.received, knows) - fit.coefficients.value
    return where(enough & (total(knows) > 0), said, node.x - fit.coefficients.value)
