"""`reproduce`: run every experiment, and judge the claims."""

from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event
from typing import Any

from truefuse.common.limits import thread_count
from truefuse.simulation.equal_speed.comparison import EqualSpeedResult, compare
from truefuse.simulation.paper.answer import answer
from truefuse.simulation.paper.checks import Claim
from truefuse.simulation.paper.claims import Results, judge_claims
from truefuse.simulation.paper.experiments import (
    ALWAYS,
    ATTACKED,
    NO_ATTACK,
    experiments,
    load_setting,
)
from truefuse.simulation.paper.speed import COMPARED, TUNING_RUNS, at_speed, target_speed
from truefuse.simulation.results.result import Result
from truefuse.simulation.scenario.loading import ScenarioSource
from truefuse.simulation.simulate import simulate

_TUNING_SHARE = 0.5  # of the time, roughly


@dataclass(frozen=True, eq=False)
class Study:
    results: Results  # by the experiment's name
    claims: list[Claim]
    at_equal_speed: Mapping[str, EqualSpeedResult]  # the experiments that compare methods
    answer: list[str]  # when AU-DLMS helps, and by how much

    @property
    def warnings(self) -> list[str]:
        """Broken assumptions, and methods that stalled or diverged in the paper's own figures."""
        found = dict.fromkeys(self.results[ATTACKED[0]].notes)
        troubled = {}
        for name in (NO_ATTACK, *reversed(ATTACKED)):
            for method in self.results[name]:
                if method.advice:
                    status = "" if method.status == "ok" else f" {method.status}"
                    troubled[method.label] = f"{method.label}{status} in {name}: {method.advice}"
        return [*found, *troubled.values()]

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "answer": self.answer,
            "claims": [claim.summary() for claim in self.claims],
            "warnings": self.warnings,
            "experiments": {name: r.summary()["results"] for name, r in self.results.items()},
            "at_equal_speed": {name: c.summary() for name, c in self.at_equal_speed.items()},
        }


def reproduce(
    scenario: ScenarioSource | None = None,
    threads: int | None = None,
    advance: Callable[[float], object] | None = None,
    **changes: Any,
) -> Study:
    """Run the paper's experiments, in the packaged setting or in that of `scenario`.

    Keywords replace the scenario's top-level keys, as in `reproduce(runs=16)`. `advance` is
    called with each share of the work done.
    """
    scenarios = experiments(load_setting(scenario, **changes))
    work = sum(len(s.method) * s.runs * s.rounds for s in scenarios.values())
    threads, stop = thread_count(threads), Event()
    each_has = max(threads // 2, 1)

    def report(share: float) -> None:
        if stop.is_set():
            raise CancelledError
        if advance:
            advance(share)

    def run(name: str) -> Result:
        weight = (1 - _TUNING_SHARE) * len(scenarios[name].method) / work
        return simulate(scenarios[name], each_has, lambda done: report(done * weight))

    def tune(name: str) -> EqualSpeedResult:
        assert speed
        scenario, curves = at_speed(scenarios[name], speed), name in (NO_ATTACK, ALWAYS)
        runs = 4 * TUNING_RUNS if curves else TUNING_RUNS
        found = compare(
            scenario, speed.level, speed.within, runs, curves, each_has, lambda _: report(0)
        )
        report(_TUNING_SHARE / len(COMPARED))
        return found

    # Two at a time, so that the cores stay busy while an experiment is being built or judged.
    with ThreadPoolExecutor(min(threads, 2)) as pool:
        try:
            results = dict(zip(scenarios, pool.map(run, scenarios), strict=True))
            speed = target_speed(results[NO_ATTACK])
            tuned = dict(zip(COMPARED, pool.map(tune, COMPARED), strict=True)) if speed else {}
        finally:
            stop.set()
    return Study(results, judge_claims(results, tuned), tuned, answer(results, tuned, speed))
