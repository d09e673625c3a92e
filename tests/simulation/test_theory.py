import networkx as nx
import numpy as np
import pytest

from truefuse import TruefuseError, replay
from truefuse.simulation import theory
from truefuse.simulation.simulate import simulate

TRUTH = np.array([0.6, -0.8, 0.0])
KITE = nx.Graph([(0, 1), (1, 2), (2, 0), (2, 3)])
SIGNAL, NOISE = np.array([0.8, 1.2, 1.0, 0.9]), np.array([0.01, 0.05, 0.02, 0.03])


def decibels(value):
    return 10 * np.log10(value)


def plain_weights(graph, rule):
    size = {v: graph.degree(v) + 1 for v in graph}
    weights = np.zeros((len(graph), len(graph)))
    for v in graph:
        for j in graph[v]:
            weights[j, v] = 1 / (size[v] if rule == "uniform" else max(size[v], size[j]))
        weights[v, v] = 1 - weights[:, v].sum()
    return weights


def plain_simulation(weights, step, rounds, shift, probability, runs=4000):
    """Each node's MSD after each round, from NumPy alone."""
    rng = np.random.default_rng(5)
    x, msd = np.zeros((runs, 4, 3)), []
    for _ in range(rounds):
        u = rng.normal(size=x.shape) * np.sqrt(SIGNAL)[:, None]
        y = u @ TRUTH + rng.normal(size=(runs, 4)) * np.sqrt(NOISE)
        y += (rng.random((runs, 4)) < probability) * (u @ shift)
        x = weights.T @ (x + step * u * (y - (u * x).sum(-1))[..., None])
        msd.append(((x - TRUTH) ** 2).sum(-1).mean(0))
    return np.array(msd)


@pytest.mark.parametrize("rule", ["uniform", "metropolis"])
def test_weights_are_equations_8_and_9(rule):
    graph = nx.gnp_random_graph(12, 0.3, seed=2)
    assert theory.weight_matrix(graph, rule).toarray() == pytest.approx(plain_weights(graph, rule))


@pytest.mark.parametrize("probability", [[0, 0, 0, 0], [0, 0.6, 0, 1]])
@pytest.mark.parametrize(
    ("method", "rule"), [("nc-lms", "uniform"), ("dlms", "uniform"), ("dlms", "metropolis")]
)
def test_msd_follows_a_plain_simulation(method, rule, probability):
    shift = np.array([0.5, 0.3, -1.0])
    weights = plain_weights(KITE, rule) if method == "dlms" else np.eye(4)
    simulated = plain_simulation(weights, 0.1, 120, shift, probability)
    setting = {"step": 0.1, "method": method, "weights": rule}
    setting |= {"shift": shift, "probability": probability}
    curve = theory.transient_msd(KITE, SIGNAL, NOISE, TRUTH, 120, **setting)
    steady = theory.steady_msd(KITE, SIGNAL, NOISE, 3, **setting)
    assert abs(decibels(curve / simulated)).max() < 0.4
    assert abs(decibels(steady / simulated[80:].mean(0))).max() < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_the_curve_ends_at_the_steady_state(seed):
    rng = np.random.default_rng(seed)
    graph = nx.gnp_random_graph(9, 0.3, seed=seed)  # some are not connected
    signal, noise = rng.uniform(0.5, 2, 9), rng.uniform(0, 0.1, 9)
    attack = {"shift": rng.normal(size=3), "probability": rng.random(9) * (rng.random(9) < 0.3)}
    curve = theory.transient_msd(graph, signal, noise, TRUTH, 800, **attack)
    assert theory.steady_msd(graph, signal, noise, 3, **attack) == pytest.approx(curve[-1], 1e-5)


def test_a_lone_filter_has_the_textbook_error_and_bound():
    lone = nx.empty_graph(1)
    expected = 0.05 * 3 * 0.02 / (2 - 0.05 * 1.5 * 5)
    assert theory.steady_msd(lone, 1.5, 0.02, 3) == pytest.approx([expected])
    assert theory.mean_square_bound(lone, 1.5, 3) == pytest.approx(2 / (5 * 1.5))


def test_mean_square_bound_of_a_complete_graph():
    # Every node holds the same estimate: LMS on a batch of V readings.
    bound = theory.mean_square_bound(nx.complete_graph(10), 2.0, 3)
    assert bound == pytest.approx(2 / (2.0 * (1 + 4 / 10)))


