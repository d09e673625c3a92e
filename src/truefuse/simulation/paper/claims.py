"""The paper's claims, each as tests on the results of the experiments."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from truefuse.simulation.equal_speed.comparison import EqualSpeedResult
from truefuse.simulation.paper import experiments as names
from truefuse.simulation.paper.checks import Check, Claim
from truefuse.simulation.paper.experiments import ALWAYS, ATTACKED, AU, DLMS, NC, NO_ATTACK, SA
from truefuse.simulation.paper.speed import CONVERGED
from truefuse.simulation.results.gaps import Gap, node_gap, paired_gap
from truefuse.simulation.results.result import Result

Results: TypeAlias = Mapping[str, Result]
# How far one method of an experiment lies above another: (experiment, one, other, metric).
Compare: TypeAlias = Callable[[str, str, str, str], Gap]

NOTICEABLE = 1.0  # dB: a smaller change is no change
PROPORTIONAL = 3.0  # dB: what halving gives


def judge_claims(results: Results, tuned: Mapping[str, EqualSpeedResult]) -> list[Claim]:
    """Those that compare methods are judged again on the `tuned` experiments, if there are any."""
    compared = _on_methods(results, lambda name, *pair: _gap(results[name], *pair))
    if tuned:
        scored = {name: comparison.result for name, comparison in tuned.items()}
        again = _on_methods(scored, lambda name, *pair: equal_speed_gap(tuned[name], *pair))
        compared = [replace(c, at_equal_speed=a) for c, a in zip(compared, again, strict=True)]
    *ranking, best_pair, both_ideas = compared
    design = [best_pair, both_ideas]
    return [*_on_rivals(results), *ranking, *_on_resilience(results), *design, *_on_limits(results)]


def equal_speed_gap(comparison: EqualSpeedResult, one: str, other: str, metric: str = "msd") -> Gap:
    """A method that is too slow loses to one that is on time, wherever it ends."""
    first, second = comparison[one], comparison[other]
    if "too slow" in (first.outcome, second.outcome) and first.is_late != second.is_late:
        return Gap(*[math.inf if first.is_late else -math.inf] * 3)
    return _gap(comparison.result, one, other, metric)


def _on_rivals(results: Results) -> list[Claim]:
    captured = results[ALWAYS].setting.is_liar

    def rises(method: str, nodes: Iterable[int]) -> dict[str, Gap]:
        attacked, unattacked = results[ALWAYS][method].msd, results[NO_ATTACK][method].msd
        called = results[ALWAYS].setting.names
        return {f"node {called[node]}": node_gap(attacked, unattacked, node) for node in nodes}

    rise = "rise in MSD under attack"
    hit = rises(NC, np.flatnonzero(captured).tolist())
    spared = {
        ALWAYS: paired_gap(*(results[name][NC].msd.honest_runs for name in (ALWAYS, NO_ATTACK)))
    }
    everyone = rises(DLMS, range(len(captured)))
    return [
        _claim(
            "Without cooperation, only the captured nodes suffer.",
            Check(f"NC-LMS: each captured node's {rise}", "above", NOTICEABLE, hit),
            Check(f"NC-LMS: the other nodes' {rise}", "below", NOTICEABLE, spared),
        ),
        _claim(
            "With DLMS, the attack reaches every node.",
            Check(f"DLMS: each node's {rise}", "above", NOTICEABLE, everyone),
        ),
    ]


def _on_methods(results: Results, compare: Compare) -> list[Claim]:
    def gaps(name: str, one: str, others: Iterable[str], metric: str = "msd") -> dict[str, Gap]:
        return {f"{name}, against {other}": compare(name, one, other, metric) for other in others}

    def best(metric: str) -> Claim:
        cases: dict[str, Gap] = {}
        for name in ATTACKED:
            cases |= gaps(name, AU, [NC, DLMS, SA], metric.lower())
        return _claim(
            f"AU-DLMS has the lowest {metric} of the four methods at every attack probability.",
            Check(f"{metric} of AU-DLMS minus each rival's, at each p,", "below", 0, cases),
        )

    gain = gaps(ALWAYS, SA, [DLMS])
    short = {ALWAYS: paired_gap(results[ALWAYS][SA].msd.runs, results[NO_ATTACK][DLMS].msd.runs)}
    chosen = names.pair_label(0.09, 3)
    others = [result.label for result in results["a-and-b"] if result.label != chosen]
    pairs = gaps("a-and-b", chosen, others)
    fixed, unpenalised = (
        gaps("ablation", AU, [label]) for label in (names.PENALTY_ALONE, names.WEIGHTS_ALONE)
    )
    return [
        _claim(
            "SA-DLMS resists the attack, but only in part.",
            Check("MSD of SA-DLMS minus that of DLMS", "below", -NOTICEABLE, gain),
            Check("MSD of SA-DLMS minus that of DLMS with no attack", "above", NOTICEABLE, short),
        ),
        best("MSD"),
        best("EMSE"),
        _claim(
            "With no attack, AU-DLMS still beats DLMS.",
            Check("MSD of AU-DLMS minus that of DLMS", "below", 0, gaps(NO_ATTACK, AU, [DLMS])),
        ),
        _claim(
            "a = 0.09 and b = 3 are the best choice.",
            Check(f"Their MSD minus that of each of {len(others)} other pairs", "below", 0, pairs),
        ),
        _claim(
            "The penalty and the adaptive weights are better together than either alone.",
            Check("MSD of AU-DLMS minus that of the penalty alone", "below", 0, fixed),
            Check("MSD of AU-DLMS minus that of the weights alone", "below", 0, unpenalised),
        ),
    ]


def _on_resilience(results: Results) -> list[Claim]:
    au = {name: results[name][AU].msd for name in ATTACKED}
    moved = {n: paired_gap(msd.runs, results[NO_ATTACK][AU].msd.runs) for n, msd in au.items()}
    uneven = {n: paired_gap(msd.captured_runs, msd.honest_runs) for n, msd in au.items()}
    # A method that never moves is not moved by an attack either, and serves all nodes alike.
    converges = _converges("at each p", results, ATTACKED)
    return [
        _claim(
            "The attack barely moves AU-DLMS.",
            Check("Its rise in MSD under attack, at each p,", "below", NOTICEABLE, moved),
            converges,
        ),
        _claim(
            "AU-DLMS serves the captured nodes as well as the others.",
            Check("Their MSD minus the others', at each p,", "below", NOTICEABLE, uneven),
            converges,
        ),
    ]


def _on_limits(results: Results) -> list[Claim]:
    long, longer = results["long"], results["longer"]
    rounds = [f"{result.scenario.rounds:,}" for result in (long, longer)]
    fall = {"longer": paired_gap(long[AU].msd.runs, longer[AU].msd.runs)}
    halving = {"longer, against half step": _gap(longer, AU, "half step")}
    converges = _converges(f"after {rounds[1]} rounds", results, ["longer"])
    return [
        _on_the_bound(results),
        _claim(
            "The error of AU-DLMS goes to zero.",
            Check(
                f"Its fall in MSD from {rounds[0]} to {rounds[1]} rounds", "above", NOTICEABLE, fall
            ),
            converges,
            otherwise="A constant step leaves an error floor.",
        ),
        _claim(
            "The MSD of AU-DLMS shrinks faster than in proportion to the step.",
            Check(
                "Its fall in MSD when the step is halved (3 dB is in proportion)",
                "above",
                PROPORTIONAL + NOTICEABLE,
                halving,
            ),
            converges,
        ),
    ]


def _on_the_bound(results: Results) -> Claim:
    """Bound (27) is a condition for stability. It promises no speed, so any fall bears it out."""
    far = f"from ‖x°‖ = {names.FAR:g}, after {results['bound-far'].scenario.rounds:,} rounds"
    cases = {f"at {names.NEAR_BOUND:.0%} of the bound": "bound", far: "bound-far"}
    slow = any(_converges("", results, [name]).verdict != "holds" for name in cases.values())
    return Claim(
        "A step within bound (27) keeps AU-DLMS stable.",
        tuple(_converges(when, results, [name], limit=0) for when, name in cases.items()),
        caveat="Stable is not fast: from a start far beyond a, the error falls very slowly." * slow,
    )


def _claim(text: str, *checks: Check, otherwise: str = "") -> Claim:
    return Claim(text, checks, otherwise)


def _gap(result: Result, one: str, other: str, metric: str = "msd") -> Gap:
    return paired_gap(*(getattr(result[label], metric).runs for label in (one, other)))


def _converges(
    when: str, results: Results, among: Iterable[str], limit: float = CONVERGED
) -> Check:
    gaps = {}
    for name in among:
        truth, runs = results[name].setting.truth, results[name][AU].msd.runs
        gaps[name] = paired_gap(runs, np.full_like(runs, truth @ truth))
    return Check(f"Its MSD minus the starting error, {when},", "below", limit, gaps)
