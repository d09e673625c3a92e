"""Which links there are in a round, in a network whose graph may change."""

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.engine.tables import Stage, Table, Write, index
from truefuse.engine.view import Sizes
from truefuse.maths import Value, as_value, floor, total
from truefuse.simulation.run.world import datum
from truefuse.simulation.scenario.networks import Wiring


class Graphs:
    """`present` says whether each link is there, and `listeners` how many others hear a node."""

    def __init__(self, layout: Wiring, period: int) -> None:
        senders, self._period = layout.topology.neighbours, period
        self._listeners = np.column_stack([np.bincount(senders, p) - 1 for p in layout.presence.T])
        self.stages: list[Stage] = []
        self.sizes: Sizes | None = None
        self.present: Value = as_value(True)
        self.listeners = Table.fixed("node", self._listeners[:, 0]).here()
        if count := len(layout.sequence):
            turn = floor(index("round") / datum(period))
            now = as_value(np.arange(count, dtype=float)) == turn - count * floor(turn / count)
            there = (Table.fixed("link", layout.presence).here() * now).sum()
            heard_by = (Table.fixed("node", self._listeners).here() * now).sum()
            present, size, listeners = Table("link"), Table("node"), Table("node")
            self.stages = [
                list(map(Write, (present, size, listeners), (there, total(there), heard_by)))
            ]
            self.present, self.listeners = present.here() > 0, listeners.here()
            self.sizes = Sizes.of(size, self.present)

    def link_rounds(self, rounds: int) -> Floats:
        """For each node, its listeners summed over so many rounds."""
        count = self._listeners.shape[1]
        cycles, rest = divmod(rounds, count * self._period)
        last = np.clip(rest - self._period * np.arange(count), 0, self._period)
        return np.asarray(self._listeners @ (cycles * self._period + last))
