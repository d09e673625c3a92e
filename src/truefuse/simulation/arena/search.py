"""One method against one attack: its best setting, and the attack's worst case against that."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.special import stdtrit

from truefuse.common.arrays import Floats
from truefuse.common.errors import TruefuseError
from truefuse.engine.machine import LANES
from truefuse.simulation.arena.contenders import TRUE_COUNT_WITH_SELF, Contender, Options
from truefuse.simulation.arena.threats import PROBABILITIES, STRIDE, Threat
from truefuse.simulation.experiment import Experiment
from truefuse.simulation.limits import usable_cores
from truefuse.simulation.result import CONFIDENCE, MethodResult, Result, decibels
from truefuse.simulation.running import run_packs
from truefuse.simulation.scenario import AttackEntry, MethodEntry, Scenario
from truefuse.simulation.setting import Setting
from truefuse.simulation.simulate import conclude

Job = TypeVar("Job")
Done = TypeVar("Done")
MOST_SEEDS = 1000
OVERFLOW_DB = 1000.0  # stands for an error beyond it, or one that is not a number
HOPELESS_DB = 0.0  # no better than staying at the start


class Ground(NamedTuple):
    """One seed of the standard setting."""

    scenario: Scenario
    setting: Setting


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

    def summary(self) -> dict[str, Any]:
        finite = math.isfinite(self.msd_db)
        return {
            "method": self.method,
            "attack": self.attack,
            "status": "ok" if self.msd_db < HOPELESS_DB else "defeated" if finite else "diverged",
            "msd_db": self.msd_db if finite else None,
            "margin_db": self.margin_db if finite and math.isfinite(self.margin_db) else None,
            "size": self.size,
            "probability": self.probability,
            "options": {k: v if _is_json(v) else str(v) for k, v in self.options.items()},
        }


@dataclass(frozen=True, eq=False)
class Referee:
    """Runs many small simulations on threads, and stops them all at an error or at Ctrl-C."""

    threads: int | None = None
    advance: Callable[[float], object] | None = None
    _stop: Event = field(default_factory=Event)

    def each(self, work: Callable[[Job], Done], jobs: Sequence[Job]) -> list[Done]:
        threads = usable_cores() if self.threads is None else whole("threads", self.threads, 1024)
        pool, results = ThreadPoolExecutor(threads), []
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
        tallies = run_packs(experiment, threads=1, advance=self._check)
        return conclude(experiment, tallies, diagnose=False)

    def _check(self, _: int) -> None:
        if self._stop.is_set():
            raise CancelledError


@dataclass(frozen=True, eq=False)
class Match:
    referee: Referee
    contender: Contender
    threat: Threat

    def play(self, searching: Sequence[Ground], scoring: Sequence[Ground]) -> Cell:
        """Choose on some seeds and score on others, so that luck in the choice is not counted."""
        options, probability, rung = self._search(searching)
        ladder = self._ladder
        first = max(0, min(rung - LANES // 2, len(ladder) - LANES))
        sizes = ladder[first : first + LANES]
        scores = self._scores(options, probability, sizes, scoring)
        lane = int(scores.mean(axis=0).argmax())
        by_seed = scores[:, lane]
        spread = by_seed.std(ddof=1) / math.sqrt(len(by_seed)) if len(by_seed) > 1 else math.nan
        return Cell(
            self.contender.label,
            self.threat.label,
            float(by_seed.mean()) if by_seed.max() < OVERFLOW_DB else math.inf,
            float(stdtrit(len(by_seed) - 1, (1 + CONFIDENCE) / 2) * spread),
            sizes[lane] if sizes else None,
            probability if self.threat.recipe else None,
            options,
        )

    @property
    def _ladder(self) -> Sequence[float]:
        """The yardstick is never shown a lie, so its size does not matter."""
        return () if self.contender.role == "yardstick" else self.threat.sizes

    def _search(self, grounds: Sequence[Ground]) -> tuple[Options, float, int]:
        """The setting whose worst case is least bad, with that case's probability and size."""
        probabilities = list(PROBABILITIES if self.threat.recipe else PROBABILITIES[:1])
        least, best = math.inf, (self.contender.settings[0], probabilities[0], 0)
        for options in self.contender.settings:
            worst, case = -math.inf, best
            for probability in probabilities:
                scores = self._scores(options, probability, self._ladder[::STRIDE], grounds)
                by_size = scores.mean(axis=0)
                if by_size.max() > worst:
                    worst, case = by_size.max(), (options, probability, STRIDE * by_size.argmax())
                if worst >= least:  # this setting can no longer be the best
                    break
            if worst < least:
                least, best = worst, case
            # What hurt this setting most is likeliest to rule out the next one at once.
            probabilities.insert(0, probabilities.pop(probabilities.index(case[1])))
        return best

    def _scores(
        self,
        options: Options,
        probability: float,
        sizes: Sequence[float],
        grounds: Iterable[Ground],
    ) -> Floats:
        """Steady MSD in dB, (seeds, sizes). Without sizes, the mean of a pack's runs."""
        found = []
        for ground in grounds:
            runs = self._bout(options, probability, sizes, ground).msd.runs
            with np.errstate(over="ignore"):
                found.append(runs if sizes else runs.mean(keepdims=True))
        return np.fmin(decibels(found), OVERFLOW_DB)

    def _bout(
        self, options: Options, probability: float, sizes: Sequence[float], ground: Ground
    ) -> MethodResult:
        scenario, setting = ground
        attacks = []
        if self.threat.recipe:
            start = scenario.rounds - scenario.steady_rounds if self.threat.late else 0
            kind = self.threat.in_lanes(sizes)
            attacks.append(AttackEntry(kind=kind, probability=probability, start=start))
        else:
            setting = replace(setting, captured=[])
        method = method_entry(self.contender, options, setting)
        bout = Scenario(
            seed=scenario.seed, runs=LANES, rounds=scenario.rounds, attack=attacks, method=[method]
        )
        return self.referee.run(bout, setting)[0]


def method_entry(contender: Contender, options: Options, setting: Setting) -> MethodEntry:
    if options.get("liars") == TRUE_COUNT_WITH_SELF:
        options = options | {"liars": setting.lying_neighbours.tolist()}
    return MethodEntry(name=contender.method, label=contender.label, options=options)


def whole(name: str, value: object, most: int = MOST_SEEDS, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise TruefuseError(
            f"{name} must be a whole number from {least} to {most:,}, not {value!r}"
        )
    return value


def _is_json(value: object) -> bool:
    return isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
