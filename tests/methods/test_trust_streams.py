"""`trust` on awkward streams: it stays finite, and is right wherever the data decide."""

import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import truefuse
from truefuse.engine.stream import Stream
from truefuse.methods import make_method

pytestmark = pytest.mark.slow

RING = nx.circulant_graph(10, [1, 2])
TRUTH = np.array([0.8, -0.5, 0.3])
NOISE = 0.1
every_memory = pytest.mark.parametrize("memory", ["auto", 20, math.inf])


def regressors(seed, rounds):
    rng = np.random.default_rng(seed)
    return rng, rng.normal(size=(rounds, 10, 3))


def readings(rng, u, truth=TRUTH, noise=NOISE):
    return u @ truth + noise * rng.normal(size=u.shape[:2])


def misfit(estimates, u, truth=TRUTH):
    """The worst node's error in predicting the last rounds, in units of the noise."""
    assert np.isfinite(estimates).all()
    errors = np.einsum("tjm,tvm->tvj", u[-50:], estimates[-50:] - truth)
    return np.sqrt((errors**2).mean(axis=(0, 2))).max() / NOISE


@every_memory
def test_units_change_only_the_first_rounds(memory):
    rng, u = regressors(0, 400)
    y = readings(rng, u)
    y[:, 0] += 3 * u[:, 0, 1]
    of_u, of_y = np.array([1e-6, 1.0, 1e6]), 1e-5
    plain = truefuse.replay(u, y, RING, memory=memory)
    scaled = truefuse.replay(u * of_u, y * of_y, RING, memory=memory)
    errors = [np.mean((x[200:] - TRUTH) ** 2) for x in (scaled * of_u / of_y, plain)]
    assert abs(10 * np.log10(errors[0] / errors[1])) < 2


@every_memory
def test_all_zero_rows_are_a_pause(memory):
    rng, u = regressors(1, 300)
    y = readings(rng, u)
    gap = np.zeros((20_000, 10, 3))
    paused = (
        np.concatenate([u[:200], gap, u[200:]]),
        np.concatenate([y[:200], gap[..., 0], y[200:]]),
    )
    estimates = truefuse.replay(*paused, RING, memory=memory)
    assert np.abs(estimates[200:] - TRUTH).max() < 0.06
    np.testing.assert_allclose(estimates[-1], truefuse.replay(u, y, RING, memory=memory)[-1])


@every_memory
@pytest.mark.parametrize("lie", [0, 1e-3, 5])
def test_no_noise_gives_the_exact_answer(memory, lie):
    rng, u = regressors(2, 1500)
    y = readings(rng, u, noise=0)
    y[:, 4] += lie
    error = np.abs(truefuse.replay(u, y, RING, memory=memory)[-1] - TRUTH).max()
    assert error < (1e-4 if lie and memory == math.inf else 1e-9)


@every_memory
@pytest.mark.parametrize("order", [[0, 1, 2], [1, 2, 0]])
@pytest.mark.parametrize("unset_clock", [False, True])
def test_a_unix_time_as_regressor(memory, order, unset_clock):
    rng, u = regressors(3, 1000)
    u[..., 0], u[..., 1] = 1, 1.8e9 + np.arange(1000.0)[:, None]
    truth = np.array([2 - 1.8e9 * 0.01, 0.01, 0.3])
    y, told = readings(rng, u, truth), u.copy()
    told[:, 6, 1] -= 1.8e9 * unset_clock
    estimates = truefuse.replay(told[..., order], y, RING, memory=memory)
    assert misfit(estimates, u[..., order], truth[order]) < 0.35
    assert estimates[-1, :, order.index(1)] == pytest.approx(0.01, rel=0.15)


@every_memory
@pytest.mark.parametrize("level", [0, 1, 273.15])
@pytest.mark.parametrize("stagger", [0, 20])
def test_a_regressor_that_first_changes_late(memory, level, stagger):
    rng, u = regressors(4, 3500)
    u[..., 0] = 1
    still = np.arange(3500)[:, None] < 3000 + stagger * np.arange(10)
    u[..., 2] = np.where(still, level, level + u[..., 2])
    truth = np.array([0.8, -0.5, 30])
    estimates = truefuse.replay(u, readings(rng, u, truth), RING, memory=memory)
    assert misfit(estimates[:3000], u[:3000], truth) < 0.3
    assert misfit(estimates, u, truth) < 0.3


@every_memory
def test_collinear_regressors(memory):
    rng, u = regressors(5, 5000)
    u[..., 2] = 0.1 * u[..., 0] - u[..., 1] / 3
    estimates = truefuse.replay(u, readings(rng, u), RING, memory=memory)
    assert misfit(estimates, u) < 0.3
    assert np.abs(estimates[10:]).max() < 2


@pytest.mark.parametrize("memory", ["auto", 200, math.inf])
@pytest.mark.parametrize("effect", [0.3, 300])
def test_a_regressor_that_is_rarely_on(memory, effect):
    rng, u = regressors(6, 3000)
    u[..., 0], u[..., 2] = 1, rng.random((3000, 10)) < 0.02
    truth = np.array([0.8, -0.5, effect])
    estimates = truefuse.replay(u, readings(rng, u, truth), RING, memory=memory)
    assert np.abs(estimates[-1] - truth).max() < 0.05


