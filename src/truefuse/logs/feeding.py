"""A log as the dense, scaled rounds that the engine takes."""

from collections.abc import Iterator

import numpy as np

from truefuse.common.arrays import Floats, Ints
from truefuse.logs.groups import rows_by_group
from truefuse.logs.reading import Log
from truefuse.logs.scaling import Scaling

CHUNK_CELLS = 1 << 16
SPARSE = 4  # cells of rounds × nodes for each reading, above which rounds are merged
SPARSEST = 16
SMALL = 1 << 20  # cells that cost too little to be worth merging
IMPOSSIBLE = 6  # scales by which a row with a wild input must miss, to be withheld


class Feeder:
    """`rows[slot, node]` is a row of the log, or −1. A slot is a round, or several sparse ones.

    `longest` caps the square length of a scaled regressor, which keeps a fixed step stable.
    """

    def __init__(
        self, log: Log, scaling: Scaling, nodes: int, in_order: bool, longest: float | None
    ) -> None:
        self._log, self._scaling, self._longest = log, scaling, longest
        self.slot = _slots(log, nodes, in_order)
        self.rows = np.full((int(self.slot.max()) + 1, nodes), -1, dtype=np.int32)
        self.rows[self.slot, log.node] = np.arange(len(log.y), dtype=np.int32)
        wild = log.wild.rows
        misses = np.abs(log.y[wild] - log.u[wild] @ scaling.origin) / scaling.scale
        withheld = wild[misses > IMPOSSIBLE]
        self.rows[self.slot[withheld], log.node[withheld]] = -1
        if not in_order:
            # What all nodes do at once, as in a storm, would outvote the model in its rounds.
            # Drawn from different times, the readings of a round make that a minority.
            for node, shift in enumerate(np.random.default_rng(3).integers(len(self), size=nodes)):
                self.rows[:, node] = np.roll(self.rows[:, node], shift)
        self.chunk = max(1, CHUNK_CELLS // nodes)

    def __len__(self) -> int:
        return len(self.rows)

    def rounds(self, slots: Ints) -> tuple[Floats, Floats]:
        rows, scaling = self.rows[slots], self._scaling
        raw = self._log.u.take(rows.ravel(), axis=0)
        u = raw @ scaling.basis
        y = (self._log.y.take(rows.ravel()) - raw @ scaling.origin) / scaling.scale
        if self._longest:
            shrink = np.sqrt(self._longest / np.maximum(np.einsum("ij,ij->i", u, u), self._longest))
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
        return log.round * most // rounds
    slot = np.empty(rows, dtype=np.int64)
    by_node = rows_by_group(log.node, len(log.names))
    slots = min(max(map(len, by_node)), most)
    for own in by_node:
        slot[own] = np.arange(len(own)) * slots // max(len(own), 1)
    return slot
