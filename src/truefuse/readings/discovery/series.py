"""One sensor's readings in order of time, and how alike several sensors' are."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from truefuse.common.arrays import Bools, Floats
from truefuse.readings.discovery.names import Name, parse_name

MOMENTS = 600  # at which sensors are compared
PARTS = 3  # of the log; a sensor that fails is still like the others in one of them
CORRELATED = 0.8
SIZES_APART = 3  # the factor by which the swings of one quantity's sensors may differ
SAME_LEVEL = 0.15  # as a share of the level

_FAILURE = re.compile(
    r"(?i)err|fail|fault|bad|time.?out|unavail|unknown|offline|invalid|no.?data|disconn|over.?r|#"
    r"|circuit|broken|burn.?out|no.?(sensor|probe|signal|comm)|not.?conn|under.?r|out.of|^[-*+?]+$"
)


@dataclass
class Series:
    label: str
    times: Floats
    values: Floats  # NaN for an empty cell and for text
    texts: Sequence[str] = ()  # the different ones
    unit: str = ""

    @cached_property
    def name(self) -> Name:
        return parse_name(self.label)

    def known(self) -> tuple[Floats, Floats]:
        known = slice(None) if self.count == len(self.values) else np.isfinite(self.values)
        return self.times[known], self.values[known]

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(np.isfinite(self.values)))

    @cached_property
    def varies(self) -> bool:
        """One that was stuck, dead or silent all along shows nothing of what it measures."""
        return self.count > 1 and bool(np.nanmax(self.values) > np.nanmin(self.values))

    @property
    def is_empty(self) -> bool:
        return not self.count and not self.texts

    @property
    def is_text(self) -> bool:
        """Words that are no report of a failure."""
        return not self.count and not all(map(_FAILURE.search, self.texts))

    def at(self, moments: Floats) -> Floats:
        """The last reading before each."""
        times, values = self.known()
        if not len(times):
            return np.full(len(moments), np.nan)
        last = np.searchsorted(times, moments, "right") - 1
        return np.where((last >= 0) & (moments <= times[-1]), values[last], np.nan)


def moments_of(series: Sequence[Series]) -> Floats:
    """Times at which there are rows, so that a gap in the log takes up none."""
    times = np.sort(np.concatenate([s.times[:: len(s.times) // MOMENTS + 1] for s in series[:200]]))
    return np.unique(times[:: len(times) // MOMENTS + 1])


def typical(series: Sequence[Series], moments: Floats) -> Floats:
    telling = [one for one in series if one.varies] or series[:1]
    with warnings.catch_warnings(action="ignore"):
        sample = telling[:: len(telling) // 15 + 1]
        return np.asarray(np.nanmedian([one.at(moments) for one in sample], axis=0))


class Likeness(NamedTuple):
    """For each pair of sensors."""

    swings: Bools  # their readings vary by about as much
    could: Bools  # they could be one quantity
    plainly: Bools


def likeness(values: Floats) -> Likeness:
    swings, could, plainly = np.zeros((3, len(values), len(values)), dtype=bool)
    for part in np.array_split(values, PARTS if values.shape[1] > 60 else 1, axis=1):
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            low, level, high = np.nanquantile(part, [0.03, 0.5, 0.97], axis=1)
            part = part.clip(low[:, None], high[:, None])
            follows = pd.DataFrame(part.T).corr(min_periods=5).to_numpy() > CORRELATED
            swing = high - low
            less, more = np.minimum.outer(swing, swing), np.maximum.outer(swing, swing)
            apart = np.abs(level[:, None] - level)
            swings_alike = (more <= SIZES_APART * less) & (less > 0)
            same_level = apart < SAME_LEVEL * np.minimum.outer(np.abs(level), np.abs(level))
            swings |= swings_alike
            could |= swings_alike & ((apart <= less) | same_level)
            could |= follows & (swings_alike | same_level) & (apart <= SIZES_APART * more)
            plainly |= follows & (more <= 2 * less) & ((apart <= less / 2) | same_level)
    return Likeness(swings, could, plainly)
