"""Quantiles over runs, round by round."""

from collections.abc import Iterable, Iterator

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.simulation.run.experiment import MOST_KEPT_RUNS, Experiment
from truefuse.simulation.run.running import Tally


class KeptCurves:
    """The curves of the first runs. Runs are independent, so those are a fair sample."""

    def __init__(self, experiment: Experiment) -> None:
        self._levels, self._runs = experiment.quantiles, 0
        self._packs: list[Floats] = []

    def taken_from(self, tallies: Iterable[Tally]) -> Iterator[Tally]:
        for tally in tallies:
            if tally.each_curve is not None and self._runs < MOST_KEPT_RUNS:
                self._packs.append(tally.each_curve)
                self._runs += tally.each_curve.shape[-1]
            yield tally

    def quantiles(self, method: int, metric: int) -> dict[float, Floats]:
        if not self._packs:
            return {}
        curves = np.concatenate([pack[method, metric] for pack in self._packs], axis=-1)
        with np.errstate(all="ignore"):  # a diverged method overflows
            return dict(zip(self._levels, np.quantile(curves, self._levels, axis=-1), strict=True))
