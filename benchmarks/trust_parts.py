"""What each part of `trust` is worth.

Each row switches off one part of the method, in a case that the part is meant for. It gives the
steady MSD with the part and without it, as a mean in dB over 8 seeds. Attacks run in the standard
setting. The other cases run on seven fully linked nodes.
"""

from functools import partial
from unittest.mock import patch

import networkx as nx
import numpy as np

import truefuse
from benchmarks.table import Row
from benchmarks.trust import SHORT, results
from truefuse.engine.stream import Stream
from truefuse.maths import as_value
from truefuse.methods import make_method
from truefuse.methods.trust.autocorrelation import NO_PENALTIES
from truefuse.simulation.arena.search import Conditions, Lie, Ring, Trial, score
from truefuse.simulation.results.result import decibels

SEEDS = range(201, 209)
ROUNDS, NODES = 1500, 7


def simulated(attack=None, method=SHORT, **scenario):
    return np.mean([result[0].msd.db for result in results(attack, [method], SEEDS, **scenario)])


def streamed(spoil):
    """`spoil` changes the regressors, the truth and the noise; it may return what is reported."""
    figures = []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        u, noise = rng.normal(size=(ROUNDS, NODES, 3)), 0.1 * rng.normal(size=(ROUNDS, NODES))
        u[..., 0], truth = 1, np.array([0.8, -0.5, 0.3])
        reported = spoil(u, truth, noise, rng) or (u, u @ truth + noise)
        x = Stream(NODES, 3, make_method()).feed(*reported).estimates[-300:, 0]
        figures.append(decibels(np.mean(np.einsum("tjm,tm->tj", u[-300:], x - truth) ** 2)))
    return np.mean(figures)


def tried(world, lie=None):
    trials = [Trial(Ring(3, NODES, seed=seed), world, lie=lie) for seed in SEEDS]
    return np.mean([decibels((0.1 * score(trial).error) ** 2) for trial in trials])


def partial_views():
    figures = []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        u = rng.normal(size=(ROUNDS, 12, 3)) * np.eye(3)[np.arange(12) // 2 % 3]
        y = u.sum(axis=2) + 0.1 * rng.normal(size=(ROUNDS, 12))
        x = truefuse.replay(u, y, nx.cycle_graph(12))[-300:]
        figures.append(decibels(((x - 1) ** 2).sum(axis=2).mean()))
    return np.mean(figures)


def local_bumps():
    trials = [Trial(Ring(5, 3, 4, seed=seed), Conditions(bumps=0.5)) for seed in SEEDS]
    return np.mean([decibels((0.1 * score(trial).error) ** 2) for trial in trials])


def unbounded(state, *rest):
    state.lowest.set(-np.inf), state.highest.set(np.inf)
    return as_value(1)


def autocorrelated(u, truth, noise, rng):
    slow = rng.normal(size=(ROUNDS, NODES + 3))
    for t in range(1, ROUNDS):
        slow[t] = 0.95 * slow[t - 1] + 0.31 * slow[t]
    u[..., 1:], noise[:] = slow[:, None, :2], 0.1 * (slow[:, 2:3] + 0.7 * slow[:, 3:])


def zero(*arguments):
    return as_value(0)


def one(*arguments):
    return as_value(1)


def lie(kind, size, **scenario):
    return partial(simulated, {"kind": kind, "size": size}, **scenario)


GIANTS = Conditions(), Lie(size=1, leverage=100, noise=0.03, start=0.75, creep=True)
PARTS = [
    (
        "liveness.OUTVOTED",
        2,
        "two sound nodes nap",
        partial(tried, Conditions(nap=0.1), Lie(size=1)),
    ),
    ("noise.OUTLIER", 1e12, "5% impulses", partial(simulated, noise={"impulses": 0.05})),
    (
        "bounds.update",
        unbounded,
        "a lie begins while sound nodes nap",
        partial(tried, Conditions(nap=0.1), Lie(size=1000, start=0.75)),
    ),
    ("prior.WEAK", 1e-30, "each node on a ring sees its own few bumps", local_bumps),
    ("votes.LOG_ODDS", 1e12, "`inject` 0.15; `memory=20`", lie("inject", 0.15)),
    ("votes.fair_share", one, "large regressors, and a lie that creeps", partial(tried, *GIANTS)),
    ("votes.reweighting", zero, "`inject` 0.025", lie("inject", 0.025, method="trust")),
    ("forgetting.MEMORIES", (np.inf,), "x° cycles", partial(tried, Conditions(cycle=50))),
    (
        "autocorrelation.penalties",
        lambda *given: NO_PENALTIES,
        "autocorrelated inputs and errors",
        partial(streamed, autocorrelated),
    ),
    ("fusion.NEAR", 1e12, "`constant` 1; `memory=20`", lie("constant", 1)),
    ("fusion.PASSED_ON", 0, "no attack; `memory=20`", simulated),
    ("fusion.consensus_step", zero, "each node on a ring sees one coefficient", partial_views),
]


def measure() -> list[Row]:
    rows = []
    for part, neutral, case, run in PARTS:
        whole = run()
        with patch(f"truefuse.methods.trust.{part}", neutral):
            without = run()
        figures = f"{whole:.1f} dB; without, {without:.1f} dB"
        rows.append(Row(f"`{part}`: {case}", figures, "gains 0.5 dB", without - whole >= 0.5))
    return rows
