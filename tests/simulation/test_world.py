"""Signals and link faults have the laws that they claim."""

import numpy as np
import pytest
from scipy import stats
from simulation_probe import record

from truefuse.maths import total
from truefuse.methods import Method


def unit_noise(**noise):
    experiment, seen = record(rounds=200, noise=noise)
    setting = experiment.setting
    return (seen["y"] - seen["u"] @ setting.truth) / np.sqrt(setting.noise_variance)


@pytest.mark.parametrize(
    ("noise", "law"),
    [
        ({}, stats.norm()),
        ({"kind": "student", "freedom": 2.5}, stats.t(2.5)),
        ({"kind": "stable", "alpha": 2}, stats.norm()),
        ({"kind": "stable", "alpha": 1}, stats.cauchy(scale=0.5**0.5)),
        ({"kind": "stable", "alpha": 1.3}, stats.levy_stable(1.3, 0, scale=0.5**0.5)),
    ],
)
def test_noise_laws(noise, law):
    sample, points = unit_noise(**noise).ravel(), np.array([-20, -4, -1, -0.3, 0.2, 1, 2, 8])
    expected = law.cdf(points)
    spread = np.sqrt(expected * (1 - expected) / sample.size)
    assert (abs((sample[:, None] < points).mean(axis=0) - expected) <= 4.5 * spread + 1e-5).all()


def test_impulses():
    noise = unit_noise(impulses=0.05)
    assert (abs(noise) > 6).mean() == pytest.approx(0.05 * 2 * stats.norm.sf(0.06), rel=0.08)
    assert noise.var() == pytest.approx(1 + 0.05 * 100**2, rel=0.12)


def test_each_run_and_node_has_its_own_noise():
    series = unit_noise().transpose(0, 2, 1).reshape(240, -1)
    assert abs(np.corrcoef(series) - np.eye(240)).max() < 0.4


def test_correlated_regressors_keep_their_variance():
    regressors = {"correlation": 0.7, "persistence": -0.5, "variance": [1, 9]}
    experiment, seen = record(rounds=400, regressors=regressors, truth={"dim": 4})
    u = seen["u"] / np.sqrt(experiment.setting.regressor_variance)[:, None]
    lag = abs(np.subtract.outer(range(4), range(4)))
    np.testing.assert_allclose(np.cov(u.reshape(-1, 4).T), 0.7**lag, atol=0.03)
    assert (u[:, 1:] * u[:, :-1]).mean() == pytest.approx(-0.5, abs=0.02)


def truth_by_round(**truth):
    experiment, seen = record(rounds=300, truth=truth, noise={"variance": 0})
    fitted = (np.linalg.pinv(seen["u"]) @ seen["y"][..., None])[..., 0]
    np.testing.assert_allclose((seen["u"] @ fitted[..., None])[..., 0], seen["y"], atol=1e-9)
    return experiment.setting.truth, fitted


def test_the_truth_jumps():
    first, fitted = truth_by_round(norm=2, jump=100)
    assert np.linalg.norm(first) == pytest.approx(2)
    assert np.allclose(fitted[:, :100], first) and np.allclose(fitted[:, 100:], -first)
    _, fitted = truth_by_round(value=[1, 2, 3], jump=1, jump_to=[0, 5, 0])
    assert np.allclose(fitted[:, 0], [1, 2, 3]) and np.allclose(fitted[:, 1:], [0, 5, 0])


def test_the_truth_drifts_alike_at_every_node_and_otherwise_in_each_run():
    steps = np.diff(truth_by_round(drift=0.01)[1], axis=1)
    assert steps.std() == pytest.approx(0.01, rel=0.04)
    assert abs(np.corrcoef(steps[0].ravel(), steps[1].ravel())[0, 1]) < 0.15


PAIR = {"network": {"links": [[0, 1]]}, "truth": {"dim": 1}, "rounds": 1000}


def from_neighbour(what):
    """A method whose estimate is what it heard from its one neighbour in this round, or zero."""

    def combine(node, phi):
        heard = {"u": node.readings.u, "y": node.readings.y + 0 * node.x, "phi": phi.received}
        return total(heard[what], ~node.is_self)

    return {"name": Method(lambda node: node.own.u, combine), "label": what}


def heard_and_sent(**faults):
    _, seen = record(**PAIR, faults=faults, method=list(map(from_neighbour, ["u", "y", "phi"])))
    heard = [seen[f"x{n}"][:, :, 0, 0] for n in range(3)]
    return heard, [seen["u"][:, :, 1, 0], seen["y"][:, :, 1], seen["u"][:, :, 1, 0]]


def test_readings_and_estimates_are_lost_independently():
    (u, y, phi), sent = heard_and_sent(lost=0.3)
    for heard, original in zip((u, y, phi), sent, strict=True):
        assert ((heard == 0) | (heard == original)).all()
        assert (heard == 0).mean() == pytest.approx(0.3, abs=0.02)
    assert ((u == 0) == (y == 0)).all()
    assert ((y == 0) & (phi == 0)).mean() == pytest.approx(0.09, abs=0.015)


def test_a_late_message_arrives_once_and_only_if_no_fresh_one_does():
    for heard, sent in zip(*heard_and_sent(late=1, delay=3), strict=True):
        assert not heard[:, :3].any()
        np.testing.assert_array_equal(heard[:, 3:], sent[:, :-3])
    for heard, sent in zip(*heard_and_sent(late=0.4), strict=True):
        fresh, stale = heard == sent, heard[:, 1:] == sent[:, :-1]
        assert not (stale & fresh[:, :-1]).any()
        assert [fresh.mean(), stale.mean()] == pytest.approx([0.6, 0.16], abs=0.02)


def test_a_sleeping_node_keeps_its_estimate_and_is_not_heard():
    faults = {"sleep": 0.25, "sleep_rounds": 4}
    _, seen = record(**PAIR, faults=faults, method=["nc-lms", from_neighbour("phi")])
    asleep = np.diff(seen["x0"][..., 0], axis=1, prepend=0) == 0
    assert asleep.mean() == pytest.approx(0.25, abs=0.03)
    spells = asleep[..., 0].reshape(8, -1, 4)
    assert (spells == spells[..., :1]).all()
    awake = ~asleep[..., 0]
    assert ((seen["x1"][:, :, 0, 0] == 0) == asleep[..., 1])[awake].all()
