"""Each link's fit of its own readings alone, and the interval that it gives each coefficient.

Nothing that another node sends can change these. A stable fit has the readings since the truth
last changed, and a reactive one has the last few. When the reactive fit predicts better, it takes
the stable one's place. (These are the paired learners of Bach and Maloof, ICDM 2008.)
"""

from typing import NamedTuple

from truefuse.maths import Factor, Operand, Value, clip, exp, floor, maximum, minimum, sqrt, where
from truefuse.maths.elementary import log_of_normal
from truefuse.methods.base import running_rate
from truefuse.methods.messages import Reading
from truefuse.methods.trust.liveness import LARGEST, NEGLIGIBLE, screened
from truefuse.methods.trust.noise import OUTLIER, QUICK_RATE, SCALE_RATE
from truefuse.methods.trust.state import OwnFit, OwnState
from truefuse.methods.trust.subspace import RESOLUTION

MARGIN = 3.0  # standard errors on either side of a fit
MOST_READINGS = 25  # more do not shrink a standard error, since a small change may go unnoticed
ESTABLISHED = 10.0  # a z-score that chance does not give, even where the noise is poorly known
ENOUGH_SAMPLES = 12  # of the noise, before which no z-score is relied on
COLLINEAR = 1e16  # a variance inflation factor beyond which rounding may decide a coefficient
CLEAR = 0.3  # of a coefficient's usual size: with a larger standard error, a fit may be far off
DISTINCT = 10.0  # the variance inflation factor from which a regressor is usually called collinear

REACTIVE_MEMORY = 2  # readings for each coefficient: its errors are a quarter above the noise
SURPRISE = 4.0**2  # variances; the reactive fit forgets all that a larger residual contradicts
REPLACED = 8.0  # the lead in log loss at which it takes over: two readings after a large jump
DRIFT = 0.05  # taken off that lead at each reading, so that chance seldom gets there
GROSS = 7.0**2  # variances; a residual beyond it is an impulse or a change
RARE = 4.0  # times the mean leverage: a reading in a direction that few others have shown
IMPULSE_MEMORY = 500  # readings

UNPREDICTED = 1e6  # a reading with more leverage is in a new direction, and does not show the noise
LOG_BIAS = 1.1  # by which the logarithm of a square residual falls short of the variance's
NOISE_STEP = 4.0  # the most, in logarithms, by which one residual counts as off the variance
FEW_SAMPLES = 4.0  # over their number squared: the share that is added to a variance from so few
WHITE = 0.2  # the similarity of successive residuals that white noise reaches by chance
MOST_SIMILAR = 0.45  # an autocorrelation of 0.75; with more, a fit could lag far behind a ramp


class Intervals(NamedTuple):
    """One for each coefficient."""

    low: Value
    high: Value


class OwnSummary(NamedTuple):
    """What a link's readings say by themselves."""

    recent: Intervals  # about the stable fit
    long_run: Intervals  # about the fit of all its readings
    seen: Value  # for each coefficient, whether its regressor has ever been other than zero
    whole_view: Value  # whether it sees every coefficient clearly
    largest: Value  # the square of its largest established coefficient
    shares: Value  # each regressor's mean square, over the mean of them all
    intercept: Value  # for each regressor, whether it has always been 1
    fluctuates: Value  # whether it takes both signs, and the others do not explain it


class _Residual(NamedTuple):
    raw: Value
    square: Value  # studentised: it has the variance of the noise, however little the fit knows
    leverage: Value
    log_sample: Value  # of the noise's variance; a first guess if the leverage is too high
    noise: Value  # that variance, with this residual counted


