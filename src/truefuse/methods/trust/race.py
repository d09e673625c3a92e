"""A race of memories: fits that forget at different rates, scored on readings not yet seen."""

import math
from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.maths import Value, as_value, exp, maximum, minimum, sqrt, total, where
from truefuse.maths.elementary import log_of_normal
from truefuse.methods.trust import bounds
from truefuse.methods.trust.attendance import NEGLIGIBLE, Attendance
from truefuse.methods.trust.autocorrelation import Handicaps
from truefuse.methods.trust.noise import SCALE_RATE, Errors
from truefuse.methods.trust.state import TrustState

MEMORIES = (1, 4, 16, 64, 256, 1024, math.inf)  # rounds; the best in between is hardly better
FORGETTING = 1.5  # times a plain mean's rate, so that the first rounds, judged on little, fade
SLOW_RATE = 0.004  # of the race's score and the slow fits: sees a tenth of a deviation
LEAD = 2.0  # in log loss, summed over the rounds: chance seldom gives a shorter memory more
BEATEN = 10.0  # a lag that chance never gives, and that a jump gives within a few rounds
RESTART = 0.03  # of the winner's memory: after a jump, even the winner holds too much of the past
GROSS = math.log(100.0**2)  # a fixed memory starts again only if it is off by a hundred deviations
SURPRISE = 4.0**2  # times its usual loss: beyond it, a round counts for less


class Field(NamedTuple):
    """The runners, from the shortest memory to the longest."""

    rates: Floats  # of forgetting, once grown up
    handicaps: Floats  # added to the log of the loss
    open_race: bool  # whether any runner may win


class Evidence(NamedTuple):
    """What the vote on the links has found."""

    link_weight: Value  # each link's weight
    hindsight: Value  # see `votes.hindsight`
    handicaps: Handicaps


def field(memory: float | None) -> Field:
    """A fixed memory has one scout beside it, to clear it of lies from before any vote."""
    if memory is None:
        return Field(1 / np.array(MEMORIES), np.zeros(len(MEMORIES)), open_race=True)
    return Field(np.array([1, 1 / memory]), np.array([GROSS, 0]), open_race=False)


def rate_at(age: Value) -> Value:
    return FORGETTING / (age + FORGETTING)


def rates(state: TrustState, runners: Field) -> Value:
    return maximum(rate_at(state.runners.ages.value), runners.rates)


def slow_rate(state: TrustState, runners: Field) -> Value:
    """The links' slow fits last as long as the longest memory, and stay slow when it is short."""
    return maximum(minimum(rates(state, runners)[-1], SLOW_RATE), rate_at(state.rounds.value))


def run(
    state: TrustState, runners: Field, roll: Attendance, errors: Errors, evidence: Evidence
) -> None:
    """Score each runner on this round's readings, let it learn them, and name the winner."""
    stored, rate, weight = (
        state.runners,
        rates(state, runners),
        evidence.link_weight * errors.weight,
    )
    residuals = roll.y - stored.fits.value @ roll.u
    believed = total(roll.turns * evidence.link_weight / errors.noisiness, errors.at_work)
    squares = total(roll.turns * weight * residuals * residuals, errors.at_work)
    loss, scored = squares / maximum(believed, NEGLIGIBLE) + NEGLIGIBLE, minimum(believed, 1)
    pace = maximum(rate_at(state.scored.value), minimum(rate, SCALE_RATE)) * scored
    usual = exp(stored.log_loss.average(log_of_normal(loss), pace))
    state.scored.set(state.scored.value + scored)

    step, reach = _newton_steps(state, roll.u, weight, residuals)
    # A memory of m rounds is not impressed by errors that have grown for less than m rounds,
    # unless they lie in a direction that is new to it.
    unexplained = maximum(loss * maximum(1 - rate / reach, 0) ** 2, NEGLIGIBLE)
    gain = minimum(rate * minimum(SURPRISE * usual / unexplained, 1), reach)
    gain = where(runners.rates == 1, reach * minimum(total(roll.turns * weight), 1), gain)
    # Hindsight is of the slow fits' window, so it is for the runners that look back as far.
    deviation = (rate <= slow_rate(state, runners)) * sqrt(state.noise.value)
    change = gain[:, None] * step + deviation[:, None] * evidence.hindsight
    stored.fits.set(
        bounds.clamp_if_far(state, stored.fits.value + state.regularised.value.restore(change))
    )
    stored.variances.average((1 - rate) ** 2 * stored.variances.value + rate**2, roll.tick)

    score = log_of_normal(loss + usual.min()) + runners.handicaps + evidence.handicaps.losses
    news = scored * evidence.handicaps.news
    lags = stored.lags.value + news * (score - SLOW_RATE * stored.lags.value)
    _settle(state, lags - lags.min(), rate, roll.tick)


def _newton_steps(
    state: TrustState, u: Value, weight: Value, residuals: Value
) -> tuple[Value, Value]:
    """R⁻¹ Σ w u e for each runner, in R's basis, and how much of it best fits this round.

    R is that of the long run, so even a short memory is steady where its own window is blind.
    """
    information = state.regularised.value
    plain = information.decorrelate(u)
    pull = total((weight * residuals)[:, None] * plain)
    step = pull * state.precisions.value
    curvature = total(weight * (step @ plain) ** 2)
    return step, (pull * step).sum(axis=1) / maximum(curvature, NEGLIGIBLE**3)


def _settle(state: TrustState, lags: Value, rate: Value, tick: Value) -> None:
    """The longest memory near the lead wins. A longer one that is beaten starts again from it."""
    stored, place = state.runners, as_value(np.arange(lags.size))
    winner = where(lags < LEAD, place, 0).max()
    wins, beaten = place == winner, (place > winner) & (lags > BEATEN)
    stored.fits.set(state.fit.set(wins @ stored.fits.value), when=beaten[:, None])
    stored.variances.set(state.variance.set(wins @ stored.variances.value), when=beaten)
    stored.log_loss.set(wins @ stored.log_loss.value, when=beaten)
    stored.moments.set((stored.moments.value @ wins)[:, None], when=beaten)
    stored.excess.set(0, when=beaten.any())
    young = RESTART * FORGETTING * (1 / (wins @ rate) - 1)
    stored.ages.set(where(beaten, young, stored.ages.value) + tick)
    stored.lags.set(where(beaten, BEATEN / 2, minimum(lags, BEATEN)))
