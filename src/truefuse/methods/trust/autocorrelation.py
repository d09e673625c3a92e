"""Tells autocorrelated errors from a truth that moves.

Where errors are autocorrelated, a short memory predicts a little better by following them. Where
the inputs are too, as on real fleets, it predicts far better by fitting the present conditions,
and its coefficients are wrong for all others. The selection of a memory penalises it for both.
"""

from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.maths import Operand, Value, clip, exp, log, maximum, median, minimum, stack, total
from truefuse.methods.base import running_rate
from truefuse.methods.trust.liveness import NEGLIGIBLE, RoundStatus, review_period
from truefuse.methods.trust.noise import OUTLIER, QUICK_RATE
from truefuse.methods.trust.state import TrustState
from truefuse.methods.trust.subspace import decided
from truefuse.methods.trust.votes import Judgement, closeness

CORRELATION_TIME = 170.0  # rounds; about how long a calm or a smog lasts in a fleet's log
REDUNDANT_SHARE = 0.06  # of that time, in which the candidates' losses only repeat themselves
SLOW_INPUTS = 0.2  # white regressors give 0, and real logs 0.35 to 0.55
SLOW_ERRORS = 0.05  # white noise gives 0.01, and real logs 0.1 to 0.3
RED_GAIN = 0.3  # the most log loss that following red noise can save
RED_ROUNDS = 25  # longer memories save less, in proportion
LASTING = 3.0  # slow scatter over quick: red noise gives about 1, and fixed offsets over 10
MOMENT_RATE = 0.1  # a review; ten of them show which memory follows the noise
WHITE_EXCESS = 1.3  # the ratio of whitened losses that a useful memory may have in white noise
EXCESS_WEIGHT = 4.0  # so that a loss on whitened residuals outweighs the gain on plain ones
_MEDIAN_VARIANCE = np.pi / 2 / 0.455  # of n normals: n times it, over their median square


class Penalties(NamedTuple):
    losses: Operand  # for each candidate, added to the log of its loss
    novelty: Operand  # the share of a round's score that earlier rounds had not predicted


NO_PENALTIES = Penalties(0.0, 1.0)


def observe(
    state: TrustState, now: RoundStatus, link_weight: Value, quick: Judgement, slow: Judgement
) -> None:
    rate = running_rate(state.calls.value * (1 / review_period(now.u.size)), 0)
    beyond_chance = 1 - 1 / quick.scatter
    # Only what is usual counts, so the large errors after a jump are left out.
    rate = rate * (state.noise.value < OUTLIER * exp(state.candidates.log_loss.value[-1]))
    state.slow_inputs.average(_shared_variation(state, now, link_weight), rate, now.review)
    state.slow_errors.average(beyond_chance, rate, now.review)
    passing = slow.scatter < LASTING * quick.scatter
    state.redness.average(beyond_chance * passing, rate, now.review)


def drifting(state: TrustState) -> Value:
    """Whether a short fit drifts with the inputs at all links alike, even if the truth is still."""
    inputs, errors = state.slow_inputs.value, state.slow_errors.value
    return (inputs > 0.25 * SLOW_INPUTS) & (errors > 0.4 * SLOW_ERRORS)


def penalties(state: TrustState, now: RoundStatus, weight: Value, rates: Floats) -> Penalties:
    # The rounds that tell no more than one does.
    correlation_time = CORRELATION_TIME * (
        1 - closeness(maximum(state.slow_inputs.value, 0), SLOW_INPUTS)
    )
    correlation_time = correlation_time * (1 - closeness(state.slow_errors.value, SLOW_ERRORS))
    red = state.redness.value * (RED_GAIN * np.minimum(RED_ROUNDS * rates, 1))
    # A lag is autocorrelated too, but it does not make the links disagree, as their own noise does.
    most = -log(maximum(1 - state.slow_errors.value, NEGLIGIBLE))
    whitened = EXCESS_WEIGHT * minimum(_whitened_excess(state, now, weight), most)
    return Penalties(
        correlation_time * rates + red + whitened, 1 / (1 + REDUNDANT_SHARE * correlation_time)
    )


def _whitened_excess(state: TrustState, now: RoundStatus, weight: Value) -> Value:
    """Each candidate's log loss over the longest memory's, if each may use its last residuals.

    That takes away all the gain of following the noise, and leaves its cost.
    """
    link, fits = state.link, state.candidates.fits.value
    latest, before = now.y - fits @ now.u, link.last_y.value - fits @ link.last_u.value
    products = total(weight * stack(latest * latest, latest * before, before * before))
    sample = products / maximum(products[0, -1] + products[2, -1], NEGLIGIBLE)
    moments = state.candidates.moments.average(sample, MOMENT_RATE, now.review)
    # Residuals that grow from one reading to the next are a lag, since no noise does that.
    carried = clip(moments[1] / maximum(moments[2], NEGLIGIBLE), -1, 1)
    left = maximum(moments[0] - carried * (2 * moments[1] - carried * moments[2]), NEGLIGIBLE)
    return state.candidates.excess.set(
        log(maximum(left / (WHITE_EXCESS * left[-1]), 1)), now.review
    )


def _shared_variation(state: TrustState, now: RoundStatus, link_weight: Value) -> Value:
    """The share of the inputs' variation that no short window sees, as all links move together.

    Inputs that are autocorrelated but differ between links still decide x, so they do not count.
    """
    link, long_run = state.link, state.regularised.value
    lately = link.inputs.average(now.u, running_rate(link.readings.value, QUICK_RATE), now.heard)
    usually = link.usual_inputs.average(now.u, running_rate(link.readings.value, 0), now.heard)
    shifts = long_run.decorrelate(lately - usually)
    known = now.known  # silent links too, or liars could feign a shift while the others are silent
    shared = median(shifts, known)
    apart = median((shifts - shared) ** 2, known) / maximum(total(known), 1)
    unit = state.precisions.value * total(link_weight * link.slow.mass.value)
    shares = clip((shared**2 - _MEDIAN_VARIANCE * apart) * unit, -OUTLIER, OUTLIER)
    return shares.sum() / maximum(decided(state.information.value).sum(), 1)
