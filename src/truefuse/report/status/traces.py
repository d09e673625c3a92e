"""Each sensor's past readings and expected ones, for its plots, in memory that does not grow."""

import math
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from truefuse.common.arrays import Floats

POINTS = 240
# The rounds in each point of the three plots. At one round a second, the last spans a day.
STRIDES = 1, 20, 400


class SensorTrace(NamedTuple):
    times: Floats
    readings: Floats
    expected: Floats
    stride: int


class _Ring:
    """The last `POINTS` means of `stride` rounds. The newest point may have fewer so far."""

    def __init__(self, stride: int) -> None:
        self.stride, self.rounds = stride, 0
        self.times = np.zeros(POINTS)
        self.values = np.empty((0, 2, POINTS), dtype=np.float32)
        self._sums, self._counts = np.empty((0, 2)), np.empty((0, 2))

    def reorder(self, places: list[int]) -> None:
        """Each sensor's former place, or −1 for a new one."""
        blank = np.full((1, 2, POINTS), np.nan, dtype=np.float32)
        self.values = np.concatenate([self.values, blank])[places]
        self._sums, self._counts = (
            np.vstack([part, np.zeros(2)])[places] for part in (self._sums, self._counts)
        )

    @np.errstate(all="ignore")
    def add(self, time: float, values: Floats, angle: bool) -> None:
        point, within = divmod(self.rounds, self.stride)
        if not within:
            self._sums[:] = self._counts[:] = 0
        # Angles have no plain mean, so a point shows its first.
        counted = np.isfinite(values) & ~(angle & (self._counts > 0))
        self._sums += np.where(counted, values, 0)
        self._counts += counted
        self.values[..., point % POINTS] = self._sums / self._counts
        self.times[point % POINTS] = time
        self.rounds += 1

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "times": self.times,
            "values": self.values,
            "sums": self._sums,
            "counts": self._counts,
        }

    def of(self, place: int) -> SensorTrace:
        points = math.ceil(self.rounds / self.stride)
        order = np.arange(max(points - POINTS, 0), points) % POINTS
        # A clock that was set back starts the plot afresh.
        steps_back = np.flatnonzero(np.diff(self.times[order]) < 0)
        order = order[steps_back[-1] + 1 :] if len(steps_back) else order
        readings, expected = self.values[place][:, order].astype(float)
        return SensorTrace(self.times[order], readings, expected, self.stride)


class Traces:
    """Of one quantity. One thread adds rounds while another reads."""

    def __init__(self, angle: bool) -> None:
        self._angle, self._rings = angle, [_Ring(stride) for stride in STRIDES]
        self._names: list[str] = []
        self._lock = threading.Lock()  # held only to copy numbers

    def add(
        self,
        time: float,
        names: Sequence[str],
        readings: Mapping[str, float],
        expected: Mapping[str, float],
    ) -> None:
        rows = [[part.get(name, math.nan) for name in names] for part in (readings, expected)]
        values = np.array(rows, dtype=float).T
        with self._lock:
            if names != self._names:
                before = {name: place for place, name in enumerate(self._names)}
                self._names = list(names)
                for ring in self._rings:
                    ring.reorder([before.get(name, -1) for name in names])
            for ring in self._rings:
                ring.add(time, values, self._angle)

    def state(self) -> dict[str, NDArray[Any]]:
        with self._lock:
            state = {"names": np.array(self._names, str), "rounds": np.array(self._rings[0].rounds)}
            for ring in self._rings:
                state |= {f"{ring.stride}.{n}": own.copy() for n, own in ring.arrays().items()}
        return state

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Nothing changes if it raises, as it does for a state of another shape."""
        names, rings = [str(name) for name in state["names"]], [_Ring(n) for n in STRIDES]
        for ring in rings:
            ring.rounds = int(state["rounds"])
            ring.reorder([-1] * len(names))
            for name, array in ring.arrays().items():
                array[:] = state[f"{ring.stride}.{name}"].reshape(array.shape)
        with self._lock:
            self._names, self._rings = names, rings

    def of(self, name: str) -> list[SensorTrace]:
        """The latest rounds; and each longer view, once the one before it cannot hold them all."""
        with self._lock:
            if name not in self._names:
                return []
            place, shorter = self._names.index(name), (0, *STRIDES)
            return [
                ring.of(place)
                for ring, stride in zip(self._rings, shorter, strict=False)
                if ring.rounds > stride * POINTS
            ]
