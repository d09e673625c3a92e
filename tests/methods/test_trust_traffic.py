"""`trust` on a budget of traffic."""

import networkx as nx
import numpy as np
import pytest

import truefuse

BOTH = ["trust", {"name": "trust", "traffic": 0.1}]


def shared_rows(u, y, traffic=0.1):
    """What a lone node sends of its readings, by round."""
    node, sent = truefuse.Node(0, [1], u.shape[1], traffic=traffic), {}
    for t, reading in enumerate(zip(u, y, strict=True)):
        if row := node.share(*reading):
            sent[t] = row
        node.adapt({0: reading})
        node.combine({})
    return sent


def sensor(rounds, seed=0):
    rng = np.random.default_rng(seed)
    u = rng.normal(size=(rounds, 3))
    return u, u.sum(axis=1) + 0.1 * rng.normal(size=rounds)


def test_a_tenth_of_the_rows_hold_what_all_the_readings_say():
    u, y = sensor(2000)
    rows, values = map(np.array, zip(*shared_rows(u, y).values(), strict=True))
    assert len(rows) <= 201
    np.testing.assert_allclose(rows.T @ rows / 2000, u.T @ u / 2000, atol=0.05)
    np.testing.assert_allclose(
        np.linalg.lstsq(rows, values)[0], np.linalg.lstsq(u, y)[0], atol=2e-3
    )
    assert np.std(values - rows.sum(axis=1)) == pytest.approx(0.1, rel=0.2)


def test_a_node_speaks_up_at_a_jump_and_keeps_an_impulse_to_itself():
    u, y = sensor(600)
    y[300] += 100
    y[501:] += 50
    sent = shared_rows(u, y)
    assert max(abs(value - row.sum()) for t, (row, value) in sent.items() if t < 500) < 0.6
    assert [sent[t][1] for t in range(503, 508)] == y[503:508].tolist()


@pytest.mark.slow
def test_a_noiseless_lie_shows_as_soon_on_a_tenth_of_the_traffic():
    attack = {"kind": "noiseless", "size": 0.02}
    full, tenth = truefuse.simulate(runs=8, rounds=2000, seed=102, attack=attack, method=BOTH)
    assert tenth.msd.curve_db[-1] < full.msd.curve_db[-1] + 1.5


def test_a_debt_is_paid_off_without_a_long_silence():
    u, y = sensor(1500)
    y[501:] += 50 * u[501:, 0]
    sent = list(shared_rows(u, y))
    assert np.diff(sent).max() <= 20
    assert len(sent) <= 150


def test_neighbours_that_keep_to_the_budget_keep_their_votes():
    node, sensors = (
        truefuse.Node(0, range(1, 5), 3, traffic=0.03),
        [sensor(90, s) for s in range(5)],
    )
    for t in range(90):
        heard = {v: (u[t], y[t]) for v, (u, y) in enumerate(sensors) if t < 20 or v not in (1, 2)}
        lies = {v: (heard[v][0], heard[v][1] + heard[v][0][0]) for v in (3, 4) if t > 35}
        node.share(*heard[0])
        node.adapt(heard | lies)
        node.combine({})
    assert node.estimate == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("attack", [{"start": 100}, {"flood": True}])
@pytest.mark.slow
def test_liars_are_outvoted_on_a_small_budget(attack):
    method = {"name": "trust", "traffic": 0.03}
    (found,) = truefuse.simulate(runs=8, rounds=900, seed=2, attack=attack, method=method)
    assert found.msd.curve_db[-1] < -44


@pytest.mark.slow
@pytest.mark.parametrize(
    "scenario",
    [
        {"attack": {"kind": "inject", "size": 0.3}},
        {"attack": {"kind": "inject", "size": 0.3, "flood": True}},
        {"noise": {"impulses": 0.05}},
    ],
)
def test_a_tenth_of_the_traffic_costs_little(scenario):
    full, tenth = truefuse.simulate(runs=8, rounds=1000, steady=50, method=BOTH, **scenario)
    assert (full.traffic, tenth.traffic) == pytest.approx((1, 0.1), abs=0.002)
    assert tenth.msd_db < full.msd_db + 1.5


@pytest.mark.slow
@pytest.mark.parametrize(("memory", "reached"), [("auto", -25), (20, -15)])
def test_a_jump_is_followed_on_a_tenth_of_the_traffic(memory, reached):
    method = BOTH[1] | {"memory": memory}
    (found,) = truefuse.simulate(runs=8, rounds=650, truth={"jump": 500}, method=method)
    assert found.msd.curve_db[-1] < reached


@pytest.mark.slow
def test_nodes_driven_by_hand_do_as_replay_does():
    rng, graph = np.random.default_rng(1), nx.cycle_graph(4)
    u = rng.normal(size=(200, 4, 3))
    y = u.sum(axis=2) + 0.1 * rng.normal(size=(200, 4))
    nodes, numbers = [truefuse.Node(v, graph[v], 3, traffic=0.2) for v in graph], 0
    for t in range(200):
        rows = [node.share(u[t, node.id], y[t, node.id]) for node in nodes]
        own = [{n.id: (u[t, n.id], y[t, n.id])} for n in nodes]
        phi = [n.adapt({j: rows[j] for j in n.neighbours} | own[n.id]) for n in nodes]
        x = [node.combine({j: phi[j] for j in node.neighbours}) for node in nodes]
        numbers += sum(
            4 * (r is not None) + 3 * (p is not None) for r, p in zip(rows, phi, strict=True)
        )
    np.testing.assert_allclose(x, truefuse.replay(u, y, graph, traffic=0.2)[-1], atol=1e-9)
    assert numbers / (200 * 4 * 7) == pytest.approx(0.2, abs=0.01)


def test_too_small_a_budget_is_refused_with_the_least_that_works():
    with pytest.raises(truefuse.TruefuseError, match=r"at least 0\.015 in 3 dimensions"):
        truefuse.Node(0, [1], 3, traffic=0.005)
    (least,) = truefuse.simulate(runs=8, rounds=2000, method={"name": "trust", "traffic": 0.015})
    assert least.msd_db < -47


@pytest.mark.parametrize("traffic", [0, -1, 1.5, "half"])
def test_a_bad_budget_is_refused(traffic):
    with pytest.raises(truefuse.TruefuseError, match="traffic must be"):
        truefuse.Node(0, [1], 3, traffic=traffic)
