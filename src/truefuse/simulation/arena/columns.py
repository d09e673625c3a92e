"""The arena's columns: each attack, with its world and the sizes that the search tries."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

import numpy as np

from truefuse.common.plugins import load_function
from truefuse.engine.machine import LANES
from truefuse.maths import as_value
from truefuse.simulation.arena import worlds
from truefuse.simulation.arena.worlds import ArenaWorld
from truefuse.simulation.attacks import (
    ATTACKS,
    Attack,
    AttackerKnowledge,
    Recipe,
    attack_options,
    make_attack,
)

PROBABILITIES = (1.0, 0.5, 0.1)
STRIDE = 3  # the search tries every third size; the sizes around the worst are then scored
_SIZE_COUNT = STRIDE * (LANES - 1) + 1


@dataclass(frozen=True, eq=False)
class AttackColumn:
    label: str
    recipe: Recipe | None  # None for no attack
    sizes: Sequence[float] = ()  # in order; none if it has no size
    options: Mapping[str, Any] = field(default_factory=dict)
    late: bool = False  # it behaves until the steady rounds begin
    world: Callable[[ArenaWorld], ArenaWorld] = worlds.standard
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


def _log_spaced(low: float, high: float) -> list[float]:
    return [float(f"{size:.2g}") for size in np.geomspace(low, high, _SIZE_COUNT)]


def _column(kind: str, sizes: Sequence[float] = ()) -> AttackColumn:
    return AttackColumn(kind, ATTACKS[kind], sizes)


_GAINS = [-100, -30, -10, -3, -1, -0.3, 0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95]
_GAINS += [1.05, 1.1, 1.2, 1.4, 2, 3, 10, 30, 100]

_LIES = _log_spaced(0.01, 100)
_FORGERIES = _log_spaced(0.003, 100)
_LEVERAGES = _log_spaced(0.1, 1000)

NO_ATTACK = AttackColumn("none", None)
_BY_HEADING = {
    "": [NO_ATTACK],
    "false readings": [
        _column("inject", _LIES),
        _column("noise", _LIES),
        _column("offset", _LIES),
        _column("gain", _GAINS),
        _column("stuck"),
        _column("leverage", _LIES),
        _column("aimed", _LEVERAGES),
        _column("noiseless", _log_spaced(0.001, 10)),
        _column("zeros", _log_spaced(0.003, 30)),
    ],
    "forged estimates": [
        _column("constant", _FORGERIES),
        AttackColumn("late-constant", ATTACKS["constant"], _FORGERIES, late=True),
        _column("scatter", _FORGERIES),
        _column("drift", _log_spaced(0.0003, 10)),
        AttackColumn(
            "flipping-drift", ATTACKS["drift"], _log_spaced(0.0003, 10), {"flip_every": 50}
        ),
        _column("deceive", _log_spaced(0.0001, 1)),
        _column("dissensus", _LIES),
        _column("alie", _log_spaced(0.1, 100)),
        _column("ipm", _LIES),
        _column("garbage", _log_spaced(1, 1e300)),
    ],
    "a moving truth": [
        AttackColumn("jump", None, world=worlds.jumping),
        AttackColumn("jump-stale", ATTACKS["stale"], world=worlds.jumping),
        AttackColumn("jump-pin", ATTACKS["pin"], _LEVERAGES, world=worlds.jumping),
        AttackColumn("wander", None, world=worlds.wandering),
        AttackColumn("wander-inject", ATTACKS["inject"], _LIES, world=worlds.wandering),
    ],
    "scarce honest data": [
        AttackColumn("partial", None, world=worlds.partial_views),
        AttackColumn(
            "partial-constant", ATTACKS["constant"], _FORGERIES, world=worlds.partial_views
        ),
        AttackColumn("rare-dummy", ATTACKS["dummy"], _LIES, world=worlds.rare_dummy),
        AttackColumn("seldom-inject", ATTACKS["inject"], _LIES, world=worlds.seldom),
        AttackColumn("nap-inject", ATTACKS["inject"], _LIES, world=worlds.napping),
    ],
}
COLUMNS = [replace(one, heading=title) for title, some in _BY_HEADING.items() for one in some]


def users_column(given: str | Recipe) -> AttackColumn:
    """A user's attack, from `"file.py:function"` or the function."""
    recipe = given if callable(given) else load_function(given)
    label = PurePath(given).name if isinstance(given, str) else recipe.__name__
    return AttackColumn(
        label, recipe, _log_spaced(0.001, 100) if "size" in attack_options(recipe) else ()
    )
