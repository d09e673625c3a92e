"""Which kind of fault best describes some wrong readings.

The kinds follow Ni and others, "Sensor network data fault types" (ACM TOSN 5(3), 2009).
"""

from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Floats, Ints
from truefuse.diagnosis.findings import Fault
from truefuse.diagnosis.statistics import MAD_TO_DEVIATION, quantile
from truefuse.diagnosis.thresholds import Thresholds


def describe(
    readings: Floats, residuals: Floats, noise: Floats, angle: bool, settings: Thresholds
) -> Fault:
    """Not all of the rows need be wrong."""
    expected, scores = readings - residuals, np.abs(residuals) / noise
    off = int((scores > settings.off).sum())
    count = off if off > settings.recurring / 2 * len(scores) else len(scores) // 4 + 1
    worst = np.argsort(-scores, kind="stable")[:count]
    usual = quantile(expected[worst] % 360 if angle else expected[worst])

    zero = np.abs(readings) <= settings.dead_share * np.abs(expected)
    if not angle and zero[worst].mean() > settings.most:
        return Fault("dead", 0.0, usual, float(zero.mean()))
    held = readings == quantile(readings[worst])
    moved = np.ptp(expected[worst]) > max(
        settings.movement * quantile(noise), quantile(np.abs(residuals[worst])) / settings.off**2
    )
    if count > 2 and held[worst].mean() > settings.most and moved:
        return Fault("stuck", quantile(readings[worst]), usual, float(held.mean()))

    forms = np.ones(len(residuals)), expected
    offset, gain = (_shift(residuals, form, noise, worst, settings) for form in forms)
    # Where the level hardly varies, as in air pressure, the two are one.
    varies = np.ptp(expected) > settings.slight * abs(usual)
    is_gain = not angle and varies and gain.misfit < offset.misfit - settings.gain_evidence
    shift = gain.size * expected[worst] if is_gain else offset.size
    if (np.sign(residuals[worst]) == np.sign(shift)).mean() < settings.one_sided:
        if quantile(scores[worst]) > settings.outlier * quantile(scores):  # most rows are as usual
            return Fault("noisy", quantile(np.abs(residuals[worst])), np.nan, off / len(scores))
        return Fault("noisy", MAD_TO_DEVIATION * quantile(np.abs(residuals)), quantile(noise))
    best = gain if is_gain else offset
    return Fault("gain" if is_gain else "offset", best.size, usual, best.share)


class _Shift(NamedTuple):
    size: float
    share: float  # of the rows
    misfit: float  # the sum of the z-scores that are left


def _shift(
    residuals: Floats, form: Floats, noise: Floats, wrong: Ints, settings: Thresholds
) -> _Shift:
    """Explain each residual as either 0 or `size × form`."""
    # A gain cannot show where next to nothing is expected.
    informative = np.abs(form) > quantile(np.abs(form[wrong])) / 2
    if not informative.any():
        return _Shift(0.0, 0.0, np.inf)
    wrong = wrong[informative[wrong]]
    for _ in range(3):
        size = quantile(residuals[wrong] / form[wrong])
        shifted = informative & (np.abs(residuals - size * form) < np.abs(residuals))
        share = float(shifted.sum() / informative.sum())
        # Rows that are nearer to right may be only the tail of those that are wrong.
        wrong = np.flatnonzero(shifted if 0 < share < settings.most else informative)
    misfit = np.minimum(np.abs(residuals - size * form), np.abs(residuals)) / noise
    misfit = np.minimum(misfit, settings.largest).sum()
    return _Shift(size, share if share < settings.most else 1.0, float(misfit))
