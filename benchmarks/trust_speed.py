"""The speed of `trust`.

The standard setting and the NumPy baseline are those of [Speed and scale](#speed-and-scale). The
rows on coefficients time 400 rounds on a ring of ten nodes with four neighbours each. All run on
one core.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import networkx as nx
import numpy as np

from benchmarks import numpy_baseline
from benchmarks.speed import _ours, _standard
from benchmarks.table import Row
from benchmarks.turns import in_turns, ratio, seconds
from truefuse.engine.stream import Stream
from truefuse.methods import make_method

DIMENSIONS, ROUNDS, NODES = (32, 64, 128), 400, 10


def filtering(dim: int) -> Callable[[], float]:
    rng, ring = np.random.default_rng(dim), nx.circulant_graph(NODES, [1, 2])
    u = rng.normal(size=(ROUNDS, NODES, dim))
    y = u.sum(axis=2) + 0.1 * rng.normal(size=(ROUNDS, NODES))
    return lambda: seconds(Stream(ring, dim, make_method()).feed, u, y)


def measure() -> Iterator[Row]:
    base, ours = in_turns(lambda: numpy_baseline.run()[0], _ours(_standard("trust", runs=48)))
    slower = ratio(ours, base)
    measured = f"{np.median(ours):.0f} ns, {slower:.2f} times the baseline's time"
    yield Row("The standard setting, 48 runs", measured, "at most 2 times", slower <= 2)
    times = dict(zip(DIMENSIONS, in_turns(*map(filtering, DIMENSIONS)), strict=True))
    for few, many in pairwise(DIMENSIONS):
        longer = ratio(times[many], times[few])
        measured = f"{longer:.1f} times the time ({np.median(times[many]):.2f} s)"
        yield Row(f"{many} coefficients against {few}", measured, "at most 5 times", longer <= 5)
