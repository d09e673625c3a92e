"""Codes for no reading in a stream, found by the rule for files in a bounded sample of its past."""

import math
from collections.abc import Sequence

import numpy as np

from truefuse.readings.codes import LEAST_VALUES, LONG_CODE_SPANS, find_codes

# Enough to show a column's span. Half is the latest values, and half is spread over all before.
KEPT_VALUES = 20_000
_TAIL = 0.1  # of the different values at each end; it holds a code even among the fewest


class CodeFinder:
    def __init__(self) -> None:
        self._codes: list[float] = []
        # Rows of a value, its time and its sensor.
        self._recent = self._older = np.empty((0, 3))
        self._retired = 0
        self._plain = math.inf, -math.inf
        self._random = np.random.default_rng(0)

    def codes(self, rows: Sequence[tuple[float, float, int]]) -> list[float]:
        """The codes, now that these rows of a value, its time and its sensor have come too."""
        new = np.array(rows).reshape(-1, 3)
        new = new[np.isfinite(new[:, 0])]
        self._recent = np.concatenate([self._recent, new])
        far = new[(new[:, 0] < self._plain[0]) | (new[:, 0] > self._plain[1]), 0]
        full = len(self._recent) > KEPT_VALUES // 2
        if full or not np.isin(far, self._codes).all():
            self._review()
        if full:
            self._retire()
        return self._codes

    def _review(self) -> None:
        values, times, sensors = np.concatenate([self._older, self._recent]).T
        self._codes = find_codes(values, times, sensors, None)
        rest = np.unique(values[~np.isin(values, self._codes)])
        if len(rest) >= LEAST_VALUES:
            low, high = np.quantile(rest, [_TAIL, 1 - _TAIL], method="nearest").tolist()
            # No code lies this near the rest, so most batches need no review.
            reach = (_TAIL + LONG_CODE_SPANS) * (high - low)
            self._plain = max(low - reach, min(low, 0)), high + reach

    def _retire(self) -> None:
        """Each value so far has the same chance to be among the older ones."""
        self._retired += len(self._recent)
        share = min(KEPT_VALUES / 2 / self._retired, 1)
        stay = share * (self._retired - len(self._recent)) / max(len(self._older), 1)
        parts = (self._older, stay), (self._recent, share)
        self._older = np.concatenate([p[self._random.random(len(p)) < keep] for p, keep in parts])
        self._recent = self._recent[:0]
