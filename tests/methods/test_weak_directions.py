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


@pytest.mark.parametrize("basis", ["bumps", "splines", "random features", "delay line"])
def test_trust_is_near_dlms_at_its_best_step(basis):
    for seed, graph in enumerate(GRAPHS):
        given = *world(basis, seed), graph
        best = min(msd_db(*given, "dlms", step=step) for step in (0.003, 0.01, 0.03, 0.1, 0.3))
        assert msd_db(*given, "trust") < best + 6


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


def test_fit_takes_each_node_s_own_range_of_inputs():
    u, y, truth = world("bumps")
    names = [f"b{k}" for k in range(DIM)]
    rounds, nodes = np.indices(y.shape).reshape(2, -1)
    log = pd.DataFrame(u.reshape(-1, DIM), columns=names).assign(y=y.ravel(), t=rounds, n=nodes)
    result = truefuse.fit(log, f"y ~ 0 + {' + '.join(names)}", node="n", time="t")
    assert list(result.coefficients.values()) == pytest.approx(truth, abs=0.03)
    assert not len(result.log.wild.rows)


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
