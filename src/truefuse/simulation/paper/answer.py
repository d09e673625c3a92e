"""When AU-DLMS helps, and by how much, in sentences made from the measured figures."""

import math
from collections.abc import Iterable, Mapping

from truefuse.simulation.equal_speed.comparison import EqualSpeedResult
from truefuse.simulation.paper.claims import NOTICEABLE, Results, equal_speed_gap
from truefuse.simulation.paper.experiments import (
    ALWAYS,
    ATTACKED,
    AU,
    BY_DISTANCE,
    BY_SIZE,
    DLMS,
    METHODS,
    NO_ATTACK,
)
from truefuse.simulation.paper.speed import TargetSpeed
from truefuse.simulation.results.gaps import Gap, paired_gap


def answer(
    results: Results, tuned: Mapping[str, EqualSpeedResult], speed: TargetSpeed | None
) -> list[str]:
    if speed is None:
        return ["No method converges even with no attack, so none can be compared at equal speed."]
    noise = math.sqrt(results[NO_ATTACK].setting.noise_variance.mean())
    return [
        f"{_on_sizes(tuned)} For scale, the noise has a standard deviation of about {noise:.1g}.",
        _on_no_attack(results, tuned[NO_ATTACK]),
        _on_the_attack(results, tuned),
        *_on_the_start(results),
        _on_the_speed(tuned, speed),
    ]


def _on_the_speed(tuned: Mapping[str, EqualSpeedResult], speed: TargetSpeed) -> str:
    text = (
        f"Equal speed means that each step is tuned to reach {tuned[NO_ATTACK].speed_text}, as "
        f"{speed.set_by.upper()} does at its given step with no attack. A method that cannot gets "
        "its best step."
    )
    if late := [s for s, name in BY_SIZE.items() if all(tuned[name][r].is_late for r in _RIVALS)]:
        text += f" Against lies of size {_among(late, BY_SIZE)}, none of the other three can."
    return text


def _on_sizes(tuned: Mapping[str, EqualSpeedResult]) -> str:
    gaps = {size: _against_best_rival(tuned[name])[1] for size, name in BY_SIZE.items()}
    better = {size: gap for size, gap in gaps.items() if gap.high < -NOTICEABLE}
    worse = {size: gap for size, gap in gaps.items() if gap.low > NOTICEABLE}
    text = "At equal speed, AU-DLMS "
    if better:
        text += (
            f"helps against lies of size {_among(better, gaps)}: it ends "
            f"{_amount(better.values())} below the best of the other three methods."
        )
    else:
        text += f"helps against no size of lie from {min(gaps):g} to {max(gaps):g}."
    if worse:
        text += (
            f" Against lies of size {_among(worse, gaps)} it is {_better_or_worse(worse.values())}."
        )
    return text


def _on_no_attack(results: Results, unattacked: EqualSpeedResult) -> str:
    given = paired_gap(results[NO_ATTACK][AU].msd.runs, results[NO_ATTACK][DLMS].msd.runs)
    gap = equal_speed_gap(unattacked, AU, DLMS)
    text = (
        f"With no attack it is {_better_or_worse([gap], 'DLMS')} at equal speed, and "
        f"{_better_or_worse([given], 'DLMS')} at the given steps."
    )
    if gap.low > 0:
        text += (
            " That contradicts the paper's claim that it improves estimation with or without attack"
        )
        text += ": its lead comes from converging more slowly." if given.high < 0 else "."
    return text


def _on_the_attack(results: Results, tuned: Mapping[str, EqualSpeedResult]) -> str:
    rivals, gaps = zip(*(_against_best_rival(tuned[name]) for name in ATTACKED), strict=True)
    given = [
        max(paired_gap(results[name][AU].msd.runs, results[name][r].msd.runs) for r in _RIVALS)
        for name in ATTACKED
    ]
    named = " or ".join(rival.upper() for rival in dict.fromkeys(rivals))
    return (
        f"Under the attack of the paper's figures, over every p, it is "
        f"{_better_or_worse(gaps, f'the next method ({named})')} at equal speed, and "
        f"{_better_or_worse(given, 'the next')} at the given steps."
    )


def _on_the_start(results: Results) -> list[str]:
    options = results[ALWAYS][AU].options
    stalled = [
        distance
        for distance, name in BY_DISTANCE.items()
        if any(m.options == options and m.status == "stalled" for m in results[name])
    ]
    if not stalled:
        return []
    return [
        f"It must start near the truth. With a = {options['a']:g} and its given step, it stalls "
        f"from a distance of {_among(stalled, BY_DISTANCE)}."
    ]


_RIVALS = [name for name in METHODS if name != AU]


def _against_best_rival(comparison: EqualSpeedResult) -> tuple[str, Gap]:
    """A rival that is too slow still counts: to drop it would measure against a worse one."""
    runs = {method.label: method.scored.msd.runs for method in comparison}
    gaps = {
        r: max(paired_gap(runs[AU], runs[r]), equal_speed_gap(comparison, AU, r)) for r in _RIVALS
    }
    return max(gaps.items(), key=lambda item: item[1].value)


def _among(some: Iterable[float], every: Iterable[float]) -> str:
    """Such as "0.2 to 10", where nothing that was tried in between is left out."""
    some = sorted(some)
    if len(some) > 2 and some == [one for one in every if some[0] <= one <= some[-1]]:
        return f"{some[0]:g} to {some[-1]:g}"
    *most, last = (f"{one:g}" for one in some)
    return f"{', '.join(most)} or {last}" if most else last


def _amount(gaps: Iterable[Gap]) -> str:
    sizes = sorted(abs(gap.value) for gap in gaps)
    if not math.isfinite(sizes[0]):
        return "far"
    if not math.isfinite(sizes[-1]):
        return f"{sizes[0]:.0f} dB or more"
    return " to ".join(dict.fromkeys(f"{size:.0f}" for size in (sizes[0], sizes[-1]))) + " dB"


def _better_or_worse(gaps: Iterable[Gap], rival: str = "") -> str:
    """Such as "3 to 8 dB worse than DLMS"."""
    gaps, than = list(gaps), f" than {rival}" * bool(rival)
    if all(gap.high < 0 for gap in gaps):
        return f"{_amount(gaps)} better{than}"
    if all(gap.low > 0 for gap in gaps):
        return f"{_amount(gaps)} worse{than}"
    return f"not clearly better{than}" if len(gaps) == 1 else f"not always better{than}"
