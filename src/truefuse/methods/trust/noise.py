"""How large errors are at present, and so how much each reading weighs."""

from typing import NamedTuple

from truefuse.maths import Value, exp, lower_median, maximum, minimum, sqrt, total, where
from truefuse.maths.elementary import log_of_normal
from truefuse.methods.base import running_rate
from truefuse.methods.trust.liveness import NEGLIGIBLE, RoundStatus
from truefuse.methods.trust.state import TrustState

OUTLIER = 3.0**2  # a square error of more variances than this is not plain noise
SCALE_RATE = 0.15  # follows a jump within ten rounds, but not one spike at every sensor
QUICK_RATE = 0.05  # twenty readings show a link's variance, or a lie of one deviation
MOST_TYPICAL = 6.0  # Gaussian noise has 2 to 4 times the scale; more means that the scale lags
NOISIEST = 1000.0  # times the scale: so a link that mends regains weight, however bad it was
USELESS = 100.0  # times the typical variance: such a link adds little, and may be a lie that flips
ROUNDING = 1e-14  # an error below this share of its terms is only rounding


class Errors(NamedTuple):
    """Of each link's reading, under the node's fit; studentised unless most links see all x."""

    raw: Value
    in_deviations: Value  # of the typical link
    weight: Value  # at most 1
    noisiness: Value  # the link's variance, over the typical link's; at least 1
    at_work: Value  # it was heard, and its reading is no exact zero of a machine at rest


def weigh(state: TrustState, now: RoundStatus) -> Errors:
    """A reading's variance is the largest of the majority's, its link's, and what it shows itself.

    So no link gains by looking too good, and the pull of an error falls as the error grows.
    """
    link, fit = state.link, state.fit.value
    u, y, heard, voters = now.u, now.y, now.heard, now.voters
    error = y - u @ fit
    # A link that sees what the fit does not know yet must not seem noisy or false for it.
    factor = state.regularised.value
    leverage = factor.decorrelate(u) ** 2 @ where(factor.pivots > 0, 1 / factor.pivots, 0)
    error = where(state.whole_view.value, error, error / sqrt(1 + leverage * state.variance.value))
    square = error**2 + (ROUNDING * (abs(y) + abs(u) @ abs(fit))) ** 2
    at_work = heard & ((y != 0) | (square > link.last_square.value))
    last = link.last_square.set(square + NEGLIGIBLE, when=at_work)

    # Each link's latest error votes, since those heard in this one round may be mostly liars.
    # Averaged as a logarithm, the scale rises and falls as soon by any factor. It waits for data,
    # or the same few errors would be counted again in every round.
    latest = maximum(lower_median(last, voters), NEGLIGIBLE)
    before = where(state.scale.value > NEGLIGIBLE, state.scale.value, latest)
    novelty = minimum(total(now.rate_weight, voters & at_work), 1)
    rate = running_rate(state.scored.value + 1, SCALE_RATE) * novelty
    scale = state.scale.set(before * exp(rate * log_of_normal(latest / before)))

    sample = minimum(square * (1 / scale), OUTLIER * maximum(link.level.value, 1))
    link.level.average(sample, running_rate(link.readings.value, QUICK_RATE), when=at_work)
    middle = maximum(lower_median(link.level.value, voters), 1)
    typical = minimum(middle, MOST_TYPICAL)
    level = link.level.set(minimum(link.level.value * (typical / middle), NOISIEST))
    noise = state.noise.set(scale * typical, when=(total(voters) > 0) | (state.noise.value == 0))

    in_deviations, noisiness = error * (1 / sqrt(noise)), maximum(level * (1 / typical), 1)
    weight = heard / maximum(noisiness, in_deviations**2 * (1 / OUTLIER))
    return Errors(error, in_deviations, weight, noisiness, at_work)
