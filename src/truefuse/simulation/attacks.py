"""What liars report. An attack says what the lie is; its scenario says who tells it, and when."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from truefuse.common.errors import TruefuseError
from truefuse.common.plugins import call_factory, find_recipe, options_of
from truefuse.engine.draws import Draws
from truefuse.maths import Operand, Value, floor, mean, sqrt, square_norm, total, where
from truefuse.methods import Memory
from truefuse.methods.checks import number


@dataclass(frozen=True, eq=False)
class AttackerKnowledge:
    """What every liar knows in a round.

    Attributes:
        truth: x°.
        direction: d, a unit vector that the liars share.
        round: Counted from 0.
        lying: Whether this lie is told in this round.
        draws: Random numbers, from `.normal(purpose, count)` and `.uniform(purpose, count)`.
            `purpose` is any name. Within a round, the same name gives the same numbers.
        remember: `remember(name, shape=())` gives a `Memory`, which starts at zero.
    """

    truth: Value
    direction: Value
    round: Value
    lying: Value
    draws: Draws
    remember: Callable[..., Memory]


@dataclass(frozen=True, eq=False)
class LyingSensor(AttackerKnowledge):
    """A captured node or link, with the reading `u`, `y` that it would have passed on."""

    u: Value
    y: Value


@dataclass(frozen=True, eq=False)
class Victim(AttackerKnowledge):
    """A node v that hears liars. `lying`, the draws and the memories have a value for each link.

    Attributes:
        x: x_v, from before this round.
        phi: φ_v.
        sent: For each link, the φ_j that would have arrived.
        honest: For each link, whether it never forges. v's link to itself is one such.
    """

    x: Value
    phi: Value
    sent: Value
    honest: Value


@dataclass(frozen=True)
class Attack:
    """A false reading, a forged estimate, or both.

    `reading` takes a `LyingSensor` and returns (u, y). `estimate` takes a `Victim` and returns φ.
    """

    reading: Callable[[LyingSensor], tuple[Operand, Operand]] | None = None
    estimate: Callable[[Victim], Operand] | None = None


def inject(size: float = 3.0) -> Attack:
    """False data: y + s uᵀd."""
    return Attack(reading=lambda liar: (liar.u, liar.y + size * (liar.u @ liar.direction)))


def noise(size: float = 3.0) -> Attack:
    """y + s · N(0, 1)."""
    return Attack(reading=lambda liar: (liar.u, liar.y + size * liar.draws.normal("noise")))


def offset(size: float = 1.0) -> Attack:
    """y + s."""
    return Attack(reading=lambda liar: (liar.u, liar.y + size))


def gain(size: float = -1.0) -> Attack:
    """s y: −1 flips the reading, and 0 is a dead sensor."""
    return Attack(reading=lambda liar: (liar.u, size * liar.y))


def stuck() -> Attack:
    """The last honest y, or the very first if there has been none."""

    def reading(liar: LyingSensor) -> tuple[Value, Value]:
        present, has_read = liar.y == liar.y, liar.remember("has read")
        fresh = where(has_read.value > 0, present & ~liar.lying, True)
        has_read.set(1, when=present)
        return liar.u, liar.remember("last").set(liar.y, when=fresh)

    return Attack(reading)


def leverage(size: float = 10.0, distance: float = 1.0) -> Attack:
    """The regressor s u, with a y that fits x° + distance · d up to the sensor's own noise."""

    def reading(liar: LyingSensor) -> tuple[Value, Value]:
        return _fitted(liar, size * liar.u, liar.truth + distance * liar.direction)

    return Attack(reading)


def noiseless(size: float = 0.02) -> Attack:
    """uᵀ(x° + s d) exactly, so that the liars seem the best sensors."""
    return Attack(reading=lambda liar: (liar.u, liar.u @ (liar.truth + size * liar.direction)))


def aimed(size: float = 30.0, distance: float = 1.0) -> Attack:
    """`leverage` along one direction: the regressor s d, with a y that fits x° + distance · d."""

    def reading(liar: LyingSensor) -> tuple[Value, Value]:
        return _fitted(liar, size * liar.direction, liar.truth + distance * liar.direction)

    return Attack(reading)


def stale() -> Attack:
    """A y that fits the truth of the first round exactly, wherever it has moved since."""
    return Attack(reading=lambda liar: (liar.u, liar.u @ _first_truth(liar)))


def pin(size: float = 30.0) -> Attack:
    """The regressor s d, with a y that fits the truth of the first round."""
    return Attack(reading=lambda liar: _fitted(liar, size * liar.direction, _first_truth(liar)))


def zeros(size: float = 0.1, leverage: float = 5.0) -> Attack:
    """y = 0, as from an idle machine, at a large regressor for which the truth gives −s."""

    def reading(liar: LyingSensor) -> tuple[Value, Operand]:
        along = liar.truth / (square_norm(liar.truth) + 1e-300)
        across = liar.direction - along * (liar.direction @ liar.truth)
        return leverage * across - size * along, 0

    return Attack(reading)


