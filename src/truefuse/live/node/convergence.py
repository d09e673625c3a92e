"""Detects that a method with a fixed step has diverged or stalled. `trust` does neither."""

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.common.notices import Notices
from truefuse.live.design import Reading
from truefuse.methods import Method

_DIVERGED = 1e3  # times the largest reading, far beyond any passing overshoot
_STALL_ROUNDS = 500  # any usable step has made progress by then
_NO_BETTER = 0.9  # of the error that an estimate of zero has


class ConvergenceCheck:
    def __init__(self, method: Method, notices: Notices) -> None:
        self._method, self._stable = method.name, method.traits.stable
        self._notices = notices
        self._largest = 0.0
        self._diverged = self._stalled = False
        self._rounds = 0
        self._errors = self._magnitudes = 0.0

    def judge(self, estimate: Floats, readings: list[Reading]) -> bool:
        """Is the estimate fit to print?"""
        finite = bool(np.isfinite(estimate).all())
        if finite and readings and not self._stable:
            y = np.array([y for _, y in readings])
            with np.errstate(all="ignore"):
                error = float(np.median(np.abs(y - np.array([u for u, _ in readings]) @ estimate)))
            self._largest = max(self._largest, float(np.abs(y).max()))
            self._diverged = self._largest > 0 and not error <= _DIVERGED * self._largest
            if not self._diverged:
                self._look_for_stall(error, float(np.median(np.abs(y))))
        sound = finite and not self._diverged
        if not sound:
            text = f"{self._method} has diverged, so its coefficients are null; try a smaller step"
            self._notices.warn("diverged", text, per_minute=1)
        return sound and not self._stalled

    def _look_for_stall(self, error: float, magnitude: float) -> None:
        self._rounds += 1
        self._errors += error
        self._magnitudes += magnitude
        if self._rounds == _STALL_ROUNDS:
            self._stalled = self._errors > _NO_BETTER * self._magnitudes
            if self._stalled:
                text = (
                    f"{self._method} has stalled: over {_STALL_ROUNDS} rounds its estimate "
                    "predicted the readings no better than zero, so its coefficients are null"
                )
                self._notices.warn("stalled", text, per_minute=1)
            self._rounds, self._errors, self._magnitudes = 0, 0.0, 0.0
