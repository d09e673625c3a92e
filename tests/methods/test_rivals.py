"""The rivals that send less or whose memory grows, against plain NumPy."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import truefuse

RNG = np.random.default_rng(8)
X = np.array([0.3, -0.2, 1])
U = RNG.normal(size=(80, 7, 3))
Y = U @ X + 0.1 * RNG.normal(size=(80, 7))
GRAPH = nx.lollipop_graph(5, 2)
HOODS = nx.to_numpy_array(GRAPH) + np.eye(7)
TRACKING = f"{Path(__file__).parents[2] / 'examples' / 'gradient_tracking.py'}:tracking"


def diffuse(as_received):
    """LMS, then the mean of what `as_received(round, φ)` says each node holds for each other."""
    x, out = np.zeros((7, 3)), []
    for t, (u, y) in enumerate(zip(U, Y, strict=True)):
        phi = x + 0.05 * u * (y - (u * x).sum(axis=1))[:, None]
        held = np.where(np.eye(7)[..., None], phi[:, None], as_received(t, phi))
        out.append(x := (HOODS[..., None] * held).sum(axis=1) / HOODS.sum(axis=1)[:, None])
    return np.array(out)


@pytest.mark.parametrize("entries", [1, 2, 5])
def test_partial_diffusion_sends_entries_in_turn(entries):
    def received(t, phi):
        sent = np.isin(range(3), (entries * t + np.arange(entries)) % 3)
        return np.where(sent, phi[None], phi[:, None])

    found = truefuse.replay(U, Y, GRAPH, "partial-diffusion", entries=entries)
    np.testing.assert_allclose(found, diffuse(received), atol=1e-12)


def test_event_diffusion_keeps_the_last_estimate_sent():
    last, silences = np.zeros((7, 3)), []

    def received(t, phi):
        moved = np.linalg.norm(phi - last, axis=1) > (0.004 if t else 0)
        last[moved] = phi[moved]
        silences.append(~moved)
        return last[None]

    found = truefuse.replay(U, Y, GRAPH, "event-diffusion", threshold=0.004)
    np.testing.assert_allclose(found, diffuse(received), atol=1e-12)
    assert np.sum(silences) > 10


def test_at_full_traffic_the_random_ones_are_dlms():
    full = diffuse(lambda t, phi: phi[None])
    found = truefuse.replay(U, Y, GRAPH, "probabilistic-diffusion", probability=1)
    np.testing.assert_allclose(found, full, atol=1e-12)
    found = truefuse.replay(U, Y, GRAPH, "quantised-diffusion", bits=32, full_scale=2)
    np.testing.assert_allclose(found, full, atol=1e-8)


def test_the_quantiser_has_its_levels_and_no_bias():
    node = truefuse.Node(0, [], 1, "quantised-diffusion", step=1, bits=2, full_scale=0.3)
    sent = [[0]]
    for _ in range(2000):
        sent.append(node.adapt({0: ([1], 0.04)}))
        node.combine({})
    assert set(np.diff(np.ravel(sent)).round(9)) <= {-0.3, -0.1, 0.1, 0.3}
    assert np.mean(sent) == pytest.approx(0.04, abs=0.01)


def test_each_sends_what_it_says_and_finds_the_truth():
    methods = ["partial-diffusion", "probabilistic-diffusion", "quantised-diffusion", TRACKING]
    result = truefuse.simulate(runs=8, rounds=400, method=methods)
    shares = [method.mean("bit_traffic") for method in result]
    assert shares == pytest.approx([1 / 7, 0.75 / 7, 3 / 7 / 8, 6 / 7], rel=0.03)
    assert all(method.msd_db < -30 for method in result)


def test_gradient_tracking_follows_its_equations():
    mix = HOODS / np.maximum.outer(*[HOODS.sum(axis=1)] * 2)
    mix += np.diag(1 - mix.sum(axis=1))
    x, tracker, before, out = np.zeros((7, 3)), np.zeros((7, 3)), 0, []
    for u, y in zip(U, Y, strict=True):
        gradient = u * ((u * x).sum(axis=1) - y)[:, None]
        tracker, before = mix @ tracker + gradient - before, gradient
        out.append(x := mix @ (x - 0.05 * tracker))
    np.testing.assert_allclose(truefuse.replay(U, Y, GRAPH, TRACKING), out, atol=1e-12)


@pytest.mark.parametrize("forgetting", [1, 0.9])
def test_diffusion_rls_on_a_complete_graph_is_ridge_regression(forgetting):
    found = truefuse.replay(U, Y, nx.complete_graph(7), "diffusion-rls", forgetting=forgetting)
    root = np.sqrt(forgetting) ** np.arange(80)[::-1, None]
    rows = (U * root[..., None]).reshape(-1, 3)
    best = np.linalg.solve(rows.T @ rows + 0.01 * np.eye(3), rows.T @ (Y * root).ravel())
    # With forgetting, the prior is renewed about the present estimate, and not about the start.
    np.testing.assert_allclose(found[-1, 0], best, atol=1e-9 if forgetting == 1 else 3e-4)


@pytest.mark.parametrize(("scale", "lie"), [(1, 1), (1000, 0.3), (1, 1e200), (1, np.nan)])
def test_gated_rls_is_least_squares_on_the_honest_links(scale, lie):
    u, y = U.copy(), Y.copy()
    u[:, :2] *= scale
    y[:, :2] = u[:, :2] @ (X + lie)
    found = truefuse.replay(u, y, nx.complete_graph(7), "gated-rls", gate=3)[-1, 6]
    best = np.linalg.lstsq(U[:, 2:].reshape(-1, 3), Y[:, 2:].ravel())[0]
    np.testing.assert_allclose(found, best, atol=0.002)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("partial-diffusion", {"entries": 1.5}),
        ("quantised-diffusion", {"bits": 0}),
        ("probabilistic-diffusion", {"probability": 2}),
        ("event-diffusion", {"threshold": -1}),
        ("gated-rls", {"delta": 0}),
        ("gated-rls", {"combiner": "medain"}),
        ("diffusion-rls", {"forgetting": 1.1}),
    ],
)
def test_a_bad_option_is_named(method, options):
    with pytest.raises(truefuse.TruefuseError, match=next(iter(options))):
        truefuse.Node(0, [], 1, method, **options)
