"""Each attack against a plain NumPy transcription of its definition."""

import math
from pathlib import Path

import numpy as np
import pytest
from simulation_probe import record

from truefuse import TruefuseError
from truefuse.maths import total
from truefuse.methods import Method
from truefuse.simulation.attacks import Attack
from truefuse.simulation.simulate import simulate


@pytest.mark.parametrize(
    ("kind", "lie"),
    [
        ("inject", lambda u, y, x, d: (u, y + 2.5 * u @ d)),
        ("offset", lambda u, y, x, d: (u, y + 2.5)),
        ("gain", lambda u, y, x, d: (u, 2.5 * y)),
        ("leverage", lambda u, y, x, d: (2.5 * u, 2.5 * u @ (x + d) + (y - u @ x))),
        ("noiseless", lambda u, y, x, d: (u, u @ (x + 2.5 * d))),
        ("aimed", lambda u, y, x, d: (2.5 * d, 2.5 * d @ (x + d) + (y - u @ x))),
        ("zeros", lambda u, y, x, d: (5 * (d - x * (d @ x)) - 2.5 * x, 0)),
        (
            "dummy",
            lambda u, y, x, d: (u * [1, 1, 0] + [0, 0, 1], y + (1 - u[..., 2]) * x[2] + 2.5),
        ),
    ],
)
def test_false_readings_between_start_and_end(kind, lie):
    experiment, seen = record(rounds=12, attack={"kind": kind, "size": 2.5, "start": 3, "end": 9})
    setting, u, y = experiment.setting, seen["u"].copy(), seen["y"].copy()
    told = np.s_[:, 3:9, setting.liars]
    u[told], y[told] = lie(u[told], y[told], setting.truth, setting.direction)
    np.testing.assert_allclose(seen["sent_u"], u, atol=1e-12)
    np.testing.assert_allclose(seen["sent_y"], y, atol=1e-12)


def test_stale_and_pinning_liars_hold_the_first_truth():
    for attack in ("stale", "pin"):
        experiment, seen = record(rounds=12, attack=attack, truth={"jump": 4})
        setting = experiment.setting
        u, y = (seen[name][:, :, setting.liars] for name in ("sent_u", "sent_y"))
        np.testing.assert_allclose(y, u @ setting.truth, atol=1e-12 if attack == "stale" else 1)
    assert np.allclose(u, 30 * setting.direction)


def test_only_honest_nodes_miss_readings_and_in_spells():
    faults = {"missing": 0.3, "missing_rounds": 10}
    experiment, seen = record(rounds=400, attack="inject", faults=faults, method=["dlms", "oracle"])
    gaps, liars = np.isnan(seen["sent_y"]), experiment.setting.is_liar
    assert not gaps[..., liars].any()
    assert gaps[..., ~liars].mean() == pytest.approx(0.3, abs=0.02)
    assert np.diff(gaps[..., ~liars], axis=1).mean() == pytest.approx(2 * 0.3 * 0.7 / 10, rel=0.1)
    assert np.isfinite([seen["x0"], seen["x1"]]).all()


def test_each_named_node_lies_with_its_own_probability_and_independently():
    attack = {"kind": "noise", "size": 2, "nodes": [9, 2, 20], "probability": [0.2, 0.5, 1]}
    _, seen = record(rounds=1000, attack=attack)
    lie = seen["sent_y"] - seen["y"]
    expected = np.zeros(30)
    expected[[9, 2, 20]] = 0.2, 0.5, 1
    np.testing.assert_allclose((lie != 0).mean(axis=(0, 1)), expected, atol=0.02)
    assert ((lie[..., 9] != 0) & (lie[..., 2] != 0)).mean() == pytest.approx(0.1, abs=0.015)
    assert lie[..., 20].std() == pytest.approx(2, rel=0.04)


@pytest.mark.parametrize("start", [0, 5])
def test_a_stuck_sensor_repeats_its_last_honest_reading(start):
    experiment, seen = record(rounds=12, attack={"kind": "stuck", "start": start})
    liars = experiment.setting.liars
    assert (seen["sent_y"][:, start:, liars] == seen["y"][:, [max(start - 1, 0)]][..., liars]).all()


def test_attacks_combine_in_order_with_draws_of_their_own():
    experiment, seen = record(rounds=4, attack=[{"kind": "offset"}, {"kind": "gain", "size": 3}])
    liars = experiment.setting.liars
    assert len(liars) == 5
    np.testing.assert_allclose(seen["sent_y"][..., liars], 3 * (seen["y"][..., liars] + 1))
    _, seen = record(rounds=300, attack=[{"kind": "noise", "size": 1}] * 2)
    assert (seen["sent_y"] - seen["y"])[..., liars].var() == pytest.approx(2, rel=0.06)


