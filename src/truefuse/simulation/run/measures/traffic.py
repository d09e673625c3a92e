"""Counting what the honest nodes send."""

from math import prod

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.engine.machine import Machine
from truefuse.engine.round import Round
from truefuse.engine.tables import Table, Write
from truefuse.maths import stack
from truefuse.simulation.run.measures.base import Measure
from truefuse.simulation.run.medium import ESTIMATE, READING, Medium
from truefuse.simulation.scenario.schema import Scenario
from truefuse.simulation.scenario.setting import Setting

NUMBER_BITS = 32


def sizes_sent(round: Round, medium: Medium) -> tuple[Floats, Floats]:
    """The numbers and the bits that each part of `Sent` adds: a reading, an estimate, an entry."""
    fields = sum(prod(table.shape) for table in round.outbox[1:])
    reading, estimate = (medium.bits(message) or NUMBER_BITS for message in (READING, ESTIMATE))
    coarse = round.message.bits if round.message else None
    entry = min(coarse, medium.bits(ESTIMATE) or coarse) if coarse else estimate
    numbers = np.array([round.x.shape[0] + 1, fields, 1.0])
    return numbers, numbers * [reading, estimate, entry]


class Traffic(Measure):
    """A message counts once for each link that it is sent on, whether or not it arrives."""

    def __init__(self, round: Round, scenario: Scenario, setting: Setting, medium: Medium) -> None:
        self._numbers, self._bits = sizes_sent(round, medium)
        self._full, self._honest = 2 * round.x.shape[0] + 1, ~setting.is_liar
        self._link_rounds = medium.graphs.link_rounds(scenario.rounds)[self._honest].sum()
        self._counts = Table("node", (3,))
        sent = medium.graphs.listeners * medium.awake * stack(*round.sent())
        self.stages = [[Write(self._counts, self._counts.here() + sent)]]
        self.size = 4 * scenario.runs

    def at_end(self, machine: Machine, runs: range) -> dict[str, Floats]:
        """Means for a link and round."""
        # Sums of whole numbers, so they are exact in any order.
        counts = machine[self._counts][self._honest, :, : len(runs)].sum(axis=0) / self._link_rounds
        numbers = (self._numbers[:, None] * counts).sum(axis=0)
        return {
            "traffic": numbers / self._full,
            "bit_traffic": (self._bits[:, None] * counts).sum(axis=0) / (self._full * NUMBER_BITS),
            "messages": counts[0] + counts[1],
            "numbers": numbers,
        }
