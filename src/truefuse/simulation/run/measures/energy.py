"""What the radios spend, by the first-order model.

W. R. Heinzelman, A. Chandrakasan and H. Balakrishnan, "Energy-efficient communication protocol for
wireless microsensor networks", HICSS 2000: to send k bits over d metres takes k (E + ε d²) joules,
and to receive them k E.
"""

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.engine.machine import Machine
from truefuse.engine.round import Round
from truefuse.engine.tables import Table, Write
from truefuse.maths import Value, as_value, position, stack, total, where
from truefuse.simulation.run.adversary import Adversary
from truefuse.simulation.run.measures.base import Measure
from truefuse.simulation.run.measures.traffic import sizes_sent
from truefuse.simulation.run.medium import Medium
from truefuse.simulation.run.world import datum
from truefuse.simulation.scenario.schema import Radio, Scenario
from truefuse.simulation.scenario.setting import Setting

USUAL_DISTANCE = 30.0  # metres: the standard network's radius, in a square of the default side


class Energy(Measure):
    """A node sends each message once, loud enough for its farthest listener.

    A node that is awake pays for all that is sent to it, a liar's extra messages included.
    """

    def __init__(
        self,
        round: Round,
        scenario: Scenario,
        setting: Setting,
        medium: Medium,
        adversary: Adversary,
        steady: Value,
    ) -> None:
        self._radio = radio = scenario.radio or Radio()
        self._scenario, self._honest = scenario, ~setting.is_liar
        bits = as_value(sizes_sent(round, medium)[1] + [radio.header, radio.header, 0])
        sent = Table("node", (3,))
        readings, estimates, entries = (sent.across()[part] for part in range(3))
        flooding = adversary.flooding & medium.neighbour_awake & round.sends_readings
        forging = adversary.forging & medium.neighbour_awake & round.sends_estimates
        arriving = stack(
            where(flooding, 1, readings),
            where(forging, 1, estimates),
            where(forging, round.x.shape[0], entries),
        )
        received = total(arriving @ bits, medium.graphs.present & (position() > 0))
        per_bit = radio.electronics + radio.amplifier * _reach(radio, setting) ** 2
        sending = Table.fixed("node", per_bit).here() * (sent.here() @ bits)
        cost = sending * (medium.graphs.listeners > 0)
        cost = cost + datum(radio.electronics) * received * medium.awake
        self._sums = Table("node", (3,))  # joules; the same while steady; rounds with charge left
        charged = self._sums.here()[0] + cost < datum(radio.battery)
        self.stages = [
            [Write(sent, medium.awake * stack(*round.sent()))],
            [Write(self._sums, self._sums.here() + stack(cost, cost * steady, charged))],
        ]
        self.size = 2 * scenario.runs

    def at_end(self, machine: Machine, runs: range) -> dict[str, Floats]:
        """A battery that outlasts the run is drained at its node's steady rate."""
        rounds = self._scenario.rounds
        spent, lately, charged = machine[self._sums][self._honest, :, : len(runs)].swapaxes(0, 1)
        further = np.ceil((self._radio.battery - spent) * self._scenario.steady_rounds / lately)
        empty = np.where(charged < rounds, charged + 1, rounds + further)
        return {
            "joules": sum(spent, np.zeros(len(runs))) / (len(spent) * rounds),
            "lifetime": empty.min(axis=0, initial=np.inf),
        }


def _reach(radio: Radio, setting: Setting) -> Floats:
    """Metres from each node to the farthest that hears it."""
    if radio.distance or setting.positions is None:
        return np.full(setting.nodes, radio.distance or USUAL_DISTANCE)
    senders, reach = setting.topology.neighbours, np.zeros(setting.nodes)
    gaps = setting.positions[senders] - setting.positions[setting.topology.owners]
    np.maximum.at(reach, senders, radio.side * np.sqrt((gaps * gaps).sum(axis=1)))
    return reach
