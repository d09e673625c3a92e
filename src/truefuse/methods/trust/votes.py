"""One link, one vote: how well each agrees with the others, by a fit of the node's residuals."""

import math
from typing import NamedTuple

from truefuse.maths import (
    Factor,
    Operand,
    Value,
    clip,
    lower_median,
    maximum,
    median,
    minimum,
    sqrt,
    total,
    upper_median,
    where,
)
from truefuse.methods.trust.liveness import NEGLIGIBLE, RoundStatus
from truefuse.methods.trust.noise import QUICK_RATE, Errors
from truefuse.methods.trust.state import LinkFit, TrustState
from truefuse.methods.trust.subspace import decided

READINGS_A_COEFFICIENT = 3.3  # a window with fewer could not tell any lie from chance
LOG_ODDS = 1.5  # against a sound link passing the bar; a lower bar wastes sound readings
USUAL_SCATTER = 1.7  # the median distance, over chance, when a large minority lies
FULL_VOTE_GAIN = 0.5  # a link gives its whole vote for a gain of half its distance by chance
LARGEST_SHARE = 4.0  # times the median link's information: regressors about three times as large
MOST_INFLATION = 5.0  # a fit may vary ten times as much as by the present noise, but no more
SETTLING = 0.5  # a slow agreement moves by this share in a review, which bounds the reweighting


class Judgement(NamedTuple):
    agreement: Value  # near 1 for a link that agrees with the centre, and near 0 if it does not
    misfit: Value  # the mean square of its disagreement beyond chance, in typical variances
    scatter: Value  # the majority's distance from the centre, over chance; at least 1


def quick_rate(dim: int) -> float:
    return min(QUICK_RATE, 1 / (READINGS_A_COEFFICIENT * dim))


def learn(
    fit: LinkFit,
    now: RoundStatus,
    errors: Errors,
    rate: Operand,
    tick: Value,
    variance: Operand = 1,
) -> None:
    """Add each reading to its link's fit, with the weight that it has in the node's own.

    `variance` multiplies that weight, and is allowed for in the spread.
    """
    (below, pivots), weight, keep = (
        fit.factor.value,
        errors.weight * variance * rate,
        1 - rate * tick,
    )
    factor, projected = Factor(below, pivots * keep).updated(
        fit.projected.value, now.u, errors.in_deviations, weight
    )
    fit.factor.set(factor)
    fit.projected.set(projected)
    fit.mass.set(fit.mass.value * keep + weight)
    fit.spread.set(fit.spread.value * keep**2 + weight * rate * variance)


def convert(fit: LinkFit, fall: Value, rate: Operand) -> None:
    """Restate a fit in new deviations, after the typical variance has fallen by the factor `fall`.

    Links' fits then agree closely even while errors swing. But the huge errors of a start or a
    jump are not blown up in full, or the fit would detect nothing for long after.
    """
    room = fit.mass.value * (MOST_INFLATION * rate) / maximum(fit.spread.value, NEGLIGIBLE)
    factor = minimum(fall, maximum(room, 1))
    fit.projected.set(fit.projected.value * sqrt(factor))
    fit.spread.set(fit.spread.value * factor)


def judge(fit: LinkFit, voters: Value, basis: Factor, weak: Value) -> Judgement:
    factor, projected = fit.factor.value, fit.projected.value
    dim = projected.size
    # Medians are taken where the regressors are uncorrelated. A link abstains on the unseen.
    seen = voters & decided(factor)
    # What it sees only weakly is mostly noise, which must not outvote a link that sees it well.
    clear = projected * factor.pivots / (factor.pivots + weak + NEGLIGIBLE**2)
    centre = basis.restore(median(basis.project(factor.restore(clear)), seen))

    # Each link measures with its own regressors, so that none can change another's scale.
    by_chance = maximum(dim * fit.spread.value, NEGLIGIBLE)
    unit = fit.mass.value / by_chance
    from_centre = (projected - factor.project(centre)) ** 2 @ factor.pivots * unit
    from_fit = projected**2 @ factor.pivots * unit
    # The node's fit is the more precise, so it stands until most links find the median better.
    moved = total(clip((from_fit - from_centre) * (1 / FULL_VOTE_GAIN), -1, 1), voters) > 0
    distance = where(moved, from_centre, from_fit)

    # In time even sound sensors differ for certain, so the majority's distance raises the bar.
    scatter = maximum(lower_median(distance, voters), 1)
    bar = _chi_square_bound(dim) * maximum(scatter * (1 / USUAL_SCATTER), 1)
    misfit = (distance - 1) * by_chance / maximum(fit.mass.value**2, NEGLIGIBLE)
    return Judgement(closeness(distance, bar), misfit, scatter)


def fair_share(fit: LinkFit, voters: Value, weak: Value) -> Value:
    """At most 1: what cuts down a link with very large regressors, or very many readings.

    A regressor that is faint at most links counts as if its information were `weak`.
    """
    squares = fit.factor.value.diagonal()
    typical = median(squares, voters & (squares > 0)) + weak / maximum(total(voters), 1)
    size = squares @ where(typical > 0, 1 / typical, 0)
    most = LARGEST_SHARE * upper_median(size, voters)
    return where((size > most) & (most > 0), most / size, 1)


def reweighting(state: TrustState, before: Value, link_weight: Value) -> Value:
    """The step, in deviations, that weighs past readings anew as their link's agreement changes.

    A lie smaller than the noise takes long to show, and until then it enters the node's fit.
    """
    link, information = state.link, state.regularised.value
    change = 1 - before / maximum(link.slow_agreement.value, NEGLIGIBLE)
    factor, projected = link.slow.factor.value, link.slow.projected.value

    def pooled(weight: Value, fits: Value) -> Value:
        evidence = weight * factor.pivots * fits
        pull = information.decorrelate(total(evidence + factor.below @ evidence))
        return pull * state.precisions.value

    # Only a link's difference from the rest matters: what it alone sees, it decides at any weight.
    rest = information.restore(pooled(link_weight, projected))
    return pooled(change * link_weight, projected - factor.project(rest))


def closeness(distance: Value, bar: Operand) -> Value:
    """Near 1 up to half the bar, one half at it, and near 0 from twice the bar.

    It is never quite 0, so a distrusted link still decides what no other link sees.
    """
    return 1 / (1 + (distance * (1 / bar)) ** 4)


def _chi_square_bound(dim: int) -> float:
    """χ²/dim passes this with a chance below exp(−LOG_ODDS) (Laurent and Massart, 2000)."""
    return 1 + 2 * math.sqrt(LOG_ODDS / dim) + 2 * LOG_ODDS / dim
