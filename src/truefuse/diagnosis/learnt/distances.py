"""How far nodes usually stand from each other, and so how much a place could explain."""

from functools import cached_property

import numpy as np

from truefuse.common.arrays import Bools, Floats
from truefuse.diagnosis.learnt.baseline import GroupBaseline
from truefuse.diagnosis.statistics import (
    MAD_TO_DEVIATION,
    medians,
    quantile,
    quantiles,
    spaced,
    wrap,
)
from truefuse.diagnosis.thresholds import Thresholds

OTHERS = 256  # each node is compared with so many, which keeps the time linear
NEAREST_SHARE = 1 / 12  # in a large group, one or two close nodes may be chance, or both faulty


def among_several(values: Floats, settings: Thresholds) -> float:
    """A size that several nodes reach, and so is no sign of a fault. Of a few, it is the median."""
    several = max(settings.several / max(np.isfinite(values).sum(), 1), settings.several_share)
    return quantile(values, max(1 - several, 0.5), default=0.0)


class Distances:
    """Between the nodes' calibration lines, in their readings' units. Arrays are by node."""

    def __init__(self, baseline: GroupBaseline, angle: bool, settings: Thresholds) -> None:
        self._baseline, self._settings = baseline, settings
        levels = quantiles(baseline.levels, [0.15, 0.5, 0.85])
        lines = baseline.offset[:, None] + (baseline.gain[:, None] - 1) * levels
        lines[~baseline.known] = np.nan
        others = spaced(len(lines), OTHERS)
        gaps = lines[:, None] - lines[others]
        gaps = np.abs(wrap(gaps) if angle else gaps).mean(axis=-1)
        gaps[others, np.arange(len(others))] = np.nan
        self._gaps, self.peers = np.sort(gaps, axis=1), int(baseline.known[others].sum()) - 1

    @cached_property
    def nearest(self) -> Floats:
        return np.asarray(self._gaps[:, int((self.peers + 1) * NEAREST_SHARE)])

    @cached_property
    def to_majority(self) -> Floats:
        """Within this of a node lie enough others to make a majority with it."""
        return np.asarray(self._gaps[:, max((self.peers + 1) // 2 - 1, 0)])

    @cached_property
    def wander(self) -> Floats:
        """But for the part that white noise leaves in the median of a block."""
        baseline, settings = self._baseline, self._settings
        history = baseline.history
        residuals = history - baseline.peers.predict(history, history == history)[0]
        rows = min(baseline.block_length, settings.sampled_rounds / settings.blocks)
        white = np.pi / 2 * np.nan_to_num(baseline.jitter) ** 2 / rows
        return np.sqrt(np.maximum((MAD_TO_DEVIATION * medians(np.abs(residuals))) ** 2 - white, 0))

    @cached_property
    def usual(self) -> float:
        return among_several(np.fmax(self.nearest, self.wander), self._settings)

    @cached_property
    def noise(self) -> float:
        baseline = self._baseline
        return max(quantile(baseline.jitter, default=0.0), quantile(baseline.profile.resolution))

    @cached_property
    def closeness(self) -> float:
        """Nodes that agree within this stand in one place."""
        settings = self._settings
        return max(settings.close * self._baseline.spread, settings.close_noise * self.noise)

    @cached_property
    def in_one_place(self) -> Bools:
        """Whether a node moves with a group that agrees closely, so that no place explains it."""
        moves_with_them = ~(self.wander > self._settings.off * self.closeness)
        return np.asarray(moves_with_them & (self.usual <= self.closeness) & (self.peers > 0))

    def allowance(self, past: float) -> Floats:
        """The largest change that each node's place could explain, after so many seconds."""
        # Where the owner has accepted a node's level, that says nothing of its place.
        accepted = np.isfinite(self._baseline.renewed)
        own = np.fmax(np.fmax(self.nearest * ~accepted, self.wander), self.usual)
        close = self.in_one_place & (own <= self._settings.suspect_distance * self.closeness)
        # Constant offsets are calibrations, once a whole cycle has shown that they are constant.
        baseline, settings = self._baseline, self._settings
        if past >= settings.cycle and self.peers > 0:
            steady = max(
                settings.steady * baseline.spread, quantile(baseline.jitter, default=0.0) / 2
            )
            wander = np.fmax(self.wander, among_several(self.wander, settings))
            close |= (wander <= steady) & (np.abs(np.log(baseline.gain)) < np.log(settings.larger))
        # A node that has always read far from most others stands elsewhere.
        usual = max(quantile(self.to_majority, default=0.0), self.closeness)
        elsewhere = (self.to_majority > settings.suspect_distance * usual) & ~accepted
        own[elsewhere], close[elsewhere] = np.fmax(own, self.to_majority)[elsewhere], False
        return np.where(close, 0, self._settings.place * own)
