"""Nodes whose whole record is shifted in time."""

import numpy as np

from truefuse.common.arrays import Bools, Floats
from truefuse.diagnosis.statistics import quantile
from truefuse.diagnosis.thresholds import Thresholds


def clock_errors(present: Bools, times: Floats, settings: Thresholds) -> Floats:
    """By node: how far ahead its clock is, if it begins and ends that much after the others."""
    if len(present) < 3:
        return np.zeros(len(present))
    first, last = present.argmax(axis=1), -1 - present[:, ::-1].argmax(axis=1)
    starts, ends = (times[at] - quantile(times[at]) for at in (first, last))
    interval = quantile(np.diff(times), default=np.inf)
    shifted = np.abs(starts - ends) <= settings.episode_rows * interval
    shifted &= np.abs(ends) >= settings.silent_rounds * interval
    return np.where(shifted, ends, 0)
