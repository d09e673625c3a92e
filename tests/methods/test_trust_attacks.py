"""`trust` in the standard setting, on a few seeds; the benchmark takes twenty, and more cases."""

import numpy as np
import pytest

import truefuse

SHORT = [{"name": "trust", "memory": 20}, "oracle"]


def results(**scenario):
    return [truefuse.simulate(seed=seed, runs=8, diagnose=False, **scenario) for seed in (1, 2, 3)]


@pytest.mark.parametrize(
    ("attack", "limit"),
    [
        ({"kind": "inject", "size": 0.1}, 2),
        ({"kind": "inject", "size": 1, "probability": 0.2}, 2),
        ({"kind": "leverage", "size": 100}, 2),
        ({"kind": "drift", "size": 0.025}, 3),
        ({"kind": "constant", "start": 600}, 3),
        ({"kind": "garbage"}, 3),
    ],
)
@pytest.mark.slow
def test_a_short_memory_stays_near_the_oracle(attack, limit):
    found = results(rounds=800, attack=attack, method=SHORT)
    assert np.mean([ours.msd_db - oracle.msd_db for ours, oracle in found]) < limit


@pytest.mark.slow
def test_the_default_nears_the_central_bound_and_follows_a_jump():
    attack = {"kind": "inject", "size": 0.3}
    gaps = []
    for result in results(rounds=2150, truth={"jump": 2000}, attack=attack, method="trust"):
        setting, curve = result.setting, result[0].msd.curve_db
        information = (setting.regressor_variance / setting.noise_variance)[~setting.is_liar].sum()
        gaps.append(curve[1999] - 10 * np.log10(3 / (2000 * information)))
        assert curve[-1] < -25
    assert 0 < np.mean(gaps) < 10
