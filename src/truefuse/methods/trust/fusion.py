"""The combine step: a robust mean of the neighbours' fits, and consensus on what is weak here."""

import math

from truefuse.maths import (
    Value,
    ascending,
    clip,
    floor,
    lower_median,
    maximum,
    mean,
    minimum,
    position,
    sqrt,
    square_norm,
    total,
    where,
)
from truefuse.methods.base import Estimates, View
from truefuse.methods.trust import bounds, prior
from truefuse.methods.trust.liveness import LARGEST, NEGLIGIBLE
from truefuse.methods.trust.noise import OUTLIER
from truefuse.methods.trust.reputation import DISTRUST_RATE
from truefuse.methods.trust.state import TrustState
from truefuse.methods.trust.subspace import decided
from truefuse.methods.trust.votes import closeness

# The share that a node passes on of what its neighbours added to its fit. More lets evidence
# travel farther, and multiplies a forger's bounded pull by 1/(1 − share).
PASSED_ON = 0.75
NEAR = 2.5  # times the median square distance; a forger just inside it pulls the hardest
SHARED = 0.6  # of a fit's variance: neighbours' fits differ by less, as they share readings
NEIGHBOUR_STEP = (
    0.1  # of the estimate's length: one neighbour's pull, which a majority undoes in each round
)
PLAUSIBLE = 1000.0  # times the fit's length: the farthest that a minority can lead a coefficient


def offer(node: View, state: TrustState) -> Value:
    """φ: the fit and a share of what was borrowed, and the last estimate where the fit is weak."""
    known = state.fit.value + PASSED_ON * state.borrowed.value
    return bounds.enforce(state, known + prior.deferred(state, node.x - known))


def combine(node: View, state: TrustState, phi: Estimates) -> Value:
    information, noise = state.information.value, state.noise.value
    usable = phi.heard & (abs(phi.received).sum() < LARGEST**2)
    gap, seen = where(usable, phi.received - phi.own, 0), decided(information)
    chance = maximum(state.variance.value * noise * seen.sum(), NEGLIGIBLE)
    explained = information.square_length(gap)
    # Weak directions count for something too, or a forger could hide any size in them.
    distance = explained + state.weak.size.value * square_norm(gap)
    # A missing estimate counts as near, so that lost messages cannot give liars the median.
    typical = maximum(lower_median(distance, node.size > 0), SHARED * chance)
    trusted = usable * closeness(explained, NEAR * maximum(typical, noise * node.size))
    state.link.estimate_distrust.average(1 - trusted, DISTRUST_RATE, when=phi.heard)

    borrowed = PASSED_ON * state.borrowed.value + mean(
        gap, usable * closeness(distance, NEAR * typical)
    )
    # What is far beyond chance serves this node, but is not passed on.
    state.borrowed.set(borrowed * closeness(information.square_length(borrowed), OUTLIER * chance))
    known, by_consensus = (
        state.fit.value + borrowed,
        phi.own + consensus_step(node, state, gap, seen.any()),
    )
    return bounds.enforce(state, known + prior.deferred(state, by_consensus - known))


def consensus_step(node: View, state: TrustState, gap: Value, informed: Value) -> Value:
    """The step toward the neighbours, for the directions that the readings show weakly.

    This is consensus by projection (Mou, Liu and Morse, IEEE Trans. Autom. Control 60, 2015).
    A majority leads at once, and anywhere. But a region may border on only a few nodes that know
    a coefficient, so each neighbour also pulls a little, toward a value of a plausible size.
    """
    middle, ranked = (node.size - 2) * 0.5, ascending(gap, ~node.is_self)
    low, high = (total(ranked, position() == floor(middle + half)) for half in (0, 0.5))
    reach = where(informed, minimum(abs(low), abs(high)), math.inf)
    by_majority = 0.5 * (clip(low, -reach, reach) + clip(high, -reach, reach))

    # However little a sound neighbour knows, its estimate explains its own readings.
    slow, noise = state.link.slow, maximum(state.noise.value, NEGLIGIBLE)
    allowed = (
        OUTLIER * slow.mass.value * noise
        + NEIGHBOUR_STEP** 2 * slow.factor.value.square_length(node.x)
    )
    sound = slow.factor.value.square_length(gap) <= allowed
    # The coefficients seen here may all be zero, so the noise too says what size to expect.
    least = where(informed, noise / state.information.value.diagonal().sum(), 0)
    most = PLAUSIBLE * sqrt(square_norm(state.fit.value) + least)
    pull = NEIGHBOUR_STEP * sqrt(square_norm(node.x) + least)
    by_each = total(clip(gap, -pull, pull), sound & (abs(node.x + gap) < most)) * (1 / node.size)
    return where(node.size > 1, 0.5 * (by_majority + by_each), 0)