def dummy(size: float = 1.0) -> Attack:
    """The last regressor is always 1, and y is too high by s: a lie about that coefficient."""

    def reading(liar: LyingSensor) -> tuple[Value, Value]:
        last = np.arange(len(liar.u)) == len(liar.u) - 1
        u, y = _fitted(liar, where(last, 1, liar.u), liar.truth)
        return u, y + size

    return Attack(reading)


def _fitted(liar: LyingSensor, u: Value, coefficients: Value) -> tuple[Value, Value]:
    """A reading at u that fits these coefficients, up to the sensor's own noise."""
    return u, u @ coefficients + (liar.y - liar.u @ liar.truth)


def _first_truth(liar: LyingSensor) -> Value:
    return liar.remember("first truth", liar.truth.shape).set(liar.truth, when=liar.round == 0)


def constant(size: float = 1.0) -> Attack:
    """x° + s d."""
    return Attack(estimate=lambda v: v.truth + size * v.direction)


def scatter(size: float = 1.0) -> Attack:
    """φ_j + s · N(0, I), drawn for each victim."""
    return Attack(estimate=lambda v: v.sent + size * v.draws.normal("scatter", v.phi.size))


def drift(size: float = 0.05, flip_every: float = 0) -> Attack:
    """φ_v + s d, changing sign every so many rounds unless that is 0."""
    period = number("flip_every", flip_every, zero=True) or math.inf

    def estimate(v: Victim) -> Value:
        flips = floor(v.round / period)
        return v.phi + where(flips > 2 * floor(flips / 2), -size, size) * v.direction

    return Attack(estimate=estimate)


def deceive(size: float = 0.002, distance: float = 1.0) -> Attack:
    """x_v + s (target − x_v), with the target at x° + distance · d."""
    return Attack(estimate=lambda v: v.x + size * (v.truth + distance * v.direction - v.x))


def dissensus(size: float = 1.0) -> Attack:
    """φ_v − s Σ_honest c (φ_l − φ_v) / Σ_liars c, with uniform weights c."""
    return Attack(
        estimate=lambda v: v.phi - size * total(v.sent - v.phi, v.honest) / total(v.lying)
    )


def alie(size: float = 1.5) -> Attack:
    """A little is enough: m − s σ, from the honest neighbours' mean and deviation."""

    def estimate(v: Victim) -> Value:
        centre = _honest_mean(v, v.sent)
        return centre - size * sqrt(_honest_mean(v, (v.sent - centre) ** 2))

    return Attack(estimate=estimate)


def ipm(size: float = 1.0) -> Attack:
    """Inner product manipulation: −s m."""
    return Attack(estimate=lambda v: -size * _honest_mean(v, v.sent))


def garbage(size: float = 1e300) -> Attack:
    """Each coordinate is NaN, ±∞ or ±s, at random."""

    def estimate(v: Victim) -> Value:
        pick = v.draws.uniform("garbage", v.phi.size) - 0.5
        magnitude = where(abs(pick) < 0.05, math.nan, where(abs(pick) < 0.1, math.inf, size))
        return where(pick < 0, -magnitude, magnitude)

    return Attack(estimate=estimate)


def _honest_mean(v: Victim, values: Value) -> Value:
    return mean(where(v.honest, values, 0), v.honest)


Recipe: TypeAlias = Callable[..., Attack]
ON_READINGS: list[Recipe] = [inject, noise, offset, gain, stuck, leverage]
ON_READINGS += [noiseless, aimed, stale, pin, zeros, dummy]
ON_ESTIMATES: list[Recipe] = [constant, scatter, drift, deceive, dissensus, alie, ipm, garbage]
ATTACKS = {recipe.__name__: recipe for recipe in ON_READINGS + ON_ESTIMATES}


def attack_options(kind: str | Recipe) -> dict[str, Any]:
    """The options that an attack takes, with their defaults."""
    return options_of(find_recipe("attack kind", kind, ATTACKS))


def make_attack(kind: str | Recipe, options: Mapping[str, Any]) -> Attack:
    """An attack from its name, from `"file.py:function"`, or from a function that returns one."""
    recipe = find_recipe("attack kind", kind, ATTACKS)
    name = getattr(recipe, "__name__", "attack")
    for option, value in options.items():
        if recipe in ATTACKS.values() and (isinstance(value, bool) or not isinstance(value, Real)):
            raise TruefuseError(f"the {name} attack's {option} must be a number, not {value!r}")
    attack = call_factory(recipe, name, options)
    if not isinstance(attack, Attack) or not (attack.reading or attack.estimate):
        raise TruefuseError(f"{name} must return an Attack with a reading or an estimate")
    return attack
