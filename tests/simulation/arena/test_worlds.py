"""The central bound of each world, against a centre that really has the honest readings."""

from dataclasses import replace

import numpy as np
import pytest

from truefuse import theory
from truefuse.simulation.arena import worlds
from truefuse.simulation.arena.comparison import arena, standard_worlds

(STANDARD,) = standard_worlds(1, 1, 900)


def kalman(world, runs=300):
    """The steady MSD of a filter on drawn readings, which restarts when the truth jumps."""
    (scenario, setting), rng = world, np.random.default_rng(0)
    honest, drift = ~setting.is_liar, scenario.truth.drift
    deviation = np.sqrt(setting.noise_variance[honest])[:, None]
    information, error, squares = 1e-9 * np.eye(3), np.zeros((3, runs)), []
    for t in range(scenario.truth.jump or 0, scenario.rounds):
        u = rng.normal(size=(30, 3)) * np.sqrt(setting.regressor_variance)[:, None]
        u = setting.recorded.rows_at(1, 0, np.array([t]))[0] if setting.recorded else u
        u = u[honest] / deviation * (rng.random((25, 1)) >= scenario.faults.missing)
        error += drift * rng.normal(size=error.shape)
        information = np.linalg.inv(np.linalg.inv(information) + drift**2 * np.eye(3)) + u.T @ u
        error += np.linalg.solve(information, u.T @ (rng.normal(size=(25, runs)) - u @ error))
        squares.append((error**2).sum(axis=0).mean())
    return np.mean(squares[-scenario.steady_rounds :])


@pytest.mark.parametrize(
    "world", ["standard", "jumping", "wandering", "seldom", "partial_views", "rare_dummy"]
)
def test_the_bound_is_what_a_centre_reaches(world):
    varied = getattr(worlds, world)(STANDARD)
    assert varied.central_bound(tampered=True) == pytest.approx(kalman(varied), rel=0.2)


def test_in_the_standard_setting_it_is_the_theorys():
    setting = STANDARD.setting
    variances = setting.regressor_variance, setting.noise_variance
    expected = theory.central_bound(*variances, 3, np.arange(601, 901)).mean()
    assert STANDARD.central_bound(tampered=False) == pytest.approx(expected)
    lone = STANDARD._replace(setting=replace(setting, captured=[np.arange(29)]))
    assert lone.central_bound(tampered=True) > 10 * expected


def test_each_world_reaches_the_methods():
    columns = ["none", "jump", "wander", "partial"]
    found = arena(["diffusion-rls label=rls"], ["nc-lms"], columns, 1, 1, 600)
    assert found["rls", "none"].gap_db < 3
    assert min(found["rls", moving].gap_db for moving in ("jump", "wander")) > 10
    # A node on its own never learns the two thirds of x° that it does not see.
    assert found["nc-lms", "partial"].msd_db == pytest.approx(10 * np.log10(2 / 3), abs=0.1)
