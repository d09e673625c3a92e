"""Tells autocorrelated errors from a truth that moves.

Where errors are autocorrelated, a short memory predicts a little better by following them. Where
the inputs are too, as on real fleets, it predicts far better by fitting the present spell, and its
coefficients are wrong for every other. The race handicaps it for both.
"""

from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.maths import Operand, Value, clip, exp, log, maximum, median, minimum, stack, total
from truefuse.methods.base import running_rate
from truefuse.methods.trust.attendance import NEGLIGIBLE, Attendance, review_period
from truefuse.methods.trust.noise import OUTLIER, QUICK_RATE
from truefuse.methods.trust.state import TrustState
from truefuse.methods.trust.subspace import decided
from truefuse.methods.trust.votes import Judgement, closeness

SPELL = 170.0  # rounds; about how long a calm or a smog lasts, at the rates at which fleets log
ECHO = 0.06  # the share of a spell in which the race's scores only repeat themselves
SLOW_INPUTS = 0.2  # white regressors give 0, and real logs 0.35 to 0.55
SLOW_ERRORS = 0.05  # white noise gives 0.01, and real logs 0.1 to 0.3
RED_GAIN = 0.3  # the most log loss that following red noise can save
RED_ROUNDS = 25  # longer memories save less, in proportion
LASTING = 3.0  # slow scatter over quick: red noise gives about 1, and fixed offsets over 10
MOMENT_RATE = 0.1  # a review; ten of them show which memory follows the noise
WHITE_EXCESS = 1.3  # the ratio of whitened losses that a useful memory may have in white noise
EXCESS_WEIGHT = 4.0  # so that a loss on whitened residuals outweighs the gain on plain ones
_MEDIAN_VARIANCE = np.pi / 2 / 0.455  # of n normals: n times it, over their median square


class Handicaps(NamedTuple):
    losses: Operand  # for each runner, added to the log of its loss
    news: Operand  # the share of a round's score that earlier rounds had not predicted


NO_HANDICAPS = Handicaps(0.0, 1.0)


def observe(
    state: TrustState, roll: Attendance, link_weight: Value, quick: Judgement, slow: Judgement
) -> None:
    rate = running_rate(state.calls.value * (1 / review_period(roll.u.size)), 0)
    beyond_chance = 1 - 1 / quick.scatter
    # Only what is usual counts, so the turmoil after a jump is left out.
    rate = rate * (state.noise.value < OUTLIER * exp(state.runners.log_loss.value[-1]))
    state.slow_inputs.average(_shared_swing(state, roll, link_weight), rate, roll.review)
    state.slow_errors.average(beyond_chance, rate, roll.review)
    passing = slow.scatter < LASTING * quick.scatter
    state.redness.average(beyond_chance * passing, rate, roll.review)


def drifting(state: TrustState) -> Value:
    """Whether a short fit drifts with the spell at all links alike, even if the truth is still."""
    inputs, errors = state.slow_inputs.value, state.slow_errors.value
    return (inputs > 0.25 * SLOW_INPUTS) & (errors > 0.4 * SLOW_ERRORS)


def handicaps(state: TrustState, roll: Attendance, weight: Value, rates: Floats) -> Handicaps:
    # The rounds that tell no more than one does.
    spell = SPELL * (1 - closeness(maximum(state.slow_inputs.value, 0), SLOW_INPUTS))
    spell = spell * (1 - closeness(state.slow_errors.value, SLOW_ERRORS))
    red = state.redness.value * (RED_GAIN * np.minimum(RED_ROUNDS * rates, 1))
    # A lag is autocorrelated too, but it does not make the links disagree, as their own noise does.
    most = -log(maximum(1 - state.slow_errors.value, NEGLIGIBLE))
    whitened = EXCESS_WEIGHT * minimum(_whitened_excess(state, roll, weight), most)
    return Handicaps(spell * rates + red + whitened, 1 / (1 + ECHO * spell))


def _whitened_excess(state: TrustState, roll: Attendance, weight: Value) -> Value:
    """Each runner's log loss over the longest memory's, if each may use its last residuals.

    That takes away all the gain of following the noise, and leaves its cost.
    """
    link, fits = state.link, state.runners.fits.value
    now, before = roll.y - fits @ roll.u, link.last_y.value - fits @ link.last_u.value
    products = total(weight * stack(now * now, now * before, before * before))
    sample = products / maximum(products[0, -1] + products[2, -1], NEGLIGIBLE)
    moments = state.runners.moments.average(sample, MOMENT_RATE, roll.review)
    # Residuals that grow from one reading to the next are a lag, since no noise does that.
    carried = clip(moments[1] / maximum(moments[2], NEGLIGIBLE), -1, 1)
    left = maximum(moments[0] - carried * (2 * moments[1] - carried * moments[2]), NEGLIGIBLE)
    return state.runners.excess.set(log(maximum(left / (WHITE_EXCESS * left[-1]), 1)), roll.review)


def _shared_swing(state: TrustState, roll: Attendance, link_weight: Value) -> Value:
    """The share of the inputs' variation that no short window sees, as all links swing together.

    Inputs that linger at each link apart still decide x between them, so they count for nothing.
    """
    link, long_run = state.link, state.regularised.value
    lately = link.inputs.average(roll.u, running_rate(link.readings.value, QUICK_RATE), roll.heard)
    usually = link.usual_inputs.average(roll.u, running_rate(link.readings.value, 0), roll.heard)
    swings = long_run.decorrelate(lately - usually)
    known = roll.known  # silent links too, or liars could feign a swing in a nap
    shared = median(swings, known)
    apart = median((swings - shared) ** 2, known) / maximum(total(known), 1)
    unit = state.precisions.value * total(link_weight * link.slow.mass.value)
    shares = clip((shared**2 - _MEDIAN_VARIANCE * apart) * unit, -OUTLIER, OUTLIER)
    return shares.sum() / maximum(decided(state.information.value).sum(), 1)
