"""The experiments that compare methods, again with every step tuned to one speed."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from truefuse.simulation.equal_speed.tuning import time_to
from truefuse.simulation.paper.experiments import ATTACKED, BY_SIZE, CALM, METHODS
from truefuse.simulation.results.result import Result, decibels
from truefuse.simulation.scenario.schema import Scenario

CONVERGED = -10.0  # dB, from the starting error
MOST_OF_THE_WAY = 0.8  # in dB, from the starting error to the floor: clear of the floor's noise
TUNING_RUNS = 8
SCORED_RUNS = 64  # at most: slow methods need more rounds, and this keeps the cost down
COMPARED = (CALM, *ATTACKED, "a-and-b", "ablation", *BY_SIZE.values())


class PaperPace(NamedTuple):
    """To reach `level` dB in `within` rounds, as the method `set_by` does at its given step."""

    level: float
    within: int
    set_by: str


def set_pace(calm: Result) -> PaperPace | None:
    """That of the method that ends lowest with no attack. None if not even that one converges."""
    start = float(decibels(calm.setting.truth @ calm.setting.truth))
    floors = {name: db for name in METHODS if (db := calm[name].msd_db) is not None}
    lowest = min(floors, key=floors.__getitem__, default=None)
    if lowest is None or floors[lowest] - start > CONVERGED:
        return None
    level = round(start + MOST_OF_THE_WAY * (floors[lowest] - start))
    return PaperPace(level, math.ceil(time_to(level, calm[lowest].msd.curve)), lowest)


def paced(scenario: Scenario, pace: PaperPace) -> Scenario:
    """Long enough to settle at this pace, and without methods that take no part in the claims."""
    four = [entry for entry in scenario.method if entry.label in METHODS]
    return replace(
        scenario,
        title=f"{scenario.title} at equal speed",
        method=four if len(four) == len(METHODS) else scenario.method,
        runs=min(scenario.runs, SCORED_RUNS),
        rounds=max(scenario.rounds, 2 * pace.within + scenario.steady_rounds),
    )
