"""A stream's newest round beside its baseline: what is expected, and what calls for a review."""

from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Bools, Floats
from truefuse.diagnosis.fleet import Fleet, consensus
from truefuse.diagnosis.learnt.baseline import Baseline, GroupBaseline
from truefuse.diagnosis.learnt.comparison import compare
from truefuse.diagnosis.online.alerts import error_sizes
from truefuse.diagnosis.online.schedule import SIGNS, Signs
from truefuse.diagnosis.owner import Tolerance
from truefuse.diagnosis.thresholds import Thresholds


class Newest(NamedTuple):
    """Arrays are by node."""

    expected: Floats
    typical: Floats  # NaN outside the largest group
    far: Bools
    signs: Signs


def newest_round(
    now: Fleet,
    baseline: Baseline | None,
    repeated: Bools,
    sizes: Floats,
    tolerance: Tolerance | None,
    settings: Thresholds,
) -> Newest:
    """`sizes` are those of the nodes' open alerts, and NaN for the others."""
    nodes = len(repeated)
    shown, seen = np.zeros((2, len(SIGNS), nodes), dtype=bool)
    signs = Signs(shown, seen, np.full(shown.shape, np.inf))
    whole = Newest(
        np.full(nodes, np.nan), np.full(nodes, np.nan), np.zeros(nodes, dtype=bool), signs
    )
    if baseline is None:
        whole.expected[:] = whole.typical[:] = consensus(now, now.readings == now.readings).typical[
            :, 0
        ]
        return whole
    for group, part in enumerate(baseline.parts):
        own = baseline.members(group)
        found = _of_group(now.of(own), part, repeated[own], sizes[own], tolerance, settings)
        whole.expected[own], whole.far[own] = found.expected, found.far
        whole.typical[own] = np.nan if group else found.typical
        for table, rows in zip(signs, found.signs, strict=True):
            table[:, own] = rows
    return whole


def _of_group(
    now: Fleet,
    baseline: GroupBaseline,
    repeated: Bools,
    sizes: Floats,
    tolerance: Tolerance | None,
    settings: Thresholds,
) -> Newest:
    now, profile, capacity = now.per(baseline.capacity), baseline.profile, baseline.capacity
    values, alerted = now.readings[:, 0], sizes == sizes
    present = values == values
    voting = present & ~alerted
    found = compare(now, baseline, (voting if voting.any() else present)[:, None], settings)
    expected, scores = found.expected[:, 0], np.abs(found.scores[:, 0])
    level = found.shared + (0 if now.predicted is None else now.predicted[:, 0])
    level = values if now.alone else level
    active = profile.active(level)
    if tolerance:
        scores[np.abs(now.less(values, expected)) <= tolerance.around(expected, capacity)] = 0
    far = active & (scores > baseline.extreme)
    errors = error_sizes(
        capacity * now.less(values, expected), capacity * expected, profile, settings
    )
    saturated = ((values == profile.floor) | (values == profile.ceiling)) & ~(scores > settings.off)
    judged = present & active
    # In the order of SIGNS.
    shown = [
        ~present,
        repeated & active & ~saturated,
        profile.near_zero(values) & (np.abs(expected) > settings.busy * profile.high),
        far & ~((errors < settings.worse * sizes) & (sizes < np.inf)),
        alerted & active & (scores < settings.off),
    ]
    seen = [present, judged, judged, judged, judged & far]
    needed = np.full((len(SIGNS), len(values)), float(settings.episode_rows))
    needed[:2] = settings.long_silence(profile.usual_gap), profile.long_run(settings)
    needed[-1] = settings.silent_rounds
    signs = Signs(np.array(shown), np.array(seen), needed)
    return Newest(capacity * np.where(active, expected, level), level, far, signs)
