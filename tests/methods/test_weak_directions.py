"""Worlds in which each node sees x only in part, or errors are autocorrelated. Nobody lies."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import BSpline
from scipy.signal import lfilter

import truefuse
from truefuse.engine.stream import Stream
from truefuse.methods import make_method
from truefuse.simulation.arena.search import Conditions, Lie, Ring, Trial, score

ROUNDS, NODES, DIM, NOISE = 800, 12, 6, 0.1
GRAPHS = [
    nx.cycle_graph(NODES),
    nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 3)),
    nx.complete_graph(NODES),
]


def world(basis, seed=0):
    rng = np.random.default_rng(seed)
    at = (np.arange(NODES) + 1 + rng.uniform(-1, 1, (ROUNDS, NODES)))[..., None] / (NODES + 1)
    noise, truth = rng.normal(size=(ROUNDS, NODES)), rng.normal(size=DIM)
    if basis == "bumps":
        u = np.exp(-((at * (DIM - 1) - np.arange(DIM)) ** 2) / 0.5)
    elif basis == "splines":
        knots = np.clip(np.arange(-2, DIM + 1) / (DIM - 2), 0, 1)
        u = BSpline(knots, np.eye(DIM), 2)(at[..., 0])
    elif basis == "random features":
        u = np.cos(at * (4 * np.arange(1, DIM + 1) + rng.normal(size=DIM)) + rng.uniform(0, 6, DIM))
    else:
        signal = lfilter([0.5], [1, -0.87], rng.normal(size=(ROUNDS + DIM, NODES)), axis=0)
        u = np.lib.stride_tricks.sliding_window_view(signal, DIM, axis=0)[1:]
        noise, truth = lfilter([0.14], [1, -0.99], noise, axis=0), np.ones(DIM)
    return u, u @ truth + NOISE * noise, truth


def msd_db(u, y, truth, graph, method, **options):
    errors = truefuse.replay(u, y, graph, method, **options)[-200:] - truth
    return 10 * np.log10(np.mean(np.minimum(abs(errors), 1e9) ** 2) * DIM)


@pytest.mark.slow
@pytest.mark.parametrize("basis", ["bumps", "splines", "random features", "delay line"])
def test_trust_is_near_dlms_at_its_best_step(basis):
    for seed, graph in enumerate(GRAPHS):
        given = *world(basis, seed), graph
        best = min(msd_db(*given, "dlms", step=step) for step in (0.003, 0.01, 0.03, 0.1, 0.3))
        assert msd_db(*given, "trust") < best + 6


@pytest.mark.slow
def test_standard_errors_say_which_bumps_a_node_does_not_know():
    u, y, _ = world("bumps")
    stream = Stream(nx.path_graph(NODES), DIM, make_method())
    stream.feed(u, y)
    first, *_, last = stream.outputs()["standard_errors"]
    assert max(first[0], last[-1]) < NOISE < 100 < min(first[-1], last[0])


@pytest.mark.parametrize("forgetting", [1, 0.95])
@pytest.mark.parametrize("method", ["diffusion-rls", "gated-rls"])
def test_the_prior_keeps_the_rivals_from_overflowing(method, forgetting):
    u, y, truth = world("bumps")
    assert (
        np.abs(truefuse.replay(u, y, GRAPHS[0], method, forgetting=forgetting) - truth).max() < 10
    )


@pytest.mark.parametrize("sharpness", [1, 4])
def test_fit_takes_each_node_s_own_range_of_inputs(sharpness):
    u, y, truth = world("bumps")
    y, u = y + (u**sharpness - u) @ truth, u**sharpness
    names = [f"b{k}" for k in range(DIM)]
    rounds, nodes = np.indices(y.shape).reshape(2, -1)
    log = pd.DataFrame(u.reshape(-1, DIM), columns=names).assign(y=y.ravel(), t=rounds, n=nodes)
    result = truefuse.fit(log, f"y ~ 0 + {' + '.join(names)}", node="n", time="t")
    assert list(result.coefficients.values()) == pytest.approx(truth, abs=0.03)
    assert not len(result.log.outlying.rows)


@pytest.mark.slow
def test_a_link_with_fewer_readings_than_bumps_forces_no_wild_value():
    world, lie = Conditions(report_every=6, bumps=0.47), Lie(focus=0.99, sudden=True, start=0.07)
    outcome = score(Trial(Ring(20, 5, rounds=300, seed=21), world, lie=lie))
    assert outcome.error < 10 * outcome.start


@pytest.mark.slow
def test_bumps_that_are_lost_in_the_rounding_of_a_large_mean_establish_nothing():
    world = Conditions(input_mean=7.7, bumps=0.65)
    outcome = score(Trial(Ring(20, 5, rounds=900, seed=22), world))
    assert outcome.error < 10 * outcome.start


@pytest.mark.slow
def test_a_first_reading_that_shows_every_bump_faintly_is_not_fitted():
    outcome = score(Trial(Ring(20, 5, rounds=300, seed=21), Conditions(report_every=20, bumps=0.3)))
    assert outcome.error < 10 * outcome.start


def raw_units(kind, rng, shape=(600, 7)):
    """Regressors as a logger gives them, their coefficients, and the noise's deviation."""
    one, site = np.ones(shape), np.linspace(-1, 1, shape[1])
    if kind == "a power curve":
        speed = rng.normal(8 + site, 1.5, shape)
        return np.dstack([one, speed, speed**3]), [-100, 30, 1], 50
    if kind == "kelvin and each site's height":
        return np.dstack([one, rng.normal(290, 5, shape), one * 400 * site]), [-230, 0.8, -0.01], 5
    return rng.normal(size=(*shape, 3)) * [1e-3, 1, 1e3], [100, 0.1, 1e-3], 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["a power curve", "kelvin and each site's height", "no intercept"])
def test_regressors_in_raw_units_are_fitted_as_well_as_by_least_squares(kind):
    errors = []
    for rng in map(np.random.default_rng, range(6)):
        u, truth, noise = raw_units(kind, rng)
        y, rows = u @ truth + noise * rng.normal(size=u.shape[:2]), u.reshape(-1, 3)
        fits = (
            truefuse.replay(u, y, nx.complete_graph(7))[-1, 0],
            np.linalg.lstsq(rows, y.ravel())[0],
        )
        errors.append([np.mean((rows @ (x - truth)) ** 2) for x in fits])
    ours, pooled = np.mean(errors, axis=0)
    assert ours < 2 * pooled


@pytest.mark.parametrize("width", [0.05, 0.2])
def test_a_bump_that_a_whole_cluster_sees_faintly_is_not_taken_for_one_in_small_units(width):
    rng = np.random.default_rng(4)
    places = np.repeat([-0.7, 0, 0.7], 8) + rng.uniform(-width, width, (300, 24))
    u = np.exp(-((places[..., None] - np.linspace(-1, 1, DIM)) ** 2) / width)
    y = u.sum(axis=2) + NOISE * rng.normal(size=places.shape)
    assert np.abs(truefuse.replay(u, y, nx.circulant_graph(24, [1, 2])) - 1).max() < 10
