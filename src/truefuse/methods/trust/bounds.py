"""Bounds on each coefficient, which no minority can move beyond a sound link's interval.

The upper bound is the median of the upper ends of the links' own intervals, and the lower bound
likewise. NTP picks its clocks from intervals in much the same way (Marzullo, 1984).
"""

import math

from truefuse.maths import Value, is_finite, lowest, maximum, minimum, total, upper_median, where
from truefuse.methods.trust.liveness import RoundStatus
from truefuse.methods.trust.own_fit import OwnSummary
from truefuse.methods.trust.state import TrustState

EXPIRY = 500  # of its usual silences: so long does a silent link's interval count
OUTSIDE = 1e-8  # the weight of a link whose interval misses the bounds


def update(state: TrustState, now: RoundStatus, summary: OwnSummary, drifting: Value) -> Value:
    """Set the bounds, and give each link's weight by them.

    While the links' recent fits are all `drifting` with their inputs, their intervals also take
    in their fits of the long run.
    """
    link, (low, high) = state.link, summary.recent
    low = where(drifting, minimum(low, summary.long_run.low), low)
    high = where(drifting, maximum(high, summary.long_run.high), high)
    known = now.known & (now.overdue < EXPIRY)
    voters = known & summary.seen
    some_absent = total(known & ~now.present) > 0
    some_unseen = total(known & ~summary.seen.all()) > 0
    # Sums that wait for these two conditions can be skipped in the usual round, where both fail.
    speaking, polled = voters & now.present & some_absent, known & some_unseen

    def bound(ends: Value) -> Value:
        end = where(total(voters) > 0, upper_median(ends, voters), math.inf)
        # Silent links cannot hold the estimate against all that still speak.
        end = where(some_absent, maximum(end, lowest(ends, speaking)), end)
        # Nor can links that are already outside force on it what most links have never seen.
        for_zero = 2 * total(~summary.seen | (ends >= 0), polled) >= total(known)
        suspect = 2 * total(link.outside.value, voters & polled) >= total(voters)
        return where(some_unseen, where(for_zero & suspect, maximum(end, 0), end), end)

    most, least = state.highest.set(bound(high)), state.lowest.set(-bound(-low))
    return where(
        link.outside.set((summary.seen & ((low > most) | (high < least))).any()), OUTSIDE, 1
    )


def enforce(state: TrustState, x: Value) -> Value:
    """An estimate within the bounds, whose predictions are near those of `x`.

    Where regressors are correlated, other coefficients first make up for those that must move.
    """
    factor, needed = state.regularised.value, _clamp(state, x) - x
    normal = needed * factor.diagonal()
    direction = factor.restore(factor.decorrelate(normal) * state.precisions.value)
    moved = x + direction * ((normal @ needed) / (normal @ direction))
    return _clamp(state, where((needed != 0).any(), where(is_finite(moved), moved, x), x))


def clamp_if_far(state: TrustState, fits: Value) -> Value:
    """For fits that remember: a bound that is a little off by chance must leave no mark on them."""
    held = _clamp(state, fits)
    return where(abs(fits - held) > state.highest.value - state.lowest.value, held, fits)


def _clamp(state: TrustState, x: Value) -> Value:
    return minimum(maximum(x, state.lowest.value), state.highest.value)  # NaN gives the lowest
