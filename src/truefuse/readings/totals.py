"""Running totals, as their increments from one reading to the next."""

import numpy as np

from truefuse.common.arrays import Floats

LONGEST_STEP = 1.75  # of a meter's usual ones; an increment over more spans a gap
RESTART = 0.5  # a total that loses this share has started again, or has wrapped


@np.errstate(invalid="ignore", over="ignore")
def increments(totals: Floats, times: Floats) -> Floats:
    """One meter's increments for the usual round. None is known after a gap or a restart."""
    found = np.full(len(totals), np.nan)
    known = np.flatnonzero(np.isfinite(totals))
    if len(known) < 2:
        return found
    values, lengths = totals[known], np.diff(times[known])
    steps, usual = np.diff(values), np.median(lengths)
    # A meter that is replaced or set back falls by more than it ever rises.
    falls = (-steps > RESTART * np.abs(values[:-1])) | (-steps > np.quantile(np.abs(steps), 0.99))
    # A meter that could not be reached may be logged as zero, and then comes back to its total.
    last_total = np.maximum.accumulate(np.where(values != 0, np.arange(len(values)), 0))
    before = values[last_total[:-1]]
    returns = (values[:-1] == 0) & (values[1:] >= before) & (before > np.quantile(steps, 0.99))
    usable = ~falls & ~returns & (lengths <= LONGEST_STEP * usual)
    # Subtracting large totals leaves rounding errors, which would hide equal increments.
    digits = 12 - int(np.log10(np.abs(values).max() + 1))
    found[known[1:][usable]] = steps[usable].round(digits) / np.median(np.diff(known))
    return found
