"""`equal_speed`: tune each method's step to one speed, then score them on the scenario's runs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from truefuse.common.errors import TruefuseError
from truefuse.engine.machine import LANES
from truefuse.simulation.equal_speed.search import (
    Outcome,
    StepTrial,
    chosen,
    curve_steps,
    next_steps,
)
from truefuse.simulation.equal_speed.tuning import Tuner, has_settled, leading, time_to
from truefuse.simulation.results.gaps import Gap, paired_gap
from truefuse.simulation.results.result import FLOOR_DB, MethodResult, Result
from truefuse.simulation.run.running import Advance
from truefuse.simulation.scenario.loading import ScenarioSource, as_dict, load_scenario
from truefuse.simulation.scenario.schema import Scenario
from truefuse.simulation.simulate import simulate

if TYPE_CHECKING:
    import pandas as pd

TUNING_RUNS = 32  # at most: they fix a step to a few per cent
_ERRATIC = 0.2  # of the time: scored runs that miss it by more show that the tuning was chance


@dataclass(frozen=True, eq=False)
class TunedMethod:
    """A method's `outcome`, the `step` at which it was `scored`, and the `trials` behind that.

    A method that is `too slow` is scored at its fastest step, and one that `never reaches` the
    level at the step that ends lowest.
    """

    outcome: Outcome
    step: float | None
    rounds: int | None
    """To the level, in the scored runs."""
    msd_db: float | None
    """Steady: the median over runs if the result leads with that. None if it diverged."""
    scored: MethodResult
    trials: Sequence[StepTrial]

    @property
    def label(self) -> str:
        return self.scored.label

    @property
    def is_late(self) -> bool:
        """Whether no step brings it to the level in time."""
        return self.outcome in ("too slow", "never reaches")


@dataclass(frozen=True, eq=False)
class EqualSpeedResult:
    """`comparison["dlms"]` is one method's part, and `result` is the simulation at those steps."""

    level: float
    within: int
    tuning_runs: int
    methods: Sequence[TunedMethod]
    result: Result

    def __iter__(self) -> Iterator[TunedMethod]:
        return iter(self.methods)

    def __getitem__(self, which: str | int) -> TunedMethod:
        scored = self.result[which]
        return next(method for method in self if method.scored is scored)

    def __repr__(self) -> str:
        return "\n".join(f"{m.scored!r} {m.outcome}, step {m.step or 'none'}" for m in self)

    @property
    def level_text(self) -> str:
        return f"{self.level:g} dB".replace("-", "−")

    @property
    def speed_text(self) -> str:
        return f"{self.level_text} in {self.within:,} rounds"

    @property
    def best(self) -> TunedMethod | None:
        """The tuned method with the lowest steady MSD. None while any is `unsettled`."""
        ranked = self._ranked()
        return min(ranked, key=ranked.__getitem__, default=None)

    def above_best(self, method: TunedMethod) -> Gap | None:
        """In steady MSD, paired by run. None unless both are at equal speed."""
        best, ranked = self.best, self._ranked()
        if not best or method not in ranked:
            return None
        if self.result.leads_with_median or not method.scored.msd.interval_db:
            return Gap(ranked[method] - ranked[best], math.nan, math.nan)
        return paired_gap(method.scored.msd.runs, best.scored.msd.runs)

    def _ranked(self) -> dict[TunedMethod, float]:
        if any(method.outcome == "unsettled" for method in self):
            return {}  # it may yet end below all the others
        return {m: m.msd_db for m in self if m.outcome == "tuned" and m.msd_db is not None}

    def remark(self, method: TunedMethod) -> str:
        """Why a method is not at equal speed, or does not stay at the level; or else empty."""
        level, late = self.level_text, self.speed_text
        if method.outcome == "no step":
            return "it has no option `step` to tune, so it runs as given"
        steps = f"from {method.trials[0].step:g} to {method.trials[-1].step:g}"
        ends_above = method.msd_db is None or method.msd_db > self.level
        return {
            "tuned": f"it reaches {level} on time, but does not stay there" * ends_above,
            "unsettled": "its MSD is still falling at the end, so no method is ranked; choose a "
            f"lower level, or give the scenario more rounds and keep `within` at {self.within}",
            "erratic": f"the tuning runs and the scored ones disagree on its time to {level}; "
            "choose a level further above its steady error, or more runs",
            "too fast": f"each step {steps} that reaches {late} does so much sooner; "
            "choose a lower level",
            "too slow": f"no step {steps} reaches {late}; it is shown at its fastest",
            "never reaches": f"no step {steps} reaches {level} at all in "
            f"{self.result.scenario.rounds:,} rounds; it is shown at the step that ends lowest",
        }[method.outcome]

    def summary(self) -> dict[str, Any]:
        """What `--json` prints: that of `result`, with each method's tuning added."""
        summary = self.result.summary()
        for row, method in zip(summary["results"], self, strict=True):
            row |= {"outcome": method.outcome, "step": method.step, "rounds": method.rounds}
            gap = self.above_best(method) or [math.nan] * 3
            for end, value in zip(("", "_low", "_high"), gap, strict=True):
                row[f"above_best{end}_db"] = _finite(value)
            row["remark"] = self.remark(method)
        speed = {"level_db": self.level, "within": self.within, "tuning_runs": self.tuning_runs}
        return speed | summary

    def table(self) -> "pd.DataFrame":
        """A row for each method."""
        import pandas as pd

        return pd.DataFrame(self.summary()["results"]).astype({"rounds": "Int64"})

    def steps(self) -> "pd.DataFrame":
        """A row for each method and step that was tried, from the tuning runs."""
        import pandas as pd

        columns = ["label", "step", "rounds", "msd_db", "msd_low_db", "msd_high_db", "settled"]
        rows = []
        for method in self:
            for step, time, _, msd_db, interval, settled in method.trials:
                low, high = interval or (None, None)
                rows.append([method.label, step, *map(_finite, (time, msd_db)), low, high, settled])
        return pd.DataFrame(rows, columns=columns)