def learn(own: OwnState, reading: Reading, last_y: Value) -> OwnSummary:
    """Take a link's reading, if one has come."""
    u, y, heard = screened(reading)
    # A row of zeros says nothing of x, but it shows the noise. A y that is zero, as of a machine
    # at rest, or the same as the last, as of a coarse sensor, does not.
    y = where((abs(reading.y) < LARGEST) & (u == reading.u).all(), reading.y, y)
    first, dim = own.samples.value == 0, u.size
    shows_noise, rate = (y != 0) & (first | (y != last_y)), _noise_rate(own)
    stable, reactive, lasting = (
        _residual(fit, u, y, shows_noise, first, rate)
        for fit in (own.stable, own.reactive, own.lasting)
    )
    sampled = (y != 0) & (y != last_y) & (stable.leverage < UNPREDICTED)
    own.samples.set(own.samples.value + sampled)
    # A rare regressor's coefficient may drift unseen, which only its own few readings show.
    surplus = stable.log_sample - own.stable.log_noise.value - own.excess.value
    own.excess.set(own.excess.value + SCALE_RATE * _held(surplus), when=sampled & (u != 0))

    keep = where(u != 0, 1 - 1 / (REACTIVE_MEMORY * dim), 1)
    surprised = heard & (reactive.square > SURPRISE * reactive.noise)
    left = where(surprised, reactive.noise / reactive.square, 1)
    _absorb(own.reactive, u, y, heard, keep * left, keep.min() * left)
    for fit, residual in (own.stable, stable), (own.lasting, lasting):
        _absorb(fit, u, y, heard * minimum(OUTLIER * residual.noise / residual.square, 1))

    earlier = ((own.least.value != 0) | (own.most.value != 0)).any()
    own.least.set(where(earlier, minimum(own.least.value, u), u), when=heard)
    own.most.set(where(earlier, maximum(own.most.value, u), u), when=heard)

    # What costs dim³ is done once in dim/2 readings.
    count, period = own.readings.set(own.readings.value + heard), max(dim // 2, 1)
    due = heard & (count == period * floor((count + 0.5) * (1 / period)))
    # Until then, the variances know nothing of a new direction, in which the fit may be far off.
    own.outdated.set(~due & ((own.outdated.value > 0) | (stable.leverage >= UNPREDICTED)))
    similarity = clip(1.5 * (own.similarity.value - WHITE), 0, MOST_SIMILAR)
    replaced = _replace_if_outperformed(own, stable, reactive, similarity, heard, due)
    _track_similarity(own, stable.raw, sampled)

    # (1 + ρ)/(1 − ρ), by which an autocorrelation ρ multiplies the variance of a mean.
    inflation = ((1 + similarity) / (1 - similarity)) ** 2
    inflation *= 1 + FEW_SAMPLES / maximum(own.samples.value, 1) ** 2
    noise = where(replaced, reactive.noise, stable.noise)
    inflated = noise * inflation * exp(maximum(own.excess.value, 0))
    return _conclude(own, noise, inflated, lasting.noise * inflation, due)


def _noise_rate(own: OwnState) -> Value:
    return running_rate(own.samples.value + 1, SCALE_RATE)


def _held(step: Value) -> Value:
    return clip(step, -NOISE_STEP, NOISE_STEP)


def _residual(
    fit: OwnFit, u: Value, y: Value, shows_noise: Value, first: Value, rate: Value
) -> _Residual:
    """The fit's residual on a reading that it has not learnt. This also updates its noise."""
    factor, projected = fit.factor.value, fit.projected.value
    plain = factor.decorrelate(u)
    raw = y - plain @ projected
    leverage = (plain * plain / (factor.pivots + (RESOLUTION * u) ** 2 + NEGLIGIBLE**2)).sum()
    rounding, predicted = (
        RESOLUTION * (abs(y) + abs(plain) @ abs(projected)),
        leverage < UNPREDICTED,
    )
    square = (raw**2 + rounding**2) / (1 + leverage) + NEGLIGIBLE
    sample = log_of_normal(where(predicted, square, raw**2 + NEGLIGIBLE)) + LOG_BIAS
    before = fit.log_noise.value
    after = where(first, sample, before + rate * _held(sample - before))
    noise = exp(fit.log_noise.set(after, when=shows_noise & (first | predicted)))
    return _Residual(raw, square, leverage, sample, noise)


def _absorb(
    fit: OwnFit, u: Value, y: Value, weight: Value, keep: Operand = 1, keep_mass: Operand = 1
) -> None:
    """`keep` is for each pivot, so that a regressor that is off forgets nothing."""
    below, pivots = fit.factor.value
    factor, projected = Factor(below, pivots * keep).updated(fit.projected.value, u, y, weight)
    fit.factor.set(factor)
    fit.projected.set(projected)
    fit.mass.set(fit.mass.value * keep_mass + weight)


def _track_similarity(own: OwnState, residual: Value, sampled: Value) -> None:
    """The mean of 2ab/(a² + b²), which no outlier can spoil. If it is m, then ρ = 2m/(1 + m²)."""
    last = own.last_residual.value
    sample = 2 * residual * last / (residual**2 + last**2 + NEGLIGIBLE)
    own.similarity.average(sample, running_rate(own.samples.value + 3, QUICK_RATE), when=sampled)
    own.last_residual.set(residual, when=sampled)


def _replace_if_outperformed(
    own: OwnState,
    stable: _Residual,
    reactive: _Residual,
    similarity: Value,
    heard: Value,
    due: Value,
) -> Value:
    """A cumulative sum of the reactive fit's gains in log loss decides."""
    # The reactive fit follows red noise, so the stable one may use its last residual too.
    whitened = stable.raw - 2 * similarity / (1 + similarity**2) * own.last_residual.value
    gain = log_of_normal((whitened**2 + reactive.noise) / (reactive.raw**2 + reactive.noise))

    # A second reading in a rare direction may be long in coming. So one is enough to show a
    # change there, unless the link is known for impulses: gross outliers between ordinary readings.
    gross, ordinary = stable.square > GROSS * stable.noise, stable.square < OUTLIER * stable.noise
    counted = own.impulses.value * (1 - 1 / IMPULSE_MEMORY) + (own.lone_outlier.value & ordinary)
    rare = stable.leverage * own.stable.mass.value > RARE * own.excess.value.size
    changed = gross & rare & (own.impulses.set(counted, when=heard) < 0.5)
    lead = where(changed, 2 * REPLACED, clip(own.lead.value + gain - DRIFT, 0, 2 * REPLACED))
    replaced = due & (lead > REPLACED)
    own.lead.set(where(replaced, 0, lead), when=heard)
    own.lone_outlier.set(gross & ~replaced & own.ordinary.value, when=heard)
    own.ordinary.set(ordinary, when=heard)

    own.stable.factor.set(own.reactive.factor.value, when=replaced)
    own.stable.projected.set(own.reactive.projected.value, when=replaced)
    own.stable.mass.set(own.reactive.mass.value, when=replaced)
    own.stable.log_noise.set(own.reactive.log_noise.value, when=replaced)
    return replaced


def _conclude(
    own: OwnState, noise: Value, inflated: Value, lasting_noise: Value, due: Value
) -> OwnSummary:
    stable, factor = own.stable, own.stable.factor.value
    inverse = own.inverse.set(_inverse_diagonal(factor), when=due)
    fit, variances, seen = factor.restore(stable.projected.value), inverse * inflated, inverse > 0
    # The square size of coefficients that are all alike, and explain the readings.
    squares = stable.projected.value**2 @ factor.pivots + stable.mass.value * noise
    usual = squares / maximum(own.trace.set(factor.diagonal().sum(), when=due), NEGLIGIBLE**2)
    # Huge coefficients that cancel in the last digits spoil all the others.
    spoilt = ((inverse * own.trace.value > LARGEST) & (fit * fit * RESOLUTION > usual)).any()
    current = seen & (own.outdated.value == 0) & ~spoilt
    established = (
        current & (own.samples.value >= ENOUGH_SAMPLES) & (fit * fit > ESTABLISHED**2 * variances)
    )
    largest = where(established, fit * fit, 0).max()
    clear = current & (variances < CLEAR**2 * maximum(usual, largest))

    lasting = own.lasting.factor.value
    lasting_inverse = own.lasting_inverse.set(_inverse_diagonal(lasting), when=due)
    spread = lasting_inverse * lasting_noise
    long_run = _interval(own.lasting, lasting.restore(own.lasting.projected.value), spread, clear)
    powers, least, most = lasting.diagonal(), own.least.value, own.most.value
    return OwnSummary(
        _interval(stable, fit, variances, clear),
        long_run,
        seen,
        clear.all(),
        largest,
        powers * (powers.size / maximum(powers.sum(), NEGLIGIBLE**2)),
        (least == 1) & (most == 1),
        (least < 0) & (most > 0) & (lasting_inverse * powers < DISTINCT),
    )


def _interval(own: OwnFit, fit: Value, variances: Value, clear: Value) -> Intervals:
    """Where the link sees only faintly, a chance z-score is a huge number. So zero stays inside."""
    margin = MARGIN * sqrt(variances * maximum(own.mass.value * (1 / MOST_READINGS), 1))
    other = where(clear, fit, 0)
    return Intervals(minimum(fit, other) - margin, maximum(fit, other) + margin)


def _inverse_diagonal(factor: Factor) -> Value:
    """Huge for a coefficient that collinear regressors leave open, and zero for an unseen one."""
    squares = factor.diagonal()
    seen = squares > NEGLIGIBLE**2
    precisions = where(seen, 1 / (factor.pivots + RESOLUTION**2 * squares), 0)
    inverse = factor.inverse_diagonal(precisions)
    return where(seen, inverse * where(inverse * squares > COLLINEAR, LARGEST, 1), 0)
