"""`search`: differential evolution (Storn and Price, 1997) over the trials."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from scipy.optimize import Bounds, differential_evolution

from truefuse.common.arrays import Floats
from truefuse.common.errors import TruefuseError
from truefuse.engine.machine import LANES
from truefuse.methods import Method, MethodSpec, make_method
from truefuse.simulation.arena.cells import JobRunner, whole
from truefuse.simulation.arena.rows import users_row
from truefuse.simulation.arena.search.scoring import DIVERGED, Outcome, TrialRunner, best_dlms
from truefuse.simulation.arena.search.trial import (
    FEWEST_ROUNDS,
    MOST_DIMENSIONS,
    MOST_ROUNDS,
    Family,
    Ring,
    Trial,
)

TRIALS, MOST_TRIALS, ROUNDS = 2000, 1_000_000, 1500
# By dimension: the size of a neighbourhood, and how many go round the ring. Larger dimensions
# get fewer links, since each costs more.
SHAPES = {1: (7, 2), 2: (3, 3), 3: (7, 1), 5: (5, 2), 10: (6, 1), 20: (5, 1)}
POPULATION = 3 * LANES
FINALISTS = 2  # the dimensions, for each kind, that get the second half of the trials
KEPT = 0.8  # the share of its score that a trial must keep when its parameters are switched off
KINDS = {"attack": True, "honest": False}


@dataclass(frozen=True)
class WorstCase:
    """The `worst` trial of a kind in one dimension, and the `plainest` that is nearly as bad.

    Trials in which the honest are `outnumbered` do not compete, since no method can tell such a
    lie from the truth. The worst of those that the search came across is kept apart.
    """

    worst: Outcome
    plainest: Outcome
    trials: int
    outnumbered: Outcome | None = None

    @property
    def kind(self) -> str:
        return "attack" if self.worst.trial.lie else "honest"

    @cached_property
    def dlms(self) -> float | None:
        """The error of `dlms` at its best step in the worst trial, if nobody lies there."""
        return None if self.worst.trial.lie else best_dlms(self.worst.trial)


@dataclass(frozen=True)
class SearchResult:
    """What a search found against one method, worst first."""

    method: str
    findings: Sequence[WorstCase]

    def worst(self, kind: str = "attack") -> Outcome:
        """The worst of all trials of a kind, `"attack"` or `"honest"`."""
        return next(found.worst for found in self.findings if found.kind == kind)

    def summary(self) -> dict[str, Any]:
        """What `--json` prints, and what `retry` reads."""
        findings = [
            {"kind": f.kind, "trials": f.trials, "dlms": f.dlms, **_summary(f.worst)}
            | {"plainest": _summary(f.plainest)}
            | {"outnumbered": f.outnumbered and _summary(f.outnumbered)}
            for f in self.findings
        ]
        return {"method": self.method, "findings": findings}


def search(
    method: MethodSpec | Mapping[str, Any] = "trust",
    trials: int = TRIALS,
    dims: Sequence[int] = tuple(SHAPES),
    kinds: Sequence[str] = tuple(KINDS),
    rounds: int = ROUNDS,
    seed: int = 1,
    threads: int | None = None,
    advance: Callable[[float], object] | None = None,
    without: Sequence[str] = (),
) -> SearchResult:
    """Look for the attack by a minority, and the honest world, in which a method errs most.

    `method` is as in the arena's `add`, with one setting. Each of the `kinds` gets about `trials`
    trials: half are shared among the `dims`, and half go to those that have proved worst.
    Parameters named in `without`, such as `"world.dummy"`, stay switched off.
    """
    label, built = _one_method(method)
    whole("trials", trials, MOST_TRIALS)
    whole("rounds", rounds, MOST_ROUNDS, FEWEST_ROUNDS)
    whole("the seed", seed, 2**32, 0)
    dims = sorted({whole("a dimension", dim, MOST_DIMENSIONS) for dim in dims}, reverse=True)
    if not dims or not kinds or not set(kinds) <= set(KINDS):
        raise TruefuseError(
            "the search needs at least one dimension, and its kinds must be 'attack' or 'honest'"
        )
    rings = [Ring(dim, *SHAPES.get(dim, (5, 1)), rounds, seed) for dim in dims]
    families = [[Family(ring, KINDS[kind], without) for ring in rings] for kind in set(kinds)]
    by_kind = [[_Optimiser(built, family) for family in same] for same in families]
    optimisers = [optimiser for same_ring in zip(*by_kind, strict=True) for optimiser in same_ring]

    def evolve(among: list[_Optimiser]) -> None:
        runner = JobRunner(threads, advance and (lambda done: advance(done / 2)))
        share = trials * len(by_kind) / (2 * len(among))
        runner.each(lambda optimiser: optimiser.evolve(share, runner.check), among)

    evolve(optimisers)
    ranked = (sorted(same, key=lambda optimiser: -optimiser.worst.score) for same in by_kind)
    evolve([optimiser for same in ranked for optimiser in same[:FINALISTS]])
    return _ranked(label, JobRunner(threads).each(_Optimiser.conclude, optimisers))


def retry(
    saved: str | Path, method: MethodSpec | Mapping[str, Any] = "trust", threads: int | None = None
) -> SearchResult:
    """Run a method on the trials in a search's JSON file, such as after mending it."""
    label, built = _one_method(method)

    def run(pair: tuple[Trial, Trial]) -> WorstCase:
        worst, plainest = (TrialRunner(built, trial.ring).score([trial])[0] for trial in pair)
        return WorstCase(worst, plainest, 1)

    return _ranked(label, JobRunner(threads).each(run, saved_trials(saved)))


