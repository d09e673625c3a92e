"""Error against traffic: each method's least error within a share of the full traffic."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.engine.machine import LANES
from truefuse.methods import MethodSpec
from truefuse.simulation.arena.cells import (
    OVERFLOW_DB,
    JobRunner,
    margin_of,
    method_entry,
    plain_options,
    whole,
)
from truefuse.simulation.arena.comparison import SEEDS, standard_worlds, with_added
from truefuse.simulation.arena.rows import MethodRow, Options, grid
from truefuse.simulation.arena.worlds import ArenaWorld, standard, wandering
from truefuse.simulation.results.result import decibels
from truefuse.simulation.scenario.schema import AttackEntry

ROUNDS = 2000
BUDGETS = (0.03, 0.05, 0.1, 0.3, 1.0)
BUDGET_TOLERANCE = 1.1  # a budget holds in the long run, so a finite one may pass it by this factor
LIE = 0.3  # the size of `inject`: about two standard deviations of the noise

_STEPS = [0.003, 0.004, 0.007, 0.015, 0.03, 0.06, 0.12]


def _by_step(option: str, factors: Sequence[float], **choices: Any) -> list[Options]:
    """For an option that is a distance: φ moves in proportion to the step."""
    return [
        options
        for step in _STEPS
        for options in grid(step=step, **{option: [round(step * f, 5) for f in factors]}, **choices)
    ]


_RIVALS = {
    "partial-diffusion": grid(step=_STEPS, entries=[1, 2, 3]),
    "probabilistic-diffusion": grid(step=_STEPS, probability=[0.07, 0.11, 0.23, 0.7, 1]),
    "event-diffusion": _by_step("threshold", [0.15, 0.3, 0.5, 0.8, 1.3, 2.5]),
    "quantised-diffusion": _by_step("full_scale", [0.5, 1.5], bits=[1, 2, 4, 8]),
    "diffusion-rls": grid(forgetting=[1, 0.98, 0.95]),
    "gated-rls": grid(forgetting=[1, 0.98, 0.95]),
}
ROWS = [
    MethodRow("trust", "trust", grid(traffic=list(BUDGETS)), "ours"),
    *(MethodRow(name, name, settings) for name, settings in _RIVALS.items()),
]
# Each world, and whether its five captured nodes lie.
WORLDS: dict[str, tuple[Callable[[ArenaWorld], ArenaWorld], bool]] = {
    "fixed": (standard, False),
    "wander": (wandering, False),
    "inject": (standard, True),
}


class Point(NamedTuple):
    """One setting in one world, as means over the seeds. `traffic` is counted in bits."""

    world: str
    method: str
    traffic: float
    msd_db: float
    margin_db: float
    options: Options


@dataclass(frozen=True, eq=False)
class Tradeoff:
    rows: Sequence[MethodRow]
    points: Sequence[Point]
    bounds_db: Mapping[str, float]  # the central bound, by world
    seeds: int
    rounds: int

    def curve(self, world: str, method: str) -> list[Point]:
        """By rising traffic. Of a rival's settings, only those that beat all that send less."""
        own = (point for point in self.points if (point.world, point.method) == (world, method))
        points = sorted(own, key=lambda point: (point.traffic, point.msd_db))
        if any(c.label == method and c.role == "ours" for c in self.rows):
            return points
        records = np.minimum.accumulate([np.inf, *(point.msd_db for point in points)])
        return [p for p, record in zip(points, records, strict=False) if p.msd_db < record]

    def within(self, world: str, method: str, budget: float) -> Point | None:
        """The method's best setting that keeps to a budget, if it has one."""
        allowed = (p for p in self.curve(world, method) if p.traffic <= BUDGET_TOLERANCE * budget)
        return min(allowed, key=lambda point: point.msd_db, default=None)

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        points = [
            point._asdict()
            | {"margin_db": point.margin_db if self.seeds > 1 else None}
            | {"options": plain_options(point.options)}
            for world, row in product(WORLDS, self.rows)
            for point in self.curve(world, row.label)
        ]
        sizes = {"seeds": self.seeds, "rounds": self.rounds}
        return sizes | {"bounds_db": dict(self.bounds_db), "points": points}


def error_against_traffic(
    add: Sequence[MethodSpec | Mapping[str, Any]] = (),
    seeds: int = SEEDS,
    rounds: int = ROUNDS,
    threads: int | None = None,
    advance: Callable[[float], object] | None = None,
) -> Tradeoff:
    """Every setting of every method in each world, with a pack of runs for each seed."""
    standards = standard_worlds(1, whole("seeds", seeds), rounds)
    rows = with_added(ROWS, add, standards[0])
    runner = JobRunner(threads, advance)

    def run(job: tuple[str, MethodRow]) -> list[Point]:
        world, row = job
        measured = np.array([_measure(runner, row, world, drawn) for drawn in standards])
        return [
            Point(world, row.label, sent.mean().item(), db.mean().item(), margin_of(db), one)
            for (sent, db), one in zip(measured.T.swapaxes(0, 1), row.settings, strict=True)
        ]

    done = runner.each(run, list(product(WORLDS, rows)))
    bounds = {
        name: float(decibels([world(drawn).central_bound(lying) for drawn in standards]).mean())
        for name, (world, lying) in WORLDS.items()
    }
    return Tradeoff(rows, [point for part in done for point in part], bounds, seeds, rounds)


def _measure(runner: JobRunner, row: MethodRow, world: str, drawn: ArenaWorld) -> Floats:
    """For each setting, its traffic and its steady MSD in dB."""
    vary, lying = WORLDS[world]
    attacks = [AttackEntry(flood=True, options={"size": LIE})] if lying else []
    setting = drawn.setting if lying else replace(drawn.setting, captured=[], attacked=[])
    methods = [
        method_entry(row.method, str(number), options, setting)
        for number, options in enumerate(row.settings)
    ]
    scenario, _ = vary(drawn).changed(runs=LANES, attack=attacks, method=methods)
    with np.errstate(over="ignore"):
        result = runner.run(scenario, setting)
        return np.array([(m.mean("bit_traffic"), np.fmin(m.msd.db, OVERFLOW_DB)) for m in result])
