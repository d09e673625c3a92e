"""Which step to try next, and which to keep.

As the step grows, the time to a level first falls, then rises as the error floor nears the level,
and at last the level is not reached at all. So two steps can take the same time. The search wants
the smaller, which has the lower floor.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias

Outcome: TypeAlias = Literal[
    "tuned", "unsettled", "erratic", "too fast", "too slow", "never reaches", "no step"
]

_ON_TIME = 0.02  # a search ends within this share of the time, or of the step
_EARLY = 0.9  # of the time: what arrives sooner than this is not at equal speed
_STRIDE = 4  # between steps, while none is on time
_REACH = 1e5  # how many times larger or smaller than the method's own a step may be
_FINEST = 1.2  # between steps around the best, before the level is given up
_OUT_OF_REACH = 6.0  # dB short of the level: more than a whole stride can change the floor
_FLAT = 0.5  # dB: a bias keeps the error this level over many steps, and smaller ones may do better
_CURVE_STRIDE = math.sqrt(2)
_CURVE_BATCH = 4


class StepTrial(NamedTuple):
    """One step on the tuning runs. A step that overflows, or that is refused, has infinities."""

    step: float
    time: float = math.inf  # rounds until the MSD first reaches the level, interpolated
    shortfall: float = math.inf  # dB from its lowest MSD in any round down to the level
    msd_db: float = math.inf  # steady
    interval_db: tuple[float, float] | None = None
    settled: bool = False


def next_steps(trials: Sequence[StepTrial], own: float, within: int) -> list[float]:
    """From the trials so far, in order of step. Empty when the search is over."""
    on_time = [number for number, trial in enumerate(trials) if trial.time <= within]
    if not on_time:
        return _while_late(trials, own)
    fast = trials[on_time[0]]
    aim = within * (1 - _ON_TIME / 2)
    if not on_time[0]:
        # Time goes as 1 / step for small steps. Halving at least gets off the rising branch.
        return _untried([fast.step * min(max(0.8 * fast.time / aim, 1 / 16), 0.5)], trials, own)
    slow = trials[on_time[0] - 1]
    if max(fast.time / within, slow.step / fast.step) >= 1 - _ON_TIME:
        return []
    share = 0.5
    if math.isfinite(slow.time):
        share = math.log(aim / fast.time) / math.log(slow.time / fast.time)
    step = fast.step * (slow.step / fast.step) ** min(max(share, 0.1), 0.9)
    return _untried([step], trials, own) or _untried([_between(slow, fast)], trials, own)


def curve_steps(trials: Sequence[StepTrial], own: float, longest: float) -> list[float]:
    """Steps that fill out the curve, from one that takes `longest` to one that is too large."""
    reaching = [trial for trial in trials if math.isfinite(trial.time)]
    if not reaching:
        return []
    first, last = reaching[0], reaching[-1]
    step = first.step / _CURVE_STRIDE if first.time < longest else first.step
    end = last.step * _CURVE_STRIDE ** (_CURVE_BATCH if last is trials[-1] else 1)
    steps = []
    while step <= end * (1 + _ON_TIME):
        if all(_ratio(step, trial.step) > _FINEST for trial in trials):
            steps.append(step)
        step *= _CURVE_STRIDE
    return _untried(steps, trials, own)


def chosen(trials: Sequence[StepTrial], within: int) -> tuple[Outcome, StepTrial]:
    """The smallest step that is on time; or else the fastest; or else the one that ends lowest."""
    if first := next((trial for trial in trials if trial.time <= within), None):
        return "tuned" if first.time >= _EARLY * within else "too fast", first
    fastest = min(trials, key=lambda trial: trial.time)
    if math.isfinite(fastest.time):
        return "too slow", fastest
    return "never reaches", min(trials, key=lambda trial: trial.msd_db)


def _while_late(trials: Sequence[StepTrial], own: float) -> list[float]:
    """Look for the fastest step; or for one that reaches the level; or for the lowest end."""

    def around(merit: Callable[[StepTrial], float], flat: float, finest: float) -> list[float]:
        place = min(range(len(trials)), key=lambda number: merit(trials[number]))
        best, sides = trials[place], [*trials[:place][-1:], *trials[place + 1 :][:1]]
        beyond = [trials[0].step / _STRIDE] * (merit(trials[0]) <= merit(best) + flat)
        beyond += [best.step * _STRIDE] * (best is trials[-1])
        between = [_between(best, side) for side in sides if _ratio(best.step, side.step) > finest]
        return _untried(beyond, trials, own) or _untried(between, trials, own)

    if any(math.isfinite(trial.time) for trial in trials):
        return around(lambda trial: trial.time, 0, _FINEST)
    out_of_reach = min(trial.shortfall for trial in trials) > _OUT_OF_REACH
    nearer = around(lambda trial: trial.shortfall, _FLAT, math.inf if out_of_reach else _FINEST)
    return nearer or around(lambda trial: trial.msd_db, _FLAT, _FINEST**2)


def _ratio(one: float, other: float) -> float:
    return max(one / other, other / one)


def _between(one: StepTrial, other: StepTrial) -> float:
    return math.sqrt(one.step * other.step)


def _untried(steps: Sequence[float], trials: Sequence[StepTrial], own: float) -> list[float]:
    """To three digits, so that the step that is printed is the step that ran."""
    rounded = {float(f"{step:.3g}") for step in steps if 1 / _REACH <= step / own <= _REACH}
    return sorted(rounded - {trial.step for trial in trials})
