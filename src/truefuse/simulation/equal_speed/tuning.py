"""Trials of many steps at once, on the scenario's network but on draws that are never scored."""

import dataclasses
import math
import zlib
from collections.abc import Callable, Sequence
from contextlib import closing
from numbers import Real
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from truefuse.common.arrays import Floats
from truefuse.common.errors import TruefuseError
from truefuse.simulation.equal_speed.search import StepTrial
from truefuse.simulation.results.concluding import conclude
from truefuse.simulation.results.result import MethodResult, Result, decibels
from truefuse.simulation.results.status import UNSETTLED_DB
from truefuse.simulation.run.experiment import Experiment
from truefuse.simulation.run.running import Advance, run_packs
from truefuse.simulation.scenario.methods import build_methods
from truefuse.simulation.scenario.schema import MethodEntry, Scenario
from truefuse.simulation.scenario.setting import draw_setting

# Nodes × steps in one program. They share its draws, but each step has its own memory.
_BATCH = 1000


class Leading(NamedTuple):
    """A method's MSD as its result shows it: the mean over runs, or else the median."""

    curve: Floats
    db: float
    interval_db: tuple[float, float] | None


def leading(result: Result, method: MethodResult) -> Leading:
    msd = method.msd
    if result.leads_with_median:
        return Leading(msd.quantiles[0.5], msd.median_db, msd.median_interval_db)
    return Leading(msd.curve, msd.db, msd.interval_db)


def time_to(level: float, curve: Floats) -> float:
    """The rounds until a curve is first at `level` dB, interpolated. Infinite if it never is."""
    curve_db = decibels(curve)
    if not (reached := curve_db <= level).any():
        return math.inf
    if not (first := int(reached.argmax())):
        return 1.0
    before, after = curve_db[first - 1 : first + 1]
    return first + float((before - level) / (before - after))


def has_settled(level: float, curve: Floats, steady_rounds: int) -> bool:
    """Whether a curve has stopped falling to new lows.

    A short window hides a fall, and so does a slow rate. So the test spans at least half the time
    to the level, and allows no more than half the rate that the curve had on its way there.
    """
    curve_db, time = decibels(curve), time_to(level, curve)
    span, allowed = steady_rounds, float(UNSETTLED_DB)
    if 1 < time < math.inf:
        span = max(span, int(time / 2))
        allowed = min(allowed, (curve_db[0] - level) / time * 0.75 * span / 2)
    quarter = max(span // 4, 1)  # the middles of the first and the last are 0.75 spans apart
    first, last = np.median(curve_db[-span:][:quarter]), np.median(curve_db[-quarter:])
    return bool(first - last <= allowed or last >= curve_db[:-span].min(initial=math.inf))


class Tuner:
    """The `trials` of each method in order of step, and its `own` step, if it has one.

    A step is a kernel's data, so no trial compiles anything anew. Every trial has the same draws,
    so its time is a smooth function of the step.
    """

    def __init__(
        self,
        scenario: Scenario,
        level: float,
        runs: int,
        threads: int | None = None,
        advance: Advance | None = None,
    ) -> None:
        seed = int(
            np.random.SeedSequence([scenario.seed, zlib.crc32(b"tuning")]).generate_state(1)[0]
        )
        self._scenario = replace(scenario, seed=seed, runs=runs)
        self._scenario = replace(self._scenario, radio=None, detection=None, trace=None)
        self._setting = setting = draw_setting(scenario)
        if setting.own_world:  # it draws from a seed of its own
            world = dataclasses.replace(setting.own_world, seed=seed, first_run="")
            self._setting = dataclasses.replace(setting, own_world=world)
        self._level, self._threads, self._advance = level, threads, advance
        methods = build_methods(scenario, self._setting)
        self._given = [labelled.method.options.get("step") for labelled in methods]
        self.own = {n: step for n, one in enumerate(self._given) if (step := _mean_step(one))}
        self.trials: dict[int, list[StepTrial]] = {number: [] for number in self.own}

    def entry(self, number: int, step: float) -> MethodEntry:
        """A method at another step. Steps by node keep their proportions, and this mean."""
        entry, given = self._scenario.method[number], self._given[number]
        steps = (step * (np.asarray(given) / self.own[number])).tolist()
        return replace(entry, options=entry.options | {"step": steps})

    def search(self, propose: Callable[[Sequence[StepTrial], float], list[float]]) -> None:
        """Try what `propose` makes of a method's trials and own step, until it has no more."""
        while wanted := [
            (number, step)
            for number, own in self.own.items()
            for step in (propose(self.trials[number], own) if self.trials[number] else [own])
        ]:
            size = max(_BATCH // self._setting.nodes, 1)
            for start in range(0, len(wanted), size):
                self._try(wanted[start : start + size])

    def _try(self, wanted: Sequence[tuple[int, float]]) -> None:
        entries = {key: replace(self.entry(*key), label=str(key), maths=False) for key in wanted}
        entries = {key: entry for key, entry in entries.items() if self._is_accepted(entry)}
        found = {}
        if entries:
            scenario = replace(self._scenario, method=list(entries.values()))
            experiment = Experiment(scenario, self._setting)
            with closing(run_packs(experiment, None, self._threads, self._advance)) as tallies:
                result = conclude(experiment, tallies, diagnose=False)
            pairs = zip(entries, result, strict=True)
            found = {key: leading(result, m) for key, m in pairs if m.status != "diverged"}
        for number, step in wanted:
            self.trials[number].append(self._trial(step, found.get((number, step))))
            self.trials[number].sort()

    def _is_accepted(self, entry: MethodEntry) -> bool:
        """A method may limit its step."""
        try:
            build_methods(replace(self._scenario, method=[entry]), self._setting)
        except TruefuseError:
            return False
        return True

    def _trial(self, step: float, msd: Leading | None) -> StepTrial:
        if msd is None:
            return StepTrial(step)
        time = time_to(self._level, msd.curve)
        shortfall = float(decibels(msd.curve.min())) - self._level
        settled = has_settled(self._level, msd.curve, self._scenario.steady_rounds)
        return StepTrial(step, time, shortfall, msd.db, msd.interval_db, settled)


def _mean_step(given: object) -> float | None:
    steps = given if isinstance(given, list | tuple | np.ndarray) else [given]
    numbers = [float(step) for step in steps if isinstance(step, Real)]
    return float(np.mean(numbers)) if len(numbers) == len(steps) and sum(numbers) > 0 else None
