"""What a stream's record shows of single sensors: which near a limit, and which were renamed."""

import numpy as np

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.diagnosis.owner import Limits
from truefuse.diagnosis.statistics import medians, quantiles, spaced
from truefuse.diagnosis.thresholds import Thresholds

# The usual range is that between the outer deciles, which leaves out a defrost or an open door. It
# is widened at each end by this share, so that noise or a thermostat's cycle stays within it.
MARGIN = 0.3
SAMPLED = 64  # rounds are enough for deciles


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


def new_names(readings: Floats, silent: list[int], settings: Thresholds) -> dict[int, Ints]:
    """For each of the `silent` nodes that seems to have been renamed, the nodes that it may now be.

    Such a node began to report just after the silent one stopped, went on from its last values, and
    has kept reporting. Where fewer have begun than have stopped, one has failed, and none counts.
    """
    present, rows = readings == readings, settings.episode_rows
    first = np.where(present.sum(axis=1) >= rows, present.argmax(axis=1), -1)
    found = {}
    for node in silent:
        if not len(last := np.flatnonzero(present[node])[-settings.silent_rounds :]):
            continue
        values, wait = readings[node, last], first - last[-1]
        begun = np.flatnonzero((first > last[0]) & (wait >= 0) & (wait <= settings.silent_rounds))
        close = np.abs(readings[begun, first[begun]] - values[-1]) <= 2 * np.ptp(values)
        if close.any():
            found[node] = begun[close]
    rivals = {n: sum(np.isin(own, o).any() for o in found.values()) for n, own in found.items()}
    return {node: own for node, own in found.items() if len(own) >= rivals[node]}