def saved_trials(path: str | Path) -> list[tuple[Trial, Trial]]:
    """The worst and the plainest trial of each finding in a search's JSON file."""
    try:
        findings = json.loads(Path(path).read_bytes())["findings"]
        pairs = [(found["trial"], found.get("plainest", found)["trial"]) for found in findings]
        return msgspec.convert(pairs, list[tuple[Trial, Trial]])
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise TruefuseError(f"{path} is not a search.json from arena --search: {error}") from error


class _Optimiser:
    """The search within one family. It can be taken up again where it stopped."""

    def __init__(self, method: Method, family: Family) -> None:
        self._family, self._runner = family, TrialRunner(method, family.ring)
        self._rng = np.random.default_rng([family.ring.seed, family.ring.dim, family.lying])
        self._population = self._rng.random((POPULATION, len(family.genes)))
        self._tried: dict[Trial, Outcome] = {}

    @property
    def worst(self) -> Outcome:
        return max(self._tried.values(), key=_objective)

    def evolve(self, trials: float, check: Callable[[], None]) -> None:
        def fitness(points: Floats) -> Floats:
            check()
            outcomes = self._try([self._family.at(point) for point in points.T])
            return np.array([-log(_objective(outcome) + 1e-300) for outcome in outcomes])

        genes = len(self._family.genes)
        generations = round(trials / POPULATION) - (not self._tried)
        self._population = differential_evolution(
            fitness,  # type: ignore[arg-type]
            Bounds(np.zeros(genes), np.ones(genes)),
            maxiter=max(generations, 0),
            recombination=0.5,
            tol=0,
            polish=False,
            init=self._population,
            updating="deferred",
            vectorized=True,
            seed=self._rng,
        ).population

    def conclude(self) -> WorstCase:
        """Switch parameters off, the least important first, while the trial stays nearly as bad."""
        count, first = len(self._tried), self.worst
        plainest, least = first, KEPT * _objective(first)
        while names := list(plainest.trial.settings()):
            singly = self._try([plainest.trial.without([name]) for name in names])
            order = sorted(zip(singly, names, strict=True), key=lambda pair: -pair[0].score)
            idle = [name for outcome, name in order if _objective(outcome) >= least]
            if not idle:
                break
            jointly = self._try([plainest.trial.without(idle[: n + 1]) for n in range(len(idle))])
            plainest = [outcome for outcome in jointly if _objective(outcome) >= least][-1]
        apart = (outcome for outcome in self._tried.values() if outcome.outnumbered)
        return WorstCase(self.worst, plainest, count, max(apart, key=_score, default=None))

    def _try(self, trials: Sequence[Trial]) -> list[Outcome]:
        new = [trial for trial in dict.fromkeys(trials) if trial not in self._tried]
        for first in range(0, len(new), LANES):
            outcomes = self._runner.score(new[first : first + LANES])
            self._tried.update((outcome.trial, outcome) for outcome in outcomes)
        return [self._tried[trial] for trial in trials]


def _score(outcome: Outcome) -> float:
    return outcome.score


def _objective(outcome: Outcome) -> float:
    return 0.0 if outcome.outnumbered else outcome.score


def _one_method(given: MethodSpec | Mapping[str, Any]) -> tuple[str, Method]:
    row = users_row(given)
    if len(row.settings) > 1:
        raise TruefuseError(
            f"the search takes one value for each option of {row.label}, not a list"
        )
    return row.label, make_method(row.method, **row.settings[0])


def _ranked(label: str, findings: list[WorstCase]) -> SearchResult:
    return SearchResult(label, sorted(findings, key=lambda f: (f.kind, -f.worst.score)))


def _summary(outcome: Outcome) -> dict[str, Any]:
    return {
        "status": "ok" if outcome.error < DIVERGED else "diverged",
        "score": outcome.score,
        "error": outcome.error,
        "yardstick": outcome.yardstick,
        "alone": outcome.alone,
        "start": outcome.start,
        "trial": msgspec.to_builtins(outcome.trial),
    }
