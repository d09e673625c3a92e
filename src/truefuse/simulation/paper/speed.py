"""The experiments that compare methods, again with every step tuned to one speed."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from truefuse.simulation.equal_speed.tuning import time_to
from truefuse.simulation.paper.experiments import ATTACKED, BY_SIZE, METHODS, NO_ATTACK
from truefuse.simulation.results.result import Result, decibels
from truefuse.simulation.scenario.schema import Scenario

CONVERGED = -10.0  # dB, from the starting error
MOST_OF_THE_WAY = 0.8  # in dB, from the starting error to the floor: clear of the floor's noise
TUNING_RUNS = 8
SCORED_RUNS = 64  # at most: slow methods need more rounds, and this keeps the cost down
COMPARED = (NO_ATTACK, *ATTACKED, "a-and-b", "ablation", *BY_SIZE.values())


class TargetSpeed(NamedTuple):
    """To reach `level` dB in `within` rounds, as the method `set_by` does at its given step."""

    level: float
    within: int
    set_by: str


def target_speed(unattacked: Result) -> TargetSpeed | None:
    """The speed of the method that ends lowest with no attack. None if none converges."""
    start = float(decibels(unattacked.setting.truth @ unattacked.setting.truth))
    floors = {name: db for name in METHODS if (db := unattacked[name].msd_db) is not None}
    lowest = min(floors, key=floors.__getitem__, default=None)
    if lowest is None or floors[lowest] - start > CONVERGED:
        return None
    level = round(start + MOST_OF_THE_WAY * (floors[lowest] - start))
    return TargetSpeed(level, math.ceil(time_to(level, unattacked[lowest].msd.curve)), lowest)


def at_speed(scenario: Scenario, speed: TargetSpeed) -> Scenario:
    """Long enough to settle at this speed, and without methods that take no part in the claims."""
    four = [entry for entry in scenario.method if entry.label in METHODS]
    return replace(
        scenario,
        title=f"{scenario.title} at equal speed",
        method=four if len(four) == len(METHODS) else scenario.method,
        runs=min(scenario.runs, SCORED_RUNS),
        rounds=max(scenario.rounds, 2 * speed.within + scenario.steady_rounds),
    )
