"""Node state of earlier versions, as the state of today."""

import math
from typing import TypeAlias

import msgspec
import numpy as np

from truefuse.common.arrays import Floats, as_floats
from truefuse.methods.base import NodeState
from truefuse.methods.trust.forgetting import FORGETTING
from truefuse.methods.trust.liveness import NEGLIGIBLE, review_period
from truefuse.methods.trust.noise import NOISIEST, QUICK_RATE
from truefuse.methods.trust.own_fit import MOST_READINGS
from truefuse.methods.trust.subspace import RESOLUTION
from truefuse.methods.trust.votes import quick_rate

VERSION = 3
Memories: TypeAlias = dict[str, list[float]]


def migrate(old: NodeState, candidates: int) -> NodeState:
    return _with_own_fits(_with_link_fits(old, candidates) if old.version < 2 else old)


def _read(owner: Memories, name: str, size: int = 1) -> Floats:
    return as_floats(f"the state's {name}", owner.get(name, [0.0] * size), (size,))


def _with_own_fits(old: NodeState) -> NodeState:
    """Version 2 kept each link's fit of the node's residuals. The node's fit is added to those."""
    dim = len(old.estimate)
    fit, noise = _read(old.memories, "fit", dim), max(_read(old.memories, "noise")[0], NEGLIGIBLE)

    def link(was: Memories) -> Memories:
        readings, mass = _read(was, "readings")[0], _read(was, "slow mass")[0]
        new = was | {"quick standing": [1.0], "share": [1.0]}
        if not (readings > 0 and mass > 0):
            return new
        below = _read(was, "slow below", dim * dim)
        lower = np.tril(below.reshape(dim, dim), -1) + np.eye(dim)
        pivots = _read(was, "slow pivots", dim) / mass
        own = lower.T @ fit + math.sqrt(noise) * _read(was, "slow fit", dim)
        count, level = min(readings, MOST_READINGS), max(_read(was, "level")[0], 1)
        for name, worth in ("stable", count), ("lasting", count), ("reactive", min(count, dim)):
            new[f"{name} below"], new[f"{name} fit"] = below.tolist(), own.tolist()
            new[f"{name} pivots"], new[f"{name} mass"] = (worth * pivots).tolist(), [float(worth)]
            new[f"{name} log noise"] = [math.log(noise * level)]
        squares = count * lower**2 @ pivots
        floored = np.maximum(count * pivots + RESOLUTION**2 * squares, NEGLIGIBLE**2)
        rows = np.linalg.inv(lower) * (squares > 0)
        new["stable inverse"] = new["lasting inverse"] = (
            (squares > 0) / floored @ rows**2
        ).tolist()
        new["own readings"] = new["noise samples"] = [float(np.ceil(count))]
        return new | {"stable trace": [float(squares.sum())]}

    below, pivots = _read(old.memories, "below", dim * dim), _read(old.memories, "pivots", dim)
    # So the next reading makes all the rest.
    memories = old.memories | {"unreviewed": [float(review_period(dim))]}
    # It had no prior, and left to its neighbours only what its readings did not show at all.
    memories["regularised below"], memories["regularised pivots"] = below.tolist(), pivots.tolist()
    for suffix, values in _level_of_open_directions(below.reshape(dim, dim), pivots).items():
        memories[f"weak{suffix}"] = memories[f"unknown{suffix}"] = values
    links = {name: link(was) for name, was in old.links.items()}
    return msgspec.structs.replace(old, memories=memories, links=links, version=VERSION)


def _level_of_open_directions(below: Floats, pivots: Floats) -> Memories:
    """A `Level` whose matrix is its size along the open directions, and far larger across them.

    Adding the size to the pivots would not do. For collinear regressors, `prior.deferred` would
    then be no projection, and would multiply the estimate in each round.
    """
    identity, size = np.eye(len(pivots)), NEGLIGIBLE**2
    lower = np.tril(below, -1) + identity
    undecided = pivots <= RESOLUTION**2 * (lower**2 @ pivots) + size
    basis = np.linalg.qr(np.linalg.inv(lower)[undecided].T)[0]
    along = basis @ basis.T
    root = np.linalg.qr(along + _FAR_LARGER * (identity - along))[1].T
    return {
        "": [size],
        " below": np.tril(root / root.diagonal(), -1).ravel().tolist(),
        " pivots": (size * root.diagonal() ** 2).tolist(),
    }


def _with_link_fits(old: NodeState, candidates: int) -> NodeState:
    """Version 1 had one fit for all links. Each gets an equal part, and pulls as it did."""
    dim = len(old.estimate)
    fit, pivots = _read(old.memories, "fit", dim), _read(old.memories, "pivots", dim)
    noise = max(float(_read(old.memories, "typical noise")[0]), NEGLIGIBLE)
    age = max(float(_read(old.memories, "age")[0]), 0.0)
    rates = {"quick": quick_rate(dim), "slow": FORGETTING / (age + FORGETTING)}
    each = np.maximum(pivots, NEGLIGIBLE) / max(len(old.links), 1)
    seen = pivots > NEGLIGIBLE

    def link(was: Memories) -> Memories:
        level = float(np.clip(_read(was, "noise")[0] / noise, 1, NOISIEST))
        new = {name: was[name] for name in _KEPT_OF_LINKS if name in was}
        if not _read(was, "readings")[0]:
            return new
        for window, rate in rates.items():
            # A pull was a mean of whitened regressors, of length 1, times errors in deviations.
            lie = _read(was, f"{window} pull", dim) * np.sqrt(dim * level / each)
            new[f"{window} below"] = _read(old.memories, "below", dim * dim).tolist()
            new[f"{window} pivots"] = (seen * each / level).tolist()
            new[f"{window} fit"] = (seen * lie).tolist()
            new[f"{window} mass"], new[f"{window} spread"] = [1 / level], [rate / (2 * level)]
        return new | {
            # No more than fill a quick window, since its mean regressor has yet to be learnt.
            "readings": np.minimum(_read(was, "readings"), 1 / QUICK_RATE).tolist(),
            "silence": _read(was, "missed").tolist(),
            "habit": [1.0],
            "last square": [level * noise],
            "level": [level],
            "slow standing": (1 - _read(was, "reading doubt")).tolist(),
            "dissent": _read(was, "reading doubt").tolist(),
        }

    variance = rates["slow"] / 2
    memories = {name: old.memories[name] for name in _KEPT if name in old.memories} | {
        "fits": np.tile(fit, candidates).tolist(),
        "ages": [age] * candidates,
        "log loss": [math.log(noise)] * candidates,
        "variances": [variance] * candidates,
        "variance": [variance],
        "pivots": (seen * pivots).tolist(),
        "rounds": [age],
        "calls": [math.ceil(age)],
        "scored": [age],
        "scale": [noise],
        "noise": [noise],
    }
    links = {name: link(was) for name, was in old.links.items()}
    return msgspec.structs.replace(old, memories=memories, links=links, version=2)


_FAR_LARGER = 1e8  # as a square root; it leaves half of the digits to the open directions
_KEPT = ("fit", "below", "borrowed")
_KEPT_OF_LINKS = ("reading doubt", "estimate doubt")
