"""One method against one attack: its best setting, and the attack's worst case against that."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any, TypeVar

import numpy as np
from msgspec import structs

from truefuse.common.arrays import Floats
from truefuse.common.errors import TruefuseError
from truefuse.common.limits import thread_count
from truefuse.engine.machine import LANES
from truefuse.methods import MethodSpec
from truefuse.simulation.arena.columns import NO_ATTACK, PROBABILITIES, STRIDE, AttackColumn
from truefuse.simulation.arena.rows import TRUE_COUNT_WITH_SELF, MethodRow, Options
from truefuse.simulation.arena.worlds import ArenaWorld
from truefuse.simulation.results.concluding import conclude
from truefuse.simulation.results.intervals import margin
from truefuse.simulation.results.result import Result, decibels
from truefuse.simulation.run.experiment import Experiment
from truefuse.simulation.run.running import run_packs
from truefuse.simulation.scenario.schema import AttackEntry, MethodEntry, Scenario
from truefuse.simulation.scenario.setting import Setting

Job = TypeVar("Job")
Done = TypeVar("Done")
MOST_SEEDS = 1000
OVERFLOW_DB = 1000.0  # stands for an error beyond it, or one that is not a number
DEFEATED_DB = 0.0  # no better than staying at the start
RIGHT_DB = -20.0  # an error of a tenth of the starting distance


@dataclass(frozen=True)
class Cell:
    """`msd_db` is the mean over seeds of the steady MSD in dB; infinite if any seed overflowed."""

    method: str
    attack: str
    msd_db: float
    margin_db: float  # half the width of its 95% interval over seeds
    size: float | None
    probability: float | None
    options: Options
    start_rounds: int | None  # that these options need to reach −20 dB with no attack
    bound_db: float  # the central bound in this column
    gap_margin_db: float

    @property
    def gap_db(self) -> float:
        """The distance above the central bound."""
        return self.msd_db - self.bound_db

    def summary(self) -> dict[str, Any]:
        finite = math.isfinite(self.msd_db)
        return {
            "method": self.method,
            "attack": self.attack,
            "status": "ok" if self.msd_db < DEFEATED_DB else "defeated" if finite else "diverged",
            "msd_db": self.msd_db if finite else None,
            "margin_db": self.margin_db if finite and math.isfinite(self.margin_db) else None,
            "bound_db": self.bound_db,
            "gap_db": self.gap_db if finite else None,
            "size": self.size,
            "probability": self.probability,
            "options": plain_options(self.options),
            "start_rounds": self.start_rounds,
        }


@dataclass(frozen=True, eq=False)
class JobRunner:
    """Runs many small simulations on threads, and stops them all at an error or at Ctrl-C."""

    threads: int | None = None
    advance: Callable[[float], object] | None = None
    _stop: Event = field(default_factory=Event)

    def each(self, work: Callable[[Job], Done], jobs: Sequence[Job]) -> list[Done]:
        pool, results = ThreadPoolExecutor(thread_count(self.threads)), []
        try:
            for result in pool.map(work, jobs):
                results.append(result)
                if self.advance:
                    self.advance(1 / len(jobs))
        finally:
            self._stop.set()
            pool.shutdown(cancel_futures=True)
        return results

    def run(self, scenario: Scenario, setting: Setting) -> Result:
        experiment = Experiment(scenario, setting)
        tallies = run_packs(experiment, threads=1, advance=self.check)
        return conclude(experiment, tallies, diagnose=False)

    def check(self, _: int = 0) -> None:
        """Long work calls this now and then, and is cancelled once the runner has stopped."""
        if self._stop.is_set():
            raise CancelledError


@dataclass(frozen=True, eq=False)
class CellSearch:
    """The search for one cell: the row's best options, and the column's worst case for them."""

    runner: JobRunner
    row: MethodRow
    column: AttackColumn
    starts: dict[int, int | None]  # by the setting's index; shared by all the row's cells

    def run(self, searching: Sequence[ArenaWorld], scoring: Sequence[ArenaWorld]) -> Cell:
        """Choose on some seeds and score on others, so that the choice does not bias the score."""
        unattacked, column = scoring[0], self.column
        searching, scoring = ([*map(column.world, some)] for some in (searching, scoring))
        options, probability, worst_size = self._search(searching)
        all_sizes = self._sizes
        first = max(0, min(worst_size - LANES // 2, len(all_sizes) - LANES))
        sizes = all_sizes[first : first + LANES]
        (scores,) = self._scores([options], probability, sizes, scoring)
        lane = int(scores.mean(axis=0).argmax())
        by_seed = scores[:, lane]
        bounds = decibels([world.central_bound(column.tampers) for world in scoring])
        return Cell(
            self.row.label,
            self.column.label,
            float(by_seed.mean()) if by_seed.max() < OVERFLOW_DB else math.inf,
            margin_of(by_seed),
            sizes[lane] if sizes else None,
            probability if self.column.recipe else None,
            options,
            self._start_rounds(options, unattacked),
            float(bounds.mean()),
            margin_of(by_seed - bounds),
        )

    def _start_rounds(self, options: Options, world: ArenaWorld) -> int | None:
        """The rounds to converge with no attack, since a slow setting has a low steady error."""
        place = [one is options for one in self.row.settings].index(True)
        if place not in self.starts:
            (unattacked,) = replace(self, column=NO_ATTACK)._simulate([options], 0, (), world)
            there = np.flatnonzero(unattacked.msd.curve_db < RIGHT_DB)
            self.starts[place] = int(there[0]) + 1 if len(there) else None
        return self.starts[place]

    @property
    def _sizes(self) -> Sequence[float]:
        """The oracle is never shown a lie, so its size does not matter."""
        return () if self.row.role == "oracle" else self.column.sizes

    def _search(self, worlds: Sequence[ArenaWorld]) -> tuple[Options, float, int]:
        """The setting whose worst case is least bad, with that case's probability and size.

        More cases can only make a setting's worst worse, so only the best so far is tried further.
        """
        settings, sizes = self.row.settings, self._sizes[::STRIDE]
        first, *others = PROBABILITIES if self.column.recipe else PROBABILITIES[:1]

        def cases(among: Sequence[Options], probability: float) -> list[tuple[float, float, int]]:
            means = self._scores(among, probability, sizes, worlds).mean(axis=1)
            return [(row.max(), probability, STRIDE * int(row.argmax())) for row in means]

        worst, untried = cases(settings, first), [list(others) for _ in settings]
        while untried[leader := int(np.argmin([case[0] for case in worst]))]:
            (case,) = cases([settings[leader]], untried[leader].pop(0))
            worst[leader] = max(worst[leader], case)
        return settings[leader], *worst[leader][1:]

    def _scores(
        self,
        settings: Sequence[Options],
        probability: float,
        sizes: Sequence[float],
        worlds: Iterable[ArenaWorld],
    ) -> Floats:
        """Steady MSD in dB, (settings, seeds, sizes). Without sizes, the mean of a pack's runs."""
        results = [self._simulate(settings, probability, sizes, world) for world in worlds]
        runs = np.array([[method.msd.runs for method in one] for one in results]).swapaxes(0, 1)
        with np.errstate(over="ignore"):
            return np.fmin(decibels(runs if sizes else runs.mean(2, keepdims=True)), OVERFLOW_DB)

    def _simulate(
        self,
        settings: Sequence[Options],
        probability: float,
        sizes: Sequence[float],
        world: ArenaWorld,
    ) -> Result:
        scenario, setting = world
        attacks = []
        if self.column.recipe:
            start = scenario.rounds - scenario.steady_rounds if self.column.late else 0
            kind = self.column.in_lanes(sizes)
            flood = self.column.tampers  # liars ignore any limit on traffic
            attacks = [AttackEntry(kind=kind, probability=probability, start=start, flood=flood)]
        else:
            setting = replace(setting, captured=[], attacked=[])
        methods = [
            method_entry(self.row.method, str(number), options, setting)
            for number, options in enumerate(settings)
        ]
        attacked = structs.replace(scenario, runs=LANES, attack=attacks, method=methods)
        return self.runner.run(attacked, setting)


def method_entry(method: MethodSpec, label: str, options: Options, setting: Setting) -> MethodEntry:
    if options.get("liars") == TRUE_COUNT_WITH_SELF:
        options = options | {"liars": setting.lying_neighbours.tolist()}
    return MethodEntry(name=method, label=label, options=options)


def margin_of(by_seed: Floats) -> float:
    """Half the width of the 95% interval of their mean; NaN for one seed."""
    count = len(by_seed)
    return float(margin(by_seed.std(ddof=1) / math.sqrt(count), count)) if count > 1 else math.nan


def whole(name: str, value: object, most: int = MOST_SEEDS, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise TruefuseError(
            f"{name} must be a whole number from {least} to {most:,}, not {value!r}"
        )
    return value


def plain_options(options: Options) -> Options:
    """As JSON can hold them."""
    return {key: value if _is_json(value) else str(value) for key, value in options.items()}


def _is_json(value: object) -> bool:
    return isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
