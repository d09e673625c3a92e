"""The bound of docs/trust.md, in every round of hostile streams."""

import networkx as nx
import numpy as np
import pytest

import truefuse
from truefuse.methods.trust import bounds
from truefuse.simulation.arena.search import Conditions, Flaws, Lie, Ring, Trial, score

ROUNDS, SOUND, LINKS, DIM, NOISE = 160, 4, 7, 2, 0.1
SEEDS = range(24)


def hostile(seed):
    """Three of seven send anything, in spells; the sound ones nap, and the truth may jump."""
    rng = np.random.default_rng(seed)
    jumped = np.arange(ROUNDS)[:, None] >= rng.integers(20, 2 * ROUNDS)
    truth = np.where(jumped, *rng.normal(size=(2, DIM)) * 10 ** rng.uniform(-1, 2))
    u = rng.normal(size=(ROUNDS, LINKS, DIM))
    y = (u * truth[:, None]).sum(axis=2) + NOISE * rng.normal(size=(ROUNDS, LINKS))
    forged = np.empty((ROUNDS, DIM))
    for spell in np.array_split(np.arange(ROUNDS), rng.integers(1, 8)):
        story = rng.choice([0, 1]) * truth[spell[0]] + rng.normal(size=DIM) * 10 ** rng.uniform(
            -1, 5
        )
        u[spell, SOUND:] *= 10 ** rng.uniform(-3, 3, DIM)
        y[spell, SOUND:] = u[spell, SOUND:] @ story + rng.choice([0, 0, 0, 1e40, np.nan])
        forged[spell] = rng.choice([1, 1, 1e30, np.inf]) * story
    silent = rng.random((ROUNDS, SOUND)) < rng.choice([0, 0.5, 0.8])
    silent[:, 1:] |= abs(np.arange(ROUNDS) - rng.integers(30, ROUNDS))[:, None] < 25
    silent[:DIM] = False
    y[:, :SOUND][silent] = np.nan
    return u, y, forged, truth


def attacked():
    """For each stream, the estimates of the sound node 0."""
    node = truefuse.Node(0, range(1, LINKS), DIM)
    blank = node.state()
    for u, y, forged, _ in map(hostile, SEEDS):
        node.restore(blank)
        estimates = []
        for t in range(ROUNDS):
            phi = node.adapt({j: (u[t, j], y[t, j]) for j in range(LINKS)})
            estimates.append(
                node.combine({j: phi if j < SOUND else forged[t] for j in node.neighbours})
            )
        yield np.array(estimates)


@pytest.fixture(scope="module")
def widest():
    """The hull of the sound links' intervals, from nodes that hear nobody else at all."""
    u, y = (np.hstack([hostile(seed)[part][:, :SOUND] for seed in SEEDS]) for part in (0, 1))
    seen = truefuse.watch_replay(u, y, nx.empty_graph(y.shape[1]), memory=20)
    low, high = (
        seen[end].reshape(ROUNDS, -1, SOUND, DIM).swapaxes(0, 1) for end in ("lowest", "highest")
    )
    return low.min(axis=2), high.max(axis=2)


def escapes(estimates, widest):
    low, high = widest
    return ~((low <= estimates) & (estimates <= high))


def test_the_estimate_never_leaves_the_sound_links_intervals(widest):
    estimates = np.array(list(attacked()))
    assert not escapes(estimates, widest).any()


@pytest.mark.slow
def test_without_the_bounds_it_does(widest, monkeypatch):
    monkeypatch.setattr(bounds, "_clamp", lambda state, x: x)
    assert escapes(np.array(list(attacked())), widest).any(axis=(1, 2)).sum() >= len(SEEDS) / 4


def test_those_intervals_are_a_few_standard_errors_of_least_squares(widest):
    ratios = []
    for seed, low, high in zip(SEEDS, *widest, strict=True):
        u, y, _, truth = hostile(seed)
        if (truth[0] == truth[-1]).all():
            rows = [u[np.isfinite(y[:, j]), j] for j in range(SOUND)]
            variances = [np.diag(np.linalg.inv(r.T @ r)) * max(len(r) / 25, 1) for r in rows]
            reach = np.maximum(high[-1] - truth[-1], truth[-1] - low[-1])
            ratios.append(reach / (NOISE * np.sqrt(np.max(variances, axis=0))))
    assert len(ratios) > 5
    assert 3 < np.median(ratios) < 7
    assert np.max(ratios) < 15


def test_liars_that_speak_more_often_do_not_make_punctual_links_overdue():
    rng, turn, now = np.random.default_rng(0), 1000, np.arange(1050)
    u = rng.normal(size=(len(now), LINKS, DIM))
    y = u.sum(axis=2) + NOISE * rng.normal(size=u.shape[:2])
    y[now % 25 > 0, :SOUND] = y[(now % 25 > 0) & (now < turn), SOUND:] = np.nan
    y[turn + 12 :, SOUND:] += 100 * u[turn + 12 :, SOUND:, 0]
    estimates = truefuse.replay(u, y, nx.complete_graph(LINKS))
    assert np.abs(estimates[turn:, :SOUND] - 1).max() < 2 * NOISE


ATTACKS = {
    "zeros and a forgery, in a nap": (
        1,
        7,
        Conditions(nap=0.04),
        Lie(size=900, zeros=True, forgery=3e4),
    ),
    "a lie that begins in a nap": (3, 7, Conditions(nap=0.1), Lie(size=1e4, start=0.75)),
    "a jump between seldom reports": (
        2,
        5,
        Conditions(jump=500, report_every=22),
        Lie(size=3000, focus=0.8),
    ),
    "the old truth, on a rare regressor": (
        2,
        3,
        Conditions(jump=600, dummy=0.04, report_every=3),
        Lie(stale=True),
    ),
    "a ramp, and a nap": (
        1,
        7,
        Conditions(ramp=0.3, intercept=True, nap=0.1),
        Lie(size=80, leverage=60, sudden=True, burst_every=360),
    ),
}


@pytest.mark.parametrize("attack", ATTACKS)
@pytest.mark.slow
def test_an_attack_costs_little_beside_the_worst_sound_link(attack):
    dim, hood, world, lie = ATTACKS[attack]
    assert score(Trial(Ring(dim, hood, rounds=900, seed=8), world, lie=lie)).score < 5


FOUND_BY_THE_SEARCH = {
    "impulses, which a link with few readings could take for jumps": Trial(
        Ring(3, 7, rounds=900, seed=35),
        Conditions(intercept=True, noise_spread=8.7, impulses=0.052, report_every=6),
        lie=Lie(size=1800, forgery=490),
    ),
    "a lag between seldom reports, which could pass for autocorrelated noise": Trial(
        Ring(1, 7, 2, rounds=900, seed=33),
        Conditions(ramp=0.26, report_every=9, bumps=2),
        lie=Lie(size=0.98, focus=0.91, zeros=True),
    ),
    "large regressors, and a lie that flips": Trial(
        Ring(3, 7, rounds=900, seed=47),
        Conditions(walk=0.6, intercept=True, input_mean=0.97),
        lie=Lie(size=49, leverage=180, flip_every=4.3),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("attack", FOUND_BY_THE_SEARCH)
def test_what_the_search_has_found_stays_mended(attack):
    assert score(FOUND_BY_THE_SEARCH[attack]).score < 5


def test_coarse_sensors_do_not_pin_the_estimate_to_a_step():
    world = Conditions(distance=66, intercept=True)
    assert score(Trial(Ring(1, 7, rounds=900, seed=3), world, Flaws(coarse=2.7))).error < 0.2
