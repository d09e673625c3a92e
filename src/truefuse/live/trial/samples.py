"""Readings for `network run`: made up or recorded, and tampered with at the chosen liars."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.common.errors import unknown_name
from truefuse.live.trial.processes import Round

NOISE = 0.1


def simulated(coefficients: Sequence[str], nodes: int, seed: int) -> tuple[Floats, Iterator[Round]]:
    """A truth of unit length, and endless rounds of standard normal regressors that follow it."""
    random = np.random.default_rng(seed)
    truth = random.standard_normal(len(coefficients))
    truth /= np.linalg.norm(truth)
    constant = np.array(coefficients) == "Intercept"

    def rounds() -> Iterator[Round]:
        while True:
            u = np.where(constant, 1.0, random.standard_normal((nodes, len(truth))))
            yield u, u @ truth + NOISE * random.standard_normal(nodes)

    return truth, rounds()


def recorded(
    u: Floats, y: Floats, logged: Sequence[str], names: Sequence[str]
) -> tuple[Iterator[Round], float]:
    """The rounds of a log for the nodes in `names`, and the standard deviation of their y."""
    for name in names:
        if name not in logged:
            raise unknown_name("node in the log", name, logged)
    places = [logged.index(name) for name in names]
    return zip(u[:, places], y[:, places], strict=True), float(np.nanstd(y[:, places]))


def with_liars(
    rounds: Iterable[Round], names: Sequence[str], liars: Iterable[str], lie: float
) -> Iterator[Round]:
    """The same rounds, with `lie` added to every y that a liar reports."""
    offsets = np.zeros(len(names))
    for liar in liars:
        if liar not in names:
            raise unknown_name("node", liar, names)
        offsets[names.index(liar)] = lie
    return ((u, y + offsets) for u, y in rounds)