@pytest.mark.parametrize("method", ["nc-lms", "dlms"])
@pytest.mark.parametrize("graph", [nx.path_graph(2), nx.star_graph(5), nx.cycle_graph(8)])
def test_mean_square_bound_parts_decay_from_growth(graph, method):
    signal = np.linspace(0.5, 2, len(graph))
    bound = theory.mean_square_bound(graph, signal, 3, method)
    below, above = (
        theory.transient_msd(graph, signal, 0, TRUTH, 1000, share * bound, method)[-1].max()
        for share in (0.99, 1.01)
    )
    assert below < 1e-3
    assert above > 1e3
    assert np.isfinite(theory.steady_msd(graph, signal, 0.1, 3, 0.99 * bound, method)).all()
    assert np.isinf(theory.steady_msd(graph, signal, 0.1, 3, 1.01 * bound, method)).any()


def test_step_bound_is_set_by_the_strongest_neighbourhood():
    assert theory.step_bound(KITE, SIGNAL) == pytest.approx(1 / SIGNAL[:3].mean())
    assert theory.step_bound(KITE, SIGNAL, shared=False) == pytest.approx(1 / 1.2)


def test_bias_is_the_long_mean_of_a_replay():
    rng = np.random.default_rng(1)
    shift, probability = np.array([3.0, 0, -1]), np.array([0, 0, 0, 0.7])
    u = rng.normal(size=(60_000, 4, 3)) * np.sqrt(SIGNAL)[:, None]
    y = u @ TRUTH + (rng.random((60_000, 4)) < probability) * (u @ shift)
    measured = replay(u, y, KITE, "dlms")[500:].mean(0) - TRUTH
    assert theory.bias(KITE, SIGNAL, shift, probability) == pytest.approx(measured, abs=0.015)


def test_central_bound_is_that_of_the_drawn_readings():
    rng = np.random.default_rng(2)
    probability = np.array([0, 1, 0.5, 0])
    u = rng.normal(size=(5000, 4, 3)) * np.sqrt(SIGNAL / NOISE)[:, None]
    kept = u[rng.random((5000, 4)) >= probability]
    expected = np.trace(np.linalg.inv(kept.T @ kept))
    assert theory.central_bound(SIGNAL, NOISE, 3, 5000, probability) == pytest.approx(
        expected, 0.03
    )


def test_large_graphs_are_served_or_refused():
    ring = nx.cycle_graph(5000)
    assert theory.step_bound(ring, 2) == pytest.approx(0.5)
    assert theory.mean_square_bound(ring, 1, 3, "nc-lms") == pytest.approx(0.4)
    assert theory.bias(ring, 1, [1.0], 1) == pytest.approx(1)
    with pytest.raises(TruefuseError, match="at most 300 nodes"):
        theory.steady_msd(ring, 1, 0.01, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "au-dlms"}, "exact theory"),
        ({"regressor_variance": [1, 2]}, "one number or 4"),
        ({"noise_variance": -1}, "noise_variance"),
        ({"noise_variance": np.nan}, "noise_variance"),
        ({"probability": 0.5}, "needs a shift"),
        ({"probability": 2, "shift": TRUTH}, "at most 1"),
        ({"shift": [1, 2]}, "shift has shape"),
        ({"rounds": 2.5}, "whole number"),
        ({"step": 0}, "step"),
    ],
)
def test_bad_input_is_named(change, message):
    given = {"regressor_variance": 1, "noise_variance": 0.1, "truth": TRUTH, "rounds": 5}
    with pytest.raises(TruefuseError, match=message):
        theory.transient_msd(KITE, **given | change)


@pytest.mark.parametrize(
    "network",
    [{"kind": "standard"}, {"kind": "ring", "nodes": 12}, {"kind": "grid", "nodes": 20}],
    ids=lambda network: network["kind"],
)
def test_theory_is_within_three_tenths_of_a_decibel_of_2000_runs(network):
    methods = ["nc-lms", "dlms", {"name": "dlms", "weights": "metropolis"}]
    result = simulate({"runs": 2000, "rounds": 300, "network": network, "method": methods})
    setting = result.setting
    world = (setting.graph, setting.regressor_variance, setting.noise_variance)
    for method in result:
        curve = theory.transient_msd(
            *world, setting.truth, 300, method=method.name, **method.options
        )
        steady = theory.steady_msd(*world, 3, method=method.name, **method.options)
        assert abs(decibels(curve.mean(1)) - method.msd.curve_db).max() < 0.3
        assert abs(decibels(steady) - method.msd.nodes_db).max() < 0.3
