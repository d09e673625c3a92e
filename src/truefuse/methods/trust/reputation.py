"""The trust that a node reports: not whether a link differs, but whether by enough to matter."""

from truefuse.maths import Value, lower_median, maximum, where
from truefuse.methods.trust.liveness import OUTVOTED, RoundStatus
from truefuse.methods.trust.noise import Errors
from truefuse.methods.trust.state import LinkState, TrustState
from truefuse.methods.trust.votes import closeness

DISTRUST_RATE = 0.1  # so that one bad round does not halve a link's trust
# Noiseless liars and one precise sensor can make a majority, beside which sound links look noisy.
TOO_NOISY = 16.0**2
ONE_STEP = 1.5  # times the resolution: a coarse sensor may read one step from all the others


def track(
    state: TrustState, now: RoundStatus, errors: Errors, agreement: Value, misfit: Value
) -> None:
    # Chance alone gives a noisy link a large misfit, so it takes an outright vote, or a misfit
    # that makes up half of the link's errors.
    unsure = agreement / (agreement + 1 - OUTVOTED)
    tolerated = maximum(0.5 * errors.noisiness * unsure, 1)
    biased = (1 - agreement) * (1 - closeness(maximum(misfit, 0), tolerated))
    distrust = 1 - (1 - biased) * closeness(errors.noisiness, TOO_NOISY)
    rounded = abs(errors.raw) < ONE_STEP * state.resolution.set(
        _resolution(state.link, now), now.review
    )
    state.link.reading_distrust.average(where(rounded, 0, distrust), DISTRUST_RATE, when=now.heard)


def reported(link: LinkState) -> Value:
    return (1 - link.reading_distrust.value) * (1 - link.estimate_distrust.value)


def _resolution(link: LinkState, now: RoundStatus) -> Value:
    """The least change of y, by the majority of the links that have ever changed."""
    change, least = abs(now.y - link.last_y.value), link.resolution.value
    changed = now.heard & (link.last_y.value != 0) & (change > 0)
    least = link.resolution.set(change, when=changed & ((change < least) | (least == 0)))
    return lower_median(least, now.voters & (least > 0))