@every_memory
def test_each_node_sees_only_part_of_the_truth(memory):
    rng = np.random.default_rng(7)
    u = rng.normal(size=(1000, 9, 1)) * np.eye(3)[np.arange(9) % 3]
    estimates = truefuse.replay(u, readings(rng, u), nx.cycle_graph(9), memory=memory)
    assert np.abs(estimates[-1] - TRUTH).max() < 0.06


@pytest.mark.parametrize("memory", ["auto", 200, math.inf])
@pytest.mark.parametrize("together", [False, True])
def test_machines_that_are_mostly_at_rest(memory, together):
    rng, u = regressors(11, 4000)
    working = (np.arange(4000)[:, None] % 200 >= 160) if together else rng.random((4000, 10)) < 0.2
    u[..., 0], u[..., 1:] = 1, u[..., 1:] * working[..., None]
    truth = np.array([0, 5, 0.5])
    y = readings(rng, u, truth) * working
    y[:, 0] *= 0.8
    assert np.abs(truefuse.replay(u, y, RING, memory=memory)[-200:] - truth).max() < 0.05


@every_memory
def test_a_liar_cannot_move_a_majority_that_reads_zero(memory):
    _, u = regressors(12, 500)
    y = np.zeros((500, 10))
    y[:, :2] = u[:, :2] @ TRUTH
    assert np.abs(truefuse.replay(u, y, RING, memory=memory)[-100:]).max() < 1e-3


def test_nodes_far_from_every_sensor_learn_from_their_neighbours():
    rng, u = regressors(8, 1000)
    y = readings(rng, u)
    y[:, 2:] = np.nan
    assert np.abs(truefuse.replay(u, y, nx.path_graph(10))[-1] - TRUTH).max() < 0.05


WILD = [np.nan, np.inf, -np.inf, 1e300, -1e300, 1e150, 1e45, -1e20, 1e8, 1e3, 1e-300, 1e-30, 0]
wild_reading = st.lists(st.sampled_from([None, *WILD]), min_size=4, max_size=4)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    memory=st.sampled_from(["auto", 20, math.inf]),
    spells=st.lists(st.tuples(st.integers(0, 200), st.integers(1, 400), wild_reading), max_size=3),
    intercept=st.booleans(),
    loss=st.sampled_from([0, 0.3]),
)
def test_no_readings_from_a_minority_poison_a_node(seed, memory, spells, intercept, loss):
    rng, u = regressors(seed, 900)
    if intercept:
        u[..., 0] = 1
    told = np.dstack([u, readings(rng, u)])
    for start, length, values in spells:
        for column, value in enumerate(values):
            if value is not None:
                told[start : start + length, [0, 1], column] = value
    told[rng.random((900, 10)) < loss] = np.nan
    assert misfit(truefuse.replay(told[..., :3], told[..., 3], RING, memory=memory), u) < 0.4


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    forged=st.lists(st.sampled_from(WILD), min_size=3, max_size=3),
    third=st.sampled_from([None, 0, 1]),
)
def test_no_estimate_from_a_minority_moves_a_node(seed, forged, third):
    rng, u = regressors(seed, 100)
    u[..., 0] = 1
    if third is not None:
        u[..., 2] = third
    y = readings(rng, u)
    node, twin = (truefuse.Node(0, range(1, 5), dim=3) for _ in range(2))
    for t in range(100):
        arrived = {j: (u[t, j], y[t, j]) for j in range(5)}
        phi, honest = node.adapt(arrived), twin.adapt(arrived)
        x = node.combine({1: forged, 2: forged} | {j: phi for j in (3, 4) if rng.random() < 0.7})
        assert np.abs(x - twin.combine({3: honest, 4: honest})).max() < (1.0 if t < 10 else 0.05)
    if np.isfinite(forged).all():
        assert node.trust[1] < 0.05
    assert node.trust[3] > 0.8


@pytest.mark.parametrize("lie", [3 * NOISE, 10 * NOISE, 1e6])
@pytest.mark.parametrize("kind", ["offset", "inject"])
def test_trust_falls_for_a_liar_alone_and_returns_when_it_mends(lie, kind):
    rng, u = regressors(10, 1000)
    u[..., 0] = 1
    y = readings(rng, u)
    y[200:500, 0] += lie * (1 if kind == "offset" else u[200:500, 0, 1])
    trust = Stream(RING, 3, make_method()).feed(u, y).trust
    assert trust[300:500, 0].max() < 0.2
    assert trust[100:, 1:].min() > 0.6
    assert trust[800:].min() > 0.6


@pytest.mark.parametrize("memory", [0, 1, -5, "long", math.nan, None])
def test_a_bad_memory_is_refused(memory):
    with pytest.raises(truefuse.TruefuseError, match="memory must be"):
        make_method("trust", memory=memory)
