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

SAMPLE_TIMES = 600  # at which sensors are compared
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
        """Whether it holds only text that does not report a failure."""
        return not self.count and not all(map(_FAILURE.search, self.texts))

    def at(self, sample_times: Floats) -> Floats:
        """The last reading before each."""
        times, values = self.known()
        if not len(times):
            return np.full(len(sample_times), np.nan)
        last = np.searchsorted(times, sample_times, "right") - 1
        return np.where((last >= 0) & (sample_times <= times[-1]), values[last], np.nan)


def sample_times_of(series: Sequence[Series]) -> Floats:
    """Times at which there are rows, so that a gap in the log takes up none."""
    times = np.sort(
        np.concatenate([s.times[:: len(s.times) // SAMPLE_TIMES + 1] for s in series[:200]])
    )
    return np.unique(times[:: len(times) // SAMPLE_TIMES + 1])


def typical(series: Sequence[Series], sample_times: Floats) -> Floats:
    varying = [one for one in series if one.varies] or series[:1]
    with warnings.catch_warnings(action="ignore"):
        sample = varying[:: len(varying) // 15 + 1]
        return np.asarray(np.nanmedian([one.at(sample_times) for one in sample], axis=0))


class Similarity(NamedTuple):
    """For each pair of sensors."""

    same_range: Bools  # their readings vary by about as much
    possible: Bools  # they could be one quantity
    clear: Bools


def similarity(values: Floats) -> Similarity:
    same_range, possible, clear = np.zeros((3, len(values), len(values)), dtype=bool)
    for part in np.array_split(values, PARTS if values.shape[1] > 60 else 1, axis=1):
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            low, level, high = np.nanquantile(part, [0.03, 0.5, 0.97], axis=1)
            part = part.clip(low[:, None], high[:, None])
            follows = pd.DataFrame(part.T).corr(min_periods=5).to_numpy() > CORRELATED
            ranges = high - low
            less, more = np.minimum.outer(ranges, ranges), np.maximum.outer(ranges, ranges)
            apart = np.abs(level[:, None] - level)
            ranges_alike = (more <= SIZES_APART * less) & (less > 0)
            same_level = apart < SAME_LEVEL * np.minimum.outer(np.abs(level), np.abs(level))
            same_range |= ranges_alike
            possible |= ranges_alike & ((apart <= less) | same_level)
            possible |= follows & (ranges_alike | same_level) & (apart <= SIZES_APART * more)
            clear |= follows & (more <= 2 * less) & ((apart <= less / 2) | same_level)
    return Similarity(same_range, possible, clear)
