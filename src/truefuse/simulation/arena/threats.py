"""The arena's columns: each attack, with its world and the sizes that the search tries."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

import numpy as np

from truefuse.common.plugins import load_function
from truefuse.engine.machine import LANES
from truefuse.maths import as_value
from truefuse.simulation.arena import grounds
from truefuse.simulation.arena.grounds import Ground
from truefuse.simulation.attacks import (
    ATTACKS,
    Attack,
    AttackerKnowledge,
    Recipe,
    attack_options,
    make_attack,
)

PROBABILITIES = (1.0, 0.5, 0.1)
STRIDE = 3  # the search tries every third size, and the scoring those around the worst
_RUNGS = STRIDE * (LANES - 1) + 1


@dataclass(frozen=True, eq=False)
class Threat:
    label: str
    recipe: Recipe | None  # None for no attack
    sizes: Sequence[float] = ()  # in order; none if it has no size
    options: Mapping[str, Any] = field(default_factory=dict)
    late: bool = False  # it behaves until the steady rounds begin
    world: Callable[[Ground], Ground] = grounds.standard
    heading: str = ""

    @property
    def tampers(self) -> bool:
        return bool(self.recipe and make_attack(self.recipe, self.options).reading)

    def in_lanes(self, sizes: Sequence[float]) -> Callable[[], Attack]:
        """The attack with another size in each run of a pack, so that one pack tries them all."""
        recipe = self.recipe
        assert recipe is not None
        plain = make_attack(recipe, self.options)
        if not sizes:
            return lambda: plain

        def sized(liar: AttackerKnowledge) -> Attack:
            size = (as_value(np.arange(len(sizes), dtype=float)) == liar.draws.run) @ as_value(
                np.array(sizes)
            )
            return recipe(size=size, **self.options)

        def lie(part: str) -> Any:
            return getattr(plain, part) and (lambda liar: getattr(sized(liar), part)(liar))

        return lambda: Attack(lie("reading"), lie("estimate"))


def _ladder(low: float, high: float) -> list[float]:
    return [float(f"{size:.2g}") for size in np.geomspace(low, high, _RUNGS)]


def _threat(kind: str, sizes: Sequence[float] = ()) -> Threat:
    return Threat(kind, ATTACKS[kind], sizes)


_GAINS = [-100, -30, -10, -3, -1, -0.3, 0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95]
_GAINS += [1.05, 1.1, 1.2, 1.4, 2, 3, 10, 30, 100]

_LIES = _ladder(0.01, 100)
_FORGERIES = _ladder(0.003, 100)
_LEVERS = _ladder(0.1, 1000)

NO_ATTACK = Threat("none", None)
_BY_HEADING = {
    "": [NO_ATTACK],
    "false readings": [
        _threat("inject", _LIES),
        _threat("noise", _LIES),
        _threat("offset", _LIES),
        _threat("gain", _GAINS),
        _threat("stuck"),
        _threat("leverage", _LIES),
        _threat("aimed", _LEVERS),
        _threat("noiseless", _ladder(0.001, 10)),
        _threat("zeros", _ladder(0.003, 30)),
    ],
    "forged estimates": [
        _threat("constant", _FORGERIES),
        Threat("late-constant", ATTACKS["constant"], _FORGERIES, late=True),
        _threat("scatter", _FORGERIES),
        _threat("drift", _ladder(0.0003, 10)),
        Threat("flipping-drift", ATTACKS["drift"], _ladder(0.0003, 10), {"flip_every": 50}),
        _threat("deceive", _ladder(0.0001, 1)),
        _threat("dissensus", _LIES),
        _threat("alie", _ladder(0.1, 100)),
        _threat("ipm", _LIES),
        _threat("garbage", _ladder(1, 1e300)),
    ],
    "a moving truth": [
        Threat("jump", None, world=grounds.jumping),
        Threat("jump-stale", ATTACKS["stale"], world=grounds.jumping),
        Threat("jump-pin", ATTACKS["pin"], _LEVERS, world=grounds.jumping),
        Threat("wander", None, world=grounds.wandering),
        Threat("wander-inject", ATTACKS["inject"], _LIES, world=grounds.wandering),
    ],
    "scarce honest data": [
        Threat("partial", None, world=grounds.partial_views),
        Threat("partial-constant", ATTACKS["constant"], _FORGERIES, world=grounds.partial_views),
        Threat("rare-dummy", ATTACKS["dummy"], _LIES, world=grounds.rare_dummy),
        Threat("seldom-inject", ATTACKS["inject"], _LIES, world=grounds.seldom),
        Threat("nap-inject", ATTACKS["inject"], _LIES, world=grounds.napping),
    ],
}
THREATS = [replace(one, heading=title) for title, some in _BY_HEADING.items() for one in some]


def guest_threat(given: str | Recipe) -> Threat:
    """A user's attack, from `"file.py:function"` or the function."""
    recipe = given if callable(given) else load_function(given)
    label = PurePath(given).name if isinstance(given, str) else recipe.__name__
    return Threat(label, recipe, _ladder(0.001, 100) if "size" in attack_options(recipe) else ())
