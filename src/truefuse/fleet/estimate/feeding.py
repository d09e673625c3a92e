"""A log as the dense, scaled rounds that the engine takes."""

from collections.abc import Iterator

import numpy as np

from truefuse.common.arrays import Floats, Ints
from truefuse.common.order_statistics import rows_by_group
from truefuse.engine.machine import LANES
from truefuse.fleet.estimate.scaling import Scaling, idle_value
from truefuse.readings.reading import Log

CHUNK_CELLS = 1 << 16
SPARSE = 4  # cells of rounds × nodes for each reading, above which rounds are merged
SPARSEST = 16
SMALL = 1 << 20  # cells that cost too little to be worth merging
LONGEST = 5  # times the usual length of a white regressor
IMPOSSIBLE = 6  # scales by which a row with an outlying input must be off, to be withheld


class Feeder:
    """`rows[slot, node]` is a row of the log, or −1. A slot is a round, or several sparse ones.

    A method gets white regressors. Unless it is `unit_free`, the rare long ones are shortened to
    keep its fixed step stable.
    """

    def __init__(
        self, log: Log, scaling: Scaling, nodes: int, in_order: bool, unit_free: bool
    ) -> None:
        self._log, self._scaling, self._unit_free = log, scaling, unit_free
        self.slot = _slots(log, nodes, in_order)
        self.rows = np.full((int(self.slot.max()) + 1, nodes), -1, dtype=np.int32)
        cells = self.slot * np.int64(nodes) + log.node
        self.rows.ravel()[cells] = np.arange(len(log.y), dtype=np.int32)
        outlying = log.outlying.rows
        residuals = np.abs(log.y[outlying] - log.u[outlying] @ scaling.origin) / scaling.scale
        withheld = outlying[residuals > IMPOSSIBLE]
        idle, share = idle_value(log)
        if unit_free and share < 1:
            rows = np.flatnonzero(log.y == idle)
            spare = rows[np.random.default_rng(4).random(len(rows)) > share]
            exact = np.abs(idle - log.u[spare] @ scaling.origin) < scaling.scale
            withheld = np.append(withheld, spare[exact])
        self.rows[self.slot[withheld], log.node[withheld]] = -1
        if not in_order:
            # What all nodes do at once, as in a storm, would outvote the model in its rounds.
            # Drawn from different times, the readings of a round make that a minority.
            for node, shift in enumerate(np.random.default_rng(3).integers(len(self), size=nodes)):
                self.rows[:, node] = np.roll(self.rows[:, node], shift)
        self.chunk = LANES * max(1, CHUNK_CELLS // (LANES * nodes))

    def __len__(self) -> int:
        return len(self.rows)

    def rounds(self, slots: Ints) -> tuple[Floats, Floats]:
        rows, scaling = self.rows[slots], self._scaling
        raw = self._log.u.take(rows.ravel(), axis=0)
        y = (self._log.y.take(rows.ravel()) - raw @ scaling.origin) / scaling.scale
        u = raw @ scaling.basis
        if not self._unit_free:
            shrink = 1 / np.maximum(np.sqrt(np.mean(u * u, axis=1)) / LONGEST, 1)
            u, y = u * shrink[:, None], y * shrink
        y[rows.ravel() < 0] = np.nan
        return u.reshape(*rows.shape, -1), y.reshape(rows.shape)

    def shuffled(self, count: int, seed: int) -> Ints:
        """`count` slots: pass after pass through them all, each in a new order."""
        passes = np.tile(np.arange(len(self)), (-(-count // len(self)), 1))
        return np.random.default_rng(seed).permuted(passes, axis=1).ravel()[:count]

    def in_chunks(self, slots: Ints) -> Iterator[Ints]:
        return (slots[start : start + self.chunk] for start in range(0, len(slots), self.chunk))


def _slots(log: Log, nodes: int, in_order: bool) -> Ints:
    """The work must grow with the rows, not with rounds × nodes."""
    rows, rounds = len(log.y), len(log.times)
    most = max(SPARSEST * rows, SMALL) // nodes + 1
    if rounds * nodes <= SPARSE * rows or (in_order and rounds <= most):
        return log.round
    if in_order:
        return log.round.astype(np.int64) * most // rounds
    slot = np.empty(rows, dtype=np.int64)
    by_node = rows_by_group(log.node, len(log.names))
    slots = min(max(map(len, by_node)), most)
    for own in by_node:
        slot[own] = np.arange(len(own)) * slots // max(len(own), 1)
    return slot
