"""Selects how fast to forget. Candidate fits with different memories each predict every round.

A candidate's *regret* is the discounted sum of its log loss, less that of the best candidate.
"""

import math
from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.maths import Value, as_value, exp, maximum, minimum, sqrt, total, where
from truefuse.maths.elementary import log_of_normal
from truefuse.methods.trust import bounds
from truefuse.methods.trust.autocorrelation import Penalties
from truefuse.methods.trust.liveness import NEGLIGIBLE, RoundStatus
from truefuse.methods.trust.noise import SCALE_RATE, Errors
from truefuse.methods.trust.state import TrustState

MEMORIES = (1, 4, 16, 64, 256, 1024, math.inf)  # rounds; the best in between is hardly better
FORGETTING = 1.5  # times a plain mean's rate, so that the first rounds, judged on little, fade
SLOW_RATE = 0.004  # of the regrets and the slow fits: sees a tenth of a deviation
NEAR_BEST = 2.0  # in log loss, summed over the rounds: chance seldom gives a shorter memory more
OUTPERFORMED = 10.0  # a regret that chance never gives, but a jump gives within a few rounds
RESTART = 0.03  # of the best memory: after a jump, even the best fit holds too much of the past
GROSS = math.log(100.0**2)  # a fixed memory starts again only if it is off by a hundred deviations
SURPRISE = 4.0**2  # times its usual loss: beyond it, a round counts for less


class CandidateRates(NamedTuple):
    """The candidates, from the shortest memory to the longest."""

    rates: Floats  # of forgetting, once a fit is as old as its memory
    penalties: Floats  # added to the log of the loss
    adaptive: bool  # whether any candidate may be selected


class Evidence(NamedTuple):
    """What the vote on the links has found."""

    link_weight: Value  # each link's weight
    reweighting: Value  # see `votes.reweighting`
    penalties: Penalties


def candidate_rates(memory: float | None) -> CandidateRates:
    """A fixed memory has one of a single round beside it, to clear lies from before any vote."""
    if memory is None:
        return CandidateRates(1 / np.array(MEMORIES), np.zeros(len(MEMORIES)), adaptive=True)
    return CandidateRates(np.array([1, 1 / memory]), np.array([GROSS, 0]), adaptive=False)


def rate_at(age: Value) -> Value:
    return FORGETTING / (age + FORGETTING)


def rates(state: TrustState, candidates: CandidateRates) -> Value:
    return maximum(rate_at(state.candidates.ages.value), candidates.rates)


def slow_rate(state: TrustState, candidates: CandidateRates) -> Value:
    """The links' slow fits last as long as the longest memory, and stay slow when it is short."""
    return maximum(minimum(rates(state, candidates)[-1], SLOW_RATE), rate_at(state.rounds.value))


def run(
    state: TrustState,
    candidates: CandidateRates,
    now: RoundStatus,
    errors: Errors,
    evidence: Evidence,
) -> None:
    """Score each candidate on this round's readings, let it learn them, and select the best."""
    stored, rate, weight = (
        state.candidates,
        rates(state, candidates),
        evidence.link_weight * errors.weight,
    )
    residuals = now.y - stored.fits.value @ now.u
    trusted = total(now.rate_weight * evidence.link_weight / errors.noisiness, errors.at_work)
    squares = total(now.rate_weight * weight * residuals * residuals, errors.at_work)
    loss, scored = squares / maximum(trusted, NEGLIGIBLE) + NEGLIGIBLE, minimum(trusted, 1)
    loss_rate = maximum(rate_at(state.scored.value), minimum(rate, SCALE_RATE)) * scored
    usual = exp(stored.log_loss.average(log_of_normal(loss), loss_rate))
    state.scored.set(state.scored.value + scored)

    step, reach = _newton_steps(state, now.u, weight, residuals)
    # A memory of m rounds gives less weight to errors that have grown for less than m rounds,
    # unless they lie in a direction that is new to it.
    unexplained = maximum(loss * maximum(1 - rate / reach, 0) ** 2, NEGLIGIBLE)
    gain = minimum(rate * minimum(SURPRISE * usual / unexplained, 1), reach)
    gain = where(candidates.rates == 1, reach * minimum(total(now.rate_weight * weight), 1), gain)
    # Reweighting is of the slow fits' window, so it is for the candidates that look back as far.
    deviation = (rate <= slow_rate(state, candidates)) * sqrt(state.noise.value)
    change = gain[:, None] * step + deviation[:, None] * evidence.reweighting
    stored.fits.set(
        bounds.clamp_if_far(state, stored.fits.value + state.regularised.value.restore(change))
    )
    stored.variances.average((1 - rate) ** 2 * stored.variances.value + rate**2, now.tick)

    score = log_of_normal(loss + usual.min()) + candidates.penalties + evidence.penalties.losses
    novelty = scored * evidence.penalties.novelty
    regrets = stored.regrets.value + novelty * (score - SLOW_RATE * stored.regrets.value)
    _select(state, regrets - regrets.min(), rate, now.tick)


def _newton_steps(
    state: TrustState, u: Value, weight: Value, residuals: Value
) -> tuple[Value, Value]:
    """R⁻¹ Σ w u e for each candidate, in R's basis, and how much of it best fits this round.

    R is that of the long run, so even a short memory is steady where its own window shows nothing.
    """
    information = state.regularised.value
    plain = information.decorrelate(u)
    pull = total((weight * residuals)[:, None] * plain)
    step = pull * state.precisions.value
    curvature = total(weight * (step @ plain) ** 2)
    return step, (pull * step).sum(axis=1) / maximum(curvature, NEGLIGIBLE**3)


def _select(state: TrustState, regrets: Value, rate: Value, tick: Value) -> None:
    """Take the longest memory with little regret. A longer one with much starts again from it."""
    stored, place = state.candidates, as_value(np.arange(regrets.size))
    best = where(regrets < NEAR_BEST, place, 0).max()
    is_best, outperformed = place == best, (place > best) & (regrets > OUTPERFORMED)
    stored.fits.set(state.fit.set(is_best @ stored.fits.value), when=outperformed[:, None])
    stored.variances.set(state.variance.set(is_best @ stored.variances.value), when=outperformed)
    stored.log_loss.set(is_best @ stored.log_loss.value, when=outperformed)
    stored.moments.set((stored.moments.value @ is_best)[:, None], when=outperformed)
    stored.excess.set(0, when=outperformed.any())
    restart_age = RESTART * FORGETTING * (1 / (is_best @ rate) - 1)
    stored.ages.set(where(outperformed, restart_age, stored.ages.value) + tick)
    stored.regrets.set(where(outperformed, OUTPERFORMED / 2, minimum(regrets, OUTPERFORMED)))
