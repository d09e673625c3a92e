"""Directions of x that a neighbourhood's readings show only weakly.

A regressor that is faint here may be strong elsewhere. So the coefficients are taken to be of like
size, until most links each establish that one is far larger. That prior keeps the node's fit from
growing huge, and says in which directions to follow the neighbours instead.
"""

from truefuse.maths import Value, lower_median, maximum, minimum, sqrt, total, where
from truefuse.methods.trust.liveness import LARGEST, NEGLIGIBLE, RoundStatus
from truefuse.methods.trust.own_fit import OwnSummary
from truefuse.methods.trust.state import Level, TrustState
from truefuse.methods.trust.subspace import RESOLUTION, decided

LIKE_SIZE = 10.0  # a coefficient so many times the usual size shows that the units differ
UNLIKE = 4.0  # and so does a regressor with a quarter of the mean square, if it is no local one
ALIKE = 1.5  # two links' mean squares of 20 readings differ by less, more often than not
WEAK = 0.15  # of the mean information; more would slow directions that are weak everywhere
UNKNOWN = 4.0**2  # times the prior's information: a standard error of a quarter of the usual size
RETURN = 3.0  # over the fit's memory: the rate at which a weak direction returns to the fit


def review(state: TrustState, now: RoundStatus, summary: OwnSummary, link_weight: Value) -> None:
    """Make the factors of the information, with the ridges that the prior gives."""
    information, noise, due = state.information.value, state.noise.value, now.review
    mass = total(link_weight * state.link.slow.mass.value)
    squares = information.square_length(state.fit.value) + noise * mass + NEGLIGIBLE
    precision = information.diagonal().sum() / squares  # of a coefficient of the usual size
    established = lower_median(summary.largest, now.known) * precision / LIKE_SIZE**2
    precision /= 1 + established**2 + _unit_spread(now, summary) ** 2

    ridge = where(state.variance.value > 0, state.variance.value, 1) * noise * precision
    pivots = state.regularised.set(information.ridged(ridge + NEGLIGIBLE**2), due).pivots
    # A step would only magnify rounding where the readings are collinear and the ridge is tiny.
    sound = decided(information) | (pivots > RESOLUTION * information.diagonal() + NEGLIGIBLE)
    # The first link to speak may see all of x faintly, and its noise would set the usual size.
    heard_enough = (total(where(now.known, 1, -1)) > 0) | (total(state.link.own.samples.value) > 0)
    sound &= heard_enough | (pivots.size == 1)
    state.precisions.set(where(sound, 1 / pivots, 0), due)

    whole = state.whole_view.set(2 * total(summary.whole_view, now.known) > total(now.known), due)
    weak = WEAK / pivots.size * squares * precision
    for level, wanted in (state.weak, weak), (state.unknown, UNKNOWN * ridge):
        size = level.size.set(where(whole, 0, wanted + NEGLIGIBLE**2), due)
        level.factor.set(information.ridged(size), due & ~whole)


def _unit_spread(now: RoundStatus, summary: OwnSummary) -> Value:
    """Above 1 if a regressor is far smaller than the rest, and cannot be a local basis's tail.

    That is an intercept, or one that varies about zero by itself, as widely at most links.
    """
    typical = lower_median(summary.shares, now.known)
    alike = (summary.shares < ALIKE * typical) & (typical < ALIKE * summary.shares)
    in_units = total(where(summary.intercept | (summary.fluctuates & alike), 1, -1), now.known) > 0
    return 1 / (UNLIKE * where(in_units, maximum(typical, 1 / LARGEST), 1).min())


def deferred(state: TrustState, change: Value) -> Value:
    """The part of a change away from the fit that the node's readings leave to its neighbours.

    There is none if most links see all of x. Where the readings know a little, the estimate
    returns slowly to the fit, and does not change their predictions by more than a deviation.
    """
    weak = _part_below(state.weak, change)
    unknown = _part_below(state.unknown, weak)
    allowed = state.noise.value * total(state.link.slow.mass.value)
    square = maximum(state.information.value.square_length(weak - unknown), NEGLIGIBLE**2)
    share = minimum(1 / (1 + RETURN * state.variance.value), sqrt(allowed / square))
    part = where(state.weak.size.value > 0, unknown + share * (weak - unknown), change)
    return where(state.whole_view.value, 0, part)


def _part_below(level: Level, change: Value) -> Value:
    """A soft projection on the directions with less information than the level.

    It is 3S² − 2S³ of S = size (R + size I)⁻¹, which is flat at both ends, as S is not.
    """
    factor = level.factor.value

    def damped(x: Value) -> Value:
        return factor.restore(factor.decorrelate(x) * (level.size.value / factor.pivots))

    twice = damped(damped(change))
    return 3 * twice - 2 * damped(twice)