FORGERIES = {
    "constant": lambda x, phi, honest, liars, truth, d, t: truth + 0.3 * d,
    "drift": lambda x, phi, honest, liars, truth, d, t: phi + 0.3 * d * (-1) ** (t // 4),
    "deceive": lambda x, phi, honest, liars, truth, d, t: x + 0.3 * (truth + d - x),
    "dissensus": lambda x, phi, honest, liars, *_: phi - 0.3 * (honest - phi).sum(0) / liars,
    "alie": lambda x, phi, honest, *_: honest.mean(0) - 0.3 * honest.std(0),
    "ipm": lambda x, phi, honest, *_: -0.3 * honest.mean(0),
}


@pytest.mark.parametrize("kind", FORGERIES)
def test_forged_estimates(kind):
    attack = {"kind": kind, "size": 0.3} | ({"flip_every": 4} if kind == "drift" else {})
    experiment, seen = record(rounds=15, attack=attack, method=["dlms", "oracle"])
    setting, x = experiment.setting, np.zeros((30, 3))
    for t, (u, y) in enumerate(zip(seen["u"][1], seen["y"][1], strict=True)):
        phi = x + 0.05 * u * (y - (u * x).sum(1))[:, None]
        for v in range(30):
            honest = phi[[v, *(j for j in setting.graph[v] if j not in setting.liars)]]
            count = setting.graph.degree[v] + 1 - len(honest)
            known = (x[v], phi[v], honest, count, setting.truth, setting.direction, t)
            x[v] = np.mean([*honest, *(FORGERIES[kind](*known) for _ in range(count))], axis=0)
        np.testing.assert_allclose(seen["x0"][1, t], x, atol=1e-12)
    _, other = record(rounds=15, attack={"kind": "garbage"}, method="oracle")
    np.testing.assert_array_equal(seen["x1"], other["x0"])


def test_scatter_is_drawn_for_each_victim():
    listener = Method(
        lambda node: 0 * node.x + 5, lambda node, phi: total(phi.received, ~node.is_self)
    )
    attack = {"kind": "scatter", "size": 2, "nodes": [0]}
    _, seen = record(
        rounds=300, network={"links": [[0, 1], [0, 2]]}, attack=attack, method=listener
    )
    one, other = seen["x0"][:, :, 1].ravel(), seen["x0"][:, :, 2].ravel()
    assert [one.mean(), one.std()] == pytest.approx([5, 2], abs=0.1)
    assert abs(np.corrcoef(one, other)[0, 1]) < 0.05


@pytest.mark.parametrize("kind", ["constant", "offset"])
@pytest.mark.parametrize("size", [math.nan, math.inf])
def test_what_is_not_finite_is_left_out(kind, size):
    result = simulate(runs=8, rounds=400, attack={"kind": kind, "size": size}, method="dlms")
    assert result[0].msd_db < -30


def test_lies_that_overflow_together_are_left_out():
    attacks = [{"kind": "gain", "size": 1e25}] * 13
    assert simulate(runs=8, rounds=400, attack=attacks, method="dlms")[0].msd_db < -30


def test_huge_forgeries_defeat_an_average_but_not_a_median():
    methods = ["dlms", {"name": "diffusion", "combiner": "median"}]
    result = simulate(runs=8, rounds=400, attack="garbage", method=methods)
    assert result[0].status == "diverged" and "attack" in result[0].advice
    assert result[1].status == "ok"


def test_the_example_attack_creeps():
    kind = f"{Path(__file__).parents[2] / 'examples' / 'creeping_attack.py'}:creep"
    experiment, seen = record(rounds=20, attack={"kind": kind, "rate": 0.1, "start": 5})
    liar, direction = experiment.setting.liars[0], experiment.setting.direction
    size = (seen["sent_y"] - seen["y"])[0, :, liar] / (seen["u"][0, :, liar] @ direction)
    np.testing.assert_allclose(size, np.clip(0.1 * (np.arange(20) - 4), 0, 1), atol=1e-9)


def test_ones_own_attack_may_lie_in_both_ways_and_remember_each_victim():
    def both():
        def estimate(v):
            first = v.remember("first", v.phi.shape)
            return first.set(v.phi, when=v.round == 0)

        return Attack(lambda liar: (liar.u, 0), estimate)

    result = simulate(runs=8, rounds=300, attack={"kind": both}, method=["dlms", "oracle"])
    assert result[0].msd_db > -10 > -30 > result[1].msd_db


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (lambda: 3, "must return an Attack"),
        (lambda: Attack(reading=lambda liar: liar.y + 1), r"must return the pair \(u, y\)"),
        (lambda: Attack(lambda liar: (liar.u, liar.u)), "shape"),
        (lambda: Attack(lambda liar: (liar.u, liar.nothing)), r"test_attacks.py, line \d+"),
        (lambda: Attack(estimate=lambda v: v.phi if v.round > 3 else v.x), "cannot branch"),
    ],
)
def test_a_mistake_in_ones_own_attack_is_one_line(recipe, message):
    with pytest.raises(TruefuseError, match=message):
        simulate(attack={"kind": recipe}, method="dlms")
