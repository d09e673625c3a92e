"""The generator, against the normal law and for independence. Every seed here is fixed."""

import numpy as np
import pytest
from scipy import stats

from truefuse.engine.draws import Draws
from truefuse.engine.machine import Machine, Program
from truefuse.engine.tables import Table, Write, index
from truefuse.engine.topology import Topology

SIGMAS = 5  # how far a statistic may be from its expectation


def draw(rounds, nodes, seed=1, purpose="test", lanes=8, first_run=0, first_round=0, law="normal"):
    """An array (rounds, nodes, 4, lanes)."""
    run, out = Table("network"), Table("node", (4,), per_round=True)
    value = getattr(Draws(seed, run.here(), index("node")), law)(purpose, 4)
    topology = Topology.from_edges(nodes, [])
    machine = Machine(Program(topology, [[Write(out, value)]], lanes, rounds))
    machine[run][0] = first_run + np.arange(lanes)
    machine.run(first_round, rounds)
    return machine[out].copy()


@pytest.fixture(scope="module")
def normals():
    return draw(2000, 128)


def independence(a, b):
    """The largest z-score among the correlations of their values and their squares."""
    a, b = a.ravel(), b.ravel()
    square_a, square_b = (a * a - 1) / np.sqrt(2), (b * b - 1) / np.sqrt(2)
    pairs = [(a, b), (square_a, square_b), (a, square_b), (square_a, b)]
    return max(abs(x @ y) for x, y in pairs) / np.sqrt(len(a))


def test_moments(normals):
    z = normals.ravel()
    power = np.ones_like(z)
    for order in range(1, 7):
        power *= z
        spread = np.sqrt(stats.norm.moment(2 * order) - stats.norm.moment(order) ** 2)
        assert abs(power.mean() - stats.norm.moment(order)) < SIGMAS * spread / np.sqrt(z.size)


def test_the_whole_distribution(normals):
    counts = np.bincount((stats.norm.cdf(normals[:500].ravel()) * 1000).astype(int))
    assert 1e-4 < stats.chisquare(counts).pvalue < 1 - 1e-4
    for entry in range(4):
        assert stats.kstest(normals[:200, :, entry].ravel(), "norm").pvalue > 1e-4


def test_both_tails_out_to_five_deviations():
    edges, counts, total = np.array([3, 3.5, 4, 4.5, 5]), np.zeros((2, 5), dtype=int), 0
    for block in range(20):
        z = draw(1000, 128, first_round=1000 * block).ravel()
        far, total = z[abs(z) > 3], total + z.size
        counts += [(far[:, None] > edges).sum(axis=0), (far[:, None] < -edges).sum(axis=0)]
    low, high = stats.binom.interval(1 - 1e-5, total, stats.norm.sf(edges))
    assert low[-1] > 0
    assert ((low <= counts) & (counts <= high)).all(), counts


@pytest.mark.parametrize("axis", [0, 1, 2, 3], ids=["rounds", "nodes", "entries", "lanes"])
def test_neighbours_along_each_axis_are_independent(normals, axis):
    z = np.moveaxis(normals[:500], axis, 0)
    for lag in [1, 2, 3, 4, 7, 8, 16, 64]:
        if lag < len(z):
            assert independence(z[:-lag], z[lag:]) < SIGMAS


def test_every_pair_of_lanes_and_entries_is_uncorrelated(normals):
    series = normals.reshape(-1, 32)
    z = (np.corrcoef(series.T) - np.eye(32)) * np.sqrt(len(series))
    assert abs(z).max() < SIGMAS


def test_the_check_of_independence_can_fail(normals):
    a, b = normals[:100], normals[100:200]
    assert independence(a, abs(a) * np.sign(b)) > SIGMAS


@pytest.mark.parametrize("other", [{"seed": 2}, {"purpose": "tesu"}, {"first_run": 8}])
def test_seeds_purposes_and_packs_are_independent(normals, other):
    assert independence(normals[:500], draw(500, 128, **other)) < SIGMAS


def test_no_stream_is_another_with_run_node_or_round_exchanged():
    uniforms = draw(64, 64, law="uniform")
    assert len(np.unique(uniforms)) == uniforms.size


def test_uniform_pairs_fill_the_square():
    u = draw(500, 128, law="uniform")
    assert 0 < u.min() < 1e-5 and 1 - 1e-5 < u.max() < 1
    for a, b in [(u[::2], u[1::2]), (u[..., ::2], u[..., 1::2]), (u[:, :, 0], u[:, :, 2])]:
        cells = (a * 64).astype(int) * 64 + (b * 64).astype(int)
        assert stats.chisquare(np.bincount(cells.ravel())).pvalue > 1e-4


def test_a_draw_depends_on_neither_the_pack_nor_the_chunk(normals):
    alone = draw(10, 20, lanes=1, first_run=5, first_round=30)
    np.testing.assert_array_equal(alone[..., 0], normals[30:40, :20, :, 5])
