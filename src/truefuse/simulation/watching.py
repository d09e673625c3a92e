"""`watch`: a look inside the methods of one simulated run."""

from typing import Any

from truefuse.common.errors import TruefuseError
from truefuse.engine.machine import Machine
from truefuse.engine.watching import Watched, record_rounds
from truefuse.simulation.run.experiment import Experiment
from truefuse.simulation.scenario.loading import ScenarioSource, as_dict, load_scenario


def watch(
    scenario: ScenarioSource | None = None, run: int = 0, **changes: Any
) -> dict[str, Watched]:
    """Each method's inner values in every round of one of `simulate`'s runs, by its label.

    The scenario and the keywords are those of `simulate`, and runs count from 0.
    """
    if not isinstance(run, int) or not 0 <= run < 2**32:
        raise TruefuseError(f"run must be a whole number from 0, not {run!r}")
    given = as_dict(load_scenario({} if scenario is None else scenario)) | changes
    experiment = Experiment(load_scenario(given | {"runs": 1, "trace": None}), watching=True)
    machine = Machine(experiment.program)
    experiment.begin(machine, runs := range(run, run + 1))
    feed = experiment.world.feeder(machine, runs)

    def one_round(number: int) -> None:
        feed(range(number, number + 1))
        machine.run(number, 1, stages=experiment.each_round)

    found = record_rounds(
        machine,
        experiment.setting.topology,
        experiment.rounds,
        experiment.scenario.rounds,
        one_round,
    )
    return {labelled.label: kept for labelled, kept in zip(experiment.methods, found, strict=True)}
