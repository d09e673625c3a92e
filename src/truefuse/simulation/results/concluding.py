"""From the tallies of an experiment to its result."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.simulation.results.quantiles import KeptCurves
from truefuse.simulation.results.result import Figures, MethodResult, Result
from truefuse.simulation.results.status import judge, notes_on
from truefuse.simulation.run.experiment import Experiment
from truefuse.simulation.run.measures.base import CURVE
from truefuse.simulation.run.running import Tally, merge


def conclude(experiment: Experiment, tallies: Iterable[Tally], diagnose: bool = True) -> Result:
    """The result, from the tally of every pack in order."""
    kept = KeptCurves(experiment)
    tally, runs = merge(kept.taken_from(tallies)), experiment.scenario.runs
    statuses, has_mean = judge(experiment, tally, diagnose), not experiment.heavy_tails
    results = []
    for number, (label, method) in enumerate(experiment.methods):
        parts = zip(tally.curves[number], tally.nodes[number], tally.runs[number], strict=True)
        msd, emse = (
            replace(
                Figures(*_mean_and_error(curve, runs), *_mean_and_error(nodes, runs), *by_run),
                quantiles=kept.quantiles(number, metric),
                has_mean=has_mean,
            )
            for metric, (curve, nodes, by_run) in enumerate(parts)
        )
        measures = tally.measures_of(number)
        for name in [name for name in measures if name.endswith(CURVE)]:
            measures[name], measures[f"{name}_error"] = _mean_and_error(measures[name].T, runs)
        found = (*statuses[number], msd, emse, measures, method.traits)
        results.append(MethodResult(label, method.name, method.options, *found))
    notes = notes_on(experiment) if diagnose else []
    return Result(experiment.scenario, experiment.setting, experiment.scored, results, notes)


def _mean_and_error(sums: Floats, runs: int) -> tuple[Floats, Floats]:
    mean, mean_square = sums / runs
    with np.errstate(all="ignore"):
        return mean, np.sqrt(np.maximum(mean_square - mean * mean, 0) / (runs - 1))
