"""What a stream's record shows of single sensors: which near a limit, jump or were renamed."""

import numpy as np

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.diagnosis.owner import Limits
from truefuse.diagnosis.statistics import medians, quantile, quantiles, spaced
from truefuse.diagnosis.thresholds import Thresholds

# The usual range is that between the outer deciles, which leaves out a defrost or an open door. It
# is widened at each end by this share, so that noise or a thermostat's cycle stays within it.
MARGIN = 0.3
SAMPLED = 64  # rounds are enough for deciles
JUMP = 2.5  # upper-quartile steps; Gaussian noise passes it in one step of 250
# Two successive readings of a sensor differ by at most this many of its upper-quartile steps. For
# Gaussian noise, that is 4.6 standard deviations of a step.
STEPS_APART = 4
GAPS_APART = 2.5  # usual gaps; a reading may be lost, or fall into the next round


def nearing_limits(readings: Floats, limits: Limits, settings: Thresholds) -> Bools:
    """By node: whether it has left its usual range on the side of a limit, and keeps to that side.

    The usual range is that of the older half of the record, which a slow rise has not yet reached.
    """
    older, recent = readings[:, : readings.shape[1] // 2], readings[:, -settings.recent_rounds :]
    (low, high), (low_lately, high_lately) = (
        quantiles(part[:, spaced(part.shape[1], SAMPLED)], [0.1, 0.9]) for part in (older, recent)
    )
    now, margin = medians(readings[:, -settings.episode_rows :]), MARGIN * (high - low)
    rising = (now > np.maximum(high + margin, high_lately)) & (limits.high < np.inf)
    falling = (now < np.minimum(low - margin, low_lately)) & (limits.low > -np.inf)
    return np.asarray(rising | falling)


def jumped(departures: Floats, settings: Thresholds) -> Bools:
    """By node: whether it has lately moved in one round far more than it usually does."""
    found = np.zeros(len(departures), dtype=bool)
    for node, own in enumerate(departures):
        steps = np.abs(np.diff(own[own == own]))
        found[node] = (steps[-settings.mild_rows :] > JUMP * quantile(steps, 0.75)).any()
    return found


def new_names(
    readings: Floats, times: Floats, silent: list[int], newcomers: list[int], settings: Thresholds
) -> dict[int, Ints]:
    """For each of the `silent` nodes that seems to have been renamed, the `newcomers` it may be.

    Such a newcomer began when the silent node's next reading was due, went on from its last value,
    and has kept reporting. If fewer have begun than have stopped, one has failed, and none counts.
    A wrong match closes the alert of a dead sensor, so a doubtful one is left out.
    """
    present, rows = readings == readings, settings.episode_rows
    new = np.array([node for node in newcomers if present[node].sum() >= rows], dtype=np.int64)
    first, found = present[new].argmax(axis=1), {}
    for node in silent:
        if len(last := np.flatnonzero(present[node])[-settings.silent_rounds :]) < rows:
            continue
        # By the clock, since anything may have been done while no rounds were judged.
        values, wait = readings[node, last], times[first] - times[last[-1]]
        is_due = (wait >= 0) & (wait <= GAPS_APART * np.median(np.diff(times[last])))
        step = quantile(np.abs(np.diff(values)), 0.75)  # A last wild value does not widen it.
        goes_on = np.abs(readings[new, first] - values[-1]) <= STEPS_APART * step
        if (is_due & goes_on).any():
            found[node] = new[is_due & goes_on]
    rivals = {n: sum(np.isin(own, o).any() for o in found.values()) for n, own in found.items()}
    return {node: own for node, own in found.items() if len(own) >= rivals[node]}
