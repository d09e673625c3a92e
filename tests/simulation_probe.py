"""A look inside a simulation: its tables, round by round."""

import numpy as np

from truefuse.engine.machine import Machine
from truefuse.simulation.run.experiment import Experiment
from truefuse.simulation.scenario.loading import load_scenario


def record(**scenario):
    """The experiment, and its first pack's arrays as (run, round, node, ...)."""
    experiment = Experiment(load_scenario({"runs": 8, "method": "dlms"} | scenario))
    world, adversary = experiment.world, experiment.adversary
    tables = {"u": world.u, "y": world.y, "sent_u": adversary.u, "sent_y": adversary.y}
    tables |= {f"x{n}": round.x for n, round in enumerate(experiment.rounds)}
    machine = Machine(experiment.program)
    runs = range(experiment.program.lanes)
    experiment.begin(machine, runs)
    rows = {name: [] for name in tables}
    for number in range(experiment.scenario.rounds):
        world.feeder(machine, runs)(range(number, number + 1))
        machine.run(number, 1, stages=experiment.each_round)
        for name, table in tables.items():
            rows[name].append(machine[table].copy())
    return experiment, {name: np.moveaxis(np.array(row), -1, 0) for name, row in rows.items()}
