"""The arena's worlds, and the central bound in each."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from truefuse.common.arrays import Floats
from truefuse.simulation.scenario.recordings import RecordedRegressors
from truefuse.simulation.scenario.schema import Faults, Scenario, Truth
from truefuse.simulation.scenario.setting import Setting

WANDER = 0.003  # a round's step; at this speed the rivals' step of 0.05 is about their best
RARELY = 0.01
_RECORDED_ROUNDS = 5000  # of regressors, which then repeat under fresh noise


class ArenaWorld(NamedTuple):
    """One seed of the standard setting, or of a variation on it."""

    scenario: Scenario
    setting: Setting

    def central_bound(self, tampered: bool) -> float:
        """The steady MSD of a centre that gets every honest reading, and knows each noise level.

        It is told when the truth jumps, and follows one that wanders by Kalman's filter. If the
        liars' readings are `tampered` with, it gets none of those.
        """
        scenario, setting = self
        kept = np.where(setting.is_liar, not tampered, 1 - scenario.faults.missing)
        variance = 1 / (kept / setting.noise_variance @ self._power())  # by coefficient, one round
        if step := scenario.truth.drift**2:
            return float(np.sum(np.sqrt(step**2 + 4 * step * variance) - step) / 2)
        ages = scenario.rounds - (scenario.truth.jump or 0) - np.arange(scenario.steady_rounds)
        return float(variance.sum() * np.mean(1 / ages))

    def _power(self) -> Floats:
        """(nodes, dim): the mean square of each regressor. No world here correlates them."""
        setting = self.setting
        if not setting.recorded:
            return np.outer(setting.regressor_variance, np.ones_like(setting.truth))
        rows = setting.recorded.rows.reshape(setting.nodes, _RECORDED_ROUNDS, -1)
        return np.asarray((rows**2).mean(axis=1))

    def changed(self, **changes: Any) -> "ArenaWorld":
        return ArenaWorld(structs.replace(self.scenario, **changes), self.setting)


def standard(world: ArenaWorld) -> ArenaWorld:
    return world


def jumping(world: ArenaWorld) -> ArenaWorld:
    """x° becomes −x°, a tenth of the run before the scored rounds."""
    rounds, steady = world.scenario.rounds, world.scenario.steady_rounds
    return world.changed(truth=Truth(jump=rounds - steady - rounds // 10))


def wandering(world: ArenaWorld) -> ArenaWorld:
    return world.changed(truth=Truth(drift=WANDER))


def seldom(world: ArenaWorld) -> ArenaWorld:
    """An honest node has a reading in one round of 40."""
    return world.changed(faults=Faults(missing=39 / 40))


def napping(world: ArenaWorld) -> ArenaWorld:
    """An honest node has no reading for 30% of the time, in gaps of 100 rounds."""
    return world.changed(faults=Faults(missing=0.3, missing_rounds=100))


def partial_views(world: ArenaWorld) -> ArenaWorld:
    """Each node sees one coefficient, so some neighbourhoods must learn another from afar."""
    u, (nodes, dim) = _regressors(world), world.setting.truths.shape
    return _recorded(world, u * np.eye(dim)[np.arange(nodes) % dim, None])


def rare_dummy(world: ArenaWorld) -> ArenaWorld:
    """The last regressor is a switch that is seldom on."""
    u = _regressors(world)
    u[..., -1] = np.random.default_rng([world.scenario.seed, 1]).random(u.shape[:2]) < RARELY
    return _recorded(world, u)


def _regressors(world: ArenaWorld) -> Floats:
    """(nodes, rounds, dim), by the standard setting's law."""
    scenario, setting = world
    shape = (setting.nodes, _RECORDED_ROUNDS, len(setting.truth))
    white = np.random.default_rng([scenario.seed, 0]).normal(size=shape)
    return np.asarray(white * np.sqrt(setting.regressor_variance)[:, None, None])


def _recorded(world: ArenaWorld, u: Floats) -> ArenaWorld:
    nodes, rounds, dim = u.shape
    first, count = rounds * np.arange(nodes), np.full(nodes, rounds)
    recorded = RecordedRegressors(u.reshape(-1, dim), first, count, shared=True)
    return ArenaWorld(world.scenario, replace(world.setting, recorded=recorded))
