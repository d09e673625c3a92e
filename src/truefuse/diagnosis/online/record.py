"""A stream's past in bounded memory: all of its recent rounds, and an even sample of the rest."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truefuse.common.arrays import Floats, Ints
from truefuse.diagnosis.fleet import Fleet, sampling_rank
from truefuse.diagnosis.thresholds import Thresholds

SLACK = 128  # rounds that are taken in between two thinnings


class StreamRecord:
    def __init__(self, nodes: int, settings: Thresholds) -> None:
        self._settings = settings
        size = settings.sampled_rounds + settings.recent_rounds + SLACK
        self._values = np.full((nodes, 1, size), np.nan)  # readings, and predictions if any
        self._times, self._numbers = np.zeros(size), np.zeros(size, dtype=np.int64)
        self._enrolled = np.zeros(nodes, dtype=np.int64)  # the round in which each node came
        self.rounds = self._kept = 0

    @property
    def nodes(self) -> int:
        return len(self._values)

    @property
    def times(self) -> Floats:
        return self._times[: self._kept]

    @property
    def readings(self) -> Floats:
        return self._values[:, 0, : self._kept]

    def add_nodes(self, count: int) -> None:
        self._values = np.pad(self._values, ((0, count), (0, 0), (0, 0)), constant_values=np.nan)
        self._enrolled = np.append(self._enrolled, np.full(count, self.rounds))

    def keep_nodes(self, nodes: Ints) -> None:
        self._values, self._enrolled = self._values[nodes], self._enrolled[nodes]

    def forget(self, node: int) -> None:
        """As if the node had come only now."""
        self._values[node], self._enrolled[node] = np.nan, self.rounds

    def append(self, time: float, readings: Floats, predicted: Floats | None) -> None:
        if self._kept == len(self._times):
            self._thin()
        if predicted is not None and self._values.shape[1] == 1:
            self._values = np.pad(self._values, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        self._values[:, -1, self._kept] = np.nan if predicted is None else predicted
        self._values[:, 0, self._kept] = readings
        self._times[self._kept], self._numbers[self._kept] = time, self.rounds
        self._kept, self.rounds = self._kept + 1, self.rounds + 1

    def _thin(self) -> None:
        older = self._kept - self._settings.recent_rounds
        ranks = np.argsort(sampling_rank(self._numbers[:older]), kind="stable")
        kept = np.append(np.sort(ranks[: self._settings.sampled_rounds]), range(older, self._kept))
        self._kept = len(kept)
        for array in self._values, self._times, self._numbers:
            array[..., : self._kept] = array[..., kept]

    def fleet(self, angle: bool) -> Fleet:
        values, numbers = self._values[..., : self._kept], self._numbers[: self._kept]
        return Fleet(
            values[:, 0],
            values[:, 1] if values.shape[1] > 1 else None,
            angle,
            excused=numbers < self._enrolled[:, None],
            times=self.times,
            dated=True,
            kept=numbers,
        )

    def state(self) -> dict[str, NDArray[Any]]:
        return {
            "record": self._values[..., : self._kept].copy(),
            "times": self.times.copy(),
            "numbers": self._numbers[: self._kept].copy(),
            "enrolled": self._enrolled.copy(),
        }

    @classmethod
    def restore(
        cls, state: Mapping[str, NDArray[Any]], rounds: int, settings: Thresholds
    ) -> "StreamRecord":
        nodes, layers, kept = state["record"].shape
        record = cls(nodes, settings)
        if layers not in (1, 2) or not kept <= rounds < 1 << 40:
            raise ValueError("its record does not fit its counts")
        record._values = np.full((nodes, layers, len(record._times)), np.nan)
        record._values[..., :kept], record._times[:kept] = state["record"], state["times"]
        record.rounds, record._kept = rounds, kept
        if "numbers" in state:
            record._numbers[:kept], record._enrolled[:] = state["numbers"], state["enrolled"]
        else:
            # Format 1 kept every so-manyth round, which stand for an even sample of as many.
            record.rounds = min(rounds, kept << 10)
            ranks = np.argsort(sampling_rank(np.arange(record.rounds)), kind="stable")
            record._numbers[:kept] = np.sort(ranks[:kept])
        if (np.diff(record._numbers[:kept], append=record.rounds) <= 0).any():
            raise ValueError("its rounds are out of order")
        return record
