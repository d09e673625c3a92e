"""Running totals, as their increments from one reading to the next."""

import numpy as np
import pandas as pd

from truefuse.common.arrays import Bools, Floats

LONGEST_STEP = 1.75  # of a meter's usual ones; an increment over more spans a gap
FAR_UP = 20  # usual increments; a total that restarts does not get back there in one
LEAST_TICKS = 10
LONGEST_WAIT = 5
RESTART = 0.5  # a total that loses this share has started again, or has wrapped


@np.errstate(invalid="ignore", over="ignore")
def increments(totals: Floats, times: Floats) -> Floats:
    """One meter's increments for the usual round. None is known after a gap or a restart."""
    found = np.full(len(totals), np.nan)
    known = np.flatnonzero(np.isfinite(totals))
    known = known[~_zero_while_offline(totals[known])]
    if len(known) < 2:
        return found
    values, lengths = totals[known], np.diff(times[known])
    steps = np.diff(values)
    # A meter that is replaced or set back falls by more than it ever rises.
    falls = (-steps > RESTART * np.abs(values[:-1])) | (-steps > np.quantile(np.abs(steps), 0.99))
    usable = ~falls & (lengths <= LONGEST_STEP * np.median(lengths))
    # Subtracting large totals leaves rounding errors, which would hide equal increments.
    digits = 12 - int(np.log10(np.abs(values).max() + 1))
    found[known[1:][usable]] = _spread(steps[usable].round(digits)) / np.median(np.diff(known))
    return found


def _spread(steps: Floats) -> Floats:
    """A meter that mostly counts one unit at a time used each unit since it counted the last."""
    ticks = np.flatnonzero(steps)
    if len(ticks) < LEAST_TICKS or np.median(steps[ticks]) > 1.5 * np.abs(steps[ticks]).min():
        return steps
    waits = np.diff(ticks, prepend=-1, append=len(steps) - 1)
    # A far longer wait than the meter's others is a stop.
    usual = waits <= LONGEST_WAIT * np.quantile(waits, 0.9)
    counted = np.append(steps[ticks], steps[ticks[-1]] * min(waits[-1] / waits[-2], 1))
    spread = np.repeat(counted * usual / np.maximum(waits, 1), waits)
    spread[ticks[~usual[:-1]]] = steps[ticks[~usual[:-1]]]
    # Equal shares would look like a meter that has stuck.
    smooth = pd.Series(spread).ewm(span=max(float(np.median(waits)), 2)).mean().to_numpy()
    return np.where(spread == 0, 0, smooth)


def _zero_while_offline(totals: Floats) -> Bools:
    """A meter that could not be reached may be logged as zero, and then be back at its total."""
    zero, steps = totals == 0, np.diff(totals)
    if not zero.any() or not (steps > 0).any():
        return np.zeros(len(totals), dtype=bool)
    others = pd.Series(totals).mask(zero)
    before, after = others.ffill().to_numpy(), others.bfill().to_numpy()
    return np.asarray(zero & (after >= before) & (before > FAR_UP * np.median(steps[steps > 0])))