def equal_speed(
    scenario: ScenarioSource | None = None,
    *,
    level: float,
    within: int | None = None,
    threads: int | None = None,
    advance: Advance | None = None,
    scheduler: Any = None,
    **changes: Any,
) -> EqualSpeedResult:
    """Tune each method's step until its MSD reaches `level` dB in `within` rounds, then compare.

    By default `within` is half the rounds before the steady window, which leaves as long again to
    settle. The other arguments are those of `simulate`; only the scored runs go to a `scheduler`.
    """
    loaded = load_scenario({} if scenario is None else scenario)
    loaded = load_scenario(as_dict(loaded) | changes) if changes else loaded
    before_steady = loaded.rounds - loaded.steady_rounds
    within = max(before_steady // 2, 1) if within is None else within
    if not (isinstance(level, Real) and FLOOR_DB < float(level) < -FLOOR_DB):
        raise TruefuseError(f"the level is an MSD in dB, such as -30, not {level!r:.60}")
    if not (isinstance(within, Integral) and 1 <= int(within) <= before_steady):
        raise TruefuseError(
            f"within must be from 1 to {before_steady:,}, the rounds before the steady window, "
            f"not {within!r:.60}; for a longer time, give the scenario more rounds"
        )
    runs = min(max(loaded.runs, LANES), TUNING_RUNS)
    return compare(loaded, float(level), int(within), runs, True, threads, advance, scheduler)


def compare(
    scenario: Scenario,
    level: float,
    within: int,
    tuning_runs: int,
    curves: bool,
    threads: int | None = None,
    advance: Advance | None = None,
    scheduler: Any = None,
) -> EqualSpeedResult:
    """Without `curves`, only the steps that the search needs are tried."""
    tuner = Tuner(scenario, level, tuning_runs, threads, advance)
    if not tuner.own:
        raise TruefuseError("none of the methods has an option `step`, so there is nothing to tune")
    search = partial(next_steps, within=within)
    tuner.search(search)
    if all(trials[0].time == 1 for trials in tuner.trials.values()):
        raise TruefuseError(f"the MSD starts below {level:g} dB; choose a lower level, such as -30")
    if curves:
        longest = max(within, (scenario.rounds - scenario.steady_rounds) / 2)
        tuner.search(partial(curve_steps, longest=longest))
        tuner.search(search)  # in case a step on the curve is on time after all
    picks = {number: chosen(trials, within) for number, trials in tuner.trials.items()}
    entries = [
        tuner.entry(number, picks[number][1].step) if number in picks else entry
        for number, entry in enumerate(scenario.method)
    ]
    result = simulate(replace(scenario, method=entries), threads, advance, scheduler=scheduler)
    methods = []
    for number, scored in enumerate(result):
        msd = leading(result, scored)
        time = time_to(level, msd.curve)
        rounds = math.ceil(time) if math.isfinite(time) else None
        found = rounds, None if scored.status == "diverged" else msd.db, scored
        if number in picks:
            outcome, trial = picks[number]
            missed = outcome == "tuned" and abs(time - within) > _ERRATIC * within
            if missed or (trial.time > within >= time):
                outcome = "erratic"
            # Few runs make a curve wander, so a fall must show in both sets of runs.
            settled = trial.settled or has_settled(level, msd.curve, scenario.steady_rounds)
            if outcome == "tuned" and not settled:
                outcome = "unsettled"
            methods.append(TunedMethod(outcome, trial.step, *found, tuner.trials[number]))
        else:
            methods.append(TunedMethod("no step", None, *found, []))
    return EqualSpeedResult(level, within, tuning_runs, methods, result)


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
