"""What the linear methods do, in closed form, for white Gaussian regressors.

A graph is a NetworkX graph on nodes 0 to V−1. A variance or a probability is one number, or one
for each node. Errors are mean squares, not decibels. `shift` and `probability` describe an
`inject` attack: with its probability, a node's reading fits x° + shift in place of x°.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, sparse
from scipy.sparse import linalg

from truefuse.common.arrays import Floats, as_floats
from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.engine.machine import Machine, Program
from truefuse.engine.tables import Table
from truefuse.engine.topology import Topology
from truefuse.engine.wiring import Inbox, Wiring
from truefuse.methods import make_method
from truefuse.methods.checks import number
from truefuse.methods.weights import weight_rule

if TYPE_CHECKING:
    import networkx as nx

__all__ = [
    "bias",
    "central_bound",
    "mean_square_bound",
    "steady_msd",
    "step_bound",
    "transient_msd",
    "weight_matrix",
]

Graph: TypeAlias = "nx.Graph[Any] | Topology"
MOST_NODES = 300  # for the second moments of dlms, which are a V × V matrix
MOST_VALUES = 10**8  # rounds times nodes


def weight_matrix(graph: Graph, weights: str = "uniform") -> "sparse.csc_array[np.float64]":
    """Equation (8) or (9) as a sparse matrix: entry [j, v] is the weight that v gives j."""
    topology, table = _topology(graph), Table("link")
    # The engine evaluates the very rule that the methods use, as if it were a trust in each link.
    wiring = Wiring(replace(make_method("dlms"), trust=weight_rule(weights)), topology, 1)
    stage = wiring.trust(Inbox.from_nodes(Table("node", (1,)), Table("node")), table)
    machine = Machine(Program(topology, [stage]))
    machine.run(0, 1)
    parts = (machine[table][:, 0], topology.neighbours, topology.starts)
    return sparse.csc_array(parts, shape=(topology.nodes, topology.nodes), copy=True)


def step_bound(
    graph: Graph, regressor_variance: ArrayLike, weights: str = "uniform", shared: bool = True
) -> float:
    """Bound (27) in expectation, at the node where it is tightest: 1 / max_v Σ_j c′_jv σ²_u,j.

    Pass `shared=False` for a method in which a node adapts on its own reading alone.
    """
    topology = _topology(graph)
    variance = _per_node("regressor_variance", regressor_variance, topology.nodes)
    return float(1 / np.max(variance @ weight_matrix(topology, weights) if shared else variance))


def mean_square_bound(
    graph: Graph,
    regressor_variance: ArrayLike,
    dim: int,
    method: str = "dlms",
    weights: str = "uniform",
) -> float:
    """The step above which the MSD grows without limit.

    That of `nc-lms`, 2 / ((M + 2) max σ²_u), is also safe for `dlms` on a graph of any size.
    """
    model = _model(graph, regressor_variance, 0, dim, 1, method, weights)
    alone = 2 / ((dim + 2) * model.variance.max())
    if model.mix is None or replace(model, step=alone).growth() >= 1:
        return float(alone)
    above = 2 * alone
    while replace(model, step=above).growth() < 1:
        above *= 2
    return optimize.brentq(
        lambda step: replace(model, step=step).growth() - 1, above / 2, above, xtol=alone * 1e-7
    )


def transient_msd(
    graph: Graph,
    regressor_variance: ArrayLike,
    noise_variance: ArrayLike,
    truth: ArrayLike,
    rounds: int,
    step: float = 0.05,
    method: str = "dlms",
    weights: str = "uniform",
    shift: ArrayLike | None = None,
    probability: ArrayLike = 0,
) -> Floats:
    """Each node's exact MSD after each round, (rounds, nodes), from a start at zero.

    A node's EMSE in a round is its regressor variance times its MSD after the round before.
    """
    target = _vector("truth", truth)
    model = _model(graph, regressor_variance, noise_variance, len(target), step, method, weights)
    model = model.under(shift, probability)
    nodes = len(model.variance)
    msd = np.empty((_whole("rounds", rounds, MOST_VALUES // nodes), nodes))
    mean = np.tile(-target, (nodes, 1))
    moments = np.full(model.shape, target @ target)
    with np.errstate(over="ignore", invalid="ignore"):
        for row in msd:
            moments = model.carry(moments) + model.source(mean)
            mean = model.next_mean(mean)
            row[:] = model.own(moments)
    return np.where(np.isfinite(msd), msd, np.inf)


def steady_msd(
    graph: Graph,
    regressor_variance: ArrayLike,
    noise_variance: ArrayLike,
    dim: int,
    step: float = 0.05,
    method: str = "dlms",
    weights: str = "uniform",
    shift: ArrayLike | None = None,
    probability: ArrayLike = 0,
) -> Floats:
    """Each node's exact MSD in the limit; infinite where the step is too large."""
    model = _model(graph, regressor_variance, noise_variance, dim, step, method, weights)
    model = model.under(shift, probability)
    if model.mix is None:
        loss = 1 - model.carry(np.ones(model.shape))
        source = model.source(model.chance[:, None] * model.shift)
        return np.divide(source, loss, out=np.full(model.shape, np.inf), where=loss > 0)
    if step * (dim + 2) * model.variance.max() >= 2 and model.growth() >= 1:
        return np.full(len(model.variance), np.inf)
    mean = bias(graph, model.variance, model.shift, model.chance, step, weights)
    source = model.source(mean).ravel()
    system = linalg.aslinearoperator(sparse.eye_array(len(source))) - model.operator()
    moments, failed = linalg.lgmres(system, source, rtol=1e-9, maxiter=200)
    if failed:
        raise TruefuseError(f"the steady state at a step of {step:g} is too slow to solve for")
    return model.own(moments.reshape(model.shape)).copy()


def bias(
    graph: Graph,
    regressor_variance: ArrayLike,
    shift: ArrayLike,
    probability: ArrayLike,
    step: float = 0.05,
    weights: str = "uniform",
) -> Floats:
    """The steady mean of x_v − x° for `dlms` under `inject` with a stable step, (nodes, dim)."""
    mix = weight_matrix(graph, weights).T
    nodes, direction = mix.shape[0], _vector("shift", shift)
    rate = number("step", step) * _per_node("regressor_variance", regressor_variance, nodes)
    pull = mix @ (rate * _per_node("probability", probability, nodes, zero=True, at_most=1))
    system = sparse.eye_array(nodes) - mix @ sparse.diags_array(1 - rate)
    return np.outer(linalg.spsolve(sparse.csc_array(system), pull), direction)


def central_bound(
    regressor_variance: ArrayLike,
    noise_variance: ArrayLike,
    dim: int,
    rounds: ArrayLike,
    probability: ArrayLike = 0,
) -> Floats:
    """tr((Σ u uᵀ/σ²_n)⁻¹) over the untampered readings of `rounds` rounds, the sum in expectation.

    Give at least one of the variances for each node. `rounds` is a number, or an array of them.
    """
    nodes = max(np.size(regressor_variance), np.size(noise_variance), np.size(probability))
    signal = _per_node("regressor_variance", regressor_variance, nodes)
    noise = _per_node("noise_variance", noise_variance, nodes, zero=True)
    kept = 1 - _per_node("probability", probability, nodes, zero=True, at_most=1)
    counts = as_floats("rounds", rounds)
    if not (counts >= 1).all():
        raise TruefuseError("rounds must be at least 1")
    with np.errstate(divide="ignore"):
        information = np.sum((kept * signal)[kept > 0] / noise[kept > 0])
        return np.asarray(_whole("dim", dim) / (information * counts))


@dataclass(frozen=True)
class _Model:
    """The recursions of E[x_v − x°] and of T[v, l] = E[(x_v − x°)ᵀ(x_l − x°)].

    Without cooperation (`mix` is None) only the diagonal of T is kept.
    """

    mix: Floats | None  # Aᵀ
    variance: Floats
    noise: Floats
    dim: int
    step: float
    shift: Floats
    chance: Floats

    def under(self, shift: ArrayLike | None, probability: ArrayLike) -> "_Model":
        chance = _per_node("probability", probability, len(self.variance), zero=True, at_most=1)
        if shift is None and chance.any():
            raise TruefuseError("an attack with a probability also needs a shift")
        moved = self.shift if shift is None else as_floats("shift", shift, (self.dim,))
        return replace(self, shift=_vector("shift", moved), chance=chance)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.variance.shape if self.mix is None else self.mix.shape

    def own(self, moments: Floats) -> Floats:
        return moments if self.mix is None else moments.diagonal()

    def next_mean(self, mean: Floats) -> Floats:
        rate = self.step * self.variance[:, None]
        adapted: Floats = mean + rate * (self.chance[:, None] * self.shift - mean)
        return adapted if self.mix is None else self.mix @ adapted

    def carry(self, moments: Floats) -> Floats:
        """The part of the next T that is linear in T."""
        rate = self.step * self.variance
        scatter = (self.dim + 1) * rate**2 * self.own(moments)
        return self._combine(self._pairs(1 - rate, 1 - rate) * moments, scatter)

    def source(self, mean: Floats) -> Floats:
        """The part of the next T that the noise and the attack add."""
        rate, size = self.step * self.variance, self.shift @ self.shift
        along, pull = mean @ self.shift, rate * self.chance
        drawn = self._pairs((1 - rate) * along, pull)
        flicker = rate * pull * (1 - self.chance) * size
        scatter = (self.dim + 1) * rate * pull * (size - 2 * along)
        noise = self.dim * self.step * rate * self.noise
        joint = drawn + drawn.T + size * self._pairs(pull, pull)
        return self._combine(joint, flicker + scatter + noise)

    def operator(self) -> "linalg.LinearOperator[np.float64]":
        def carry(flat: Floats) -> Floats:
            return self.carry(flat.reshape(self.shape)).ravel()

        size = len(self.variance) ** 2
        return linalg.LinearOperator((size, size), matvec=carry, dtype=np.float64)

    def growth(self) -> float:
        """The spectral radius of `carry`: the factor by which T grows a round, in the long run."""
        start = (1 + np.eye(len(self.variance))).ravel()
        found = linalg.eigs(self.operator(), k=1, v0=start, tol=1e-8, return_eigenvectors=False)
        return float(np.abs(found).max())

    def _pairs(self, left: Floats, right: Floats) -> Floats:
        return left * right if self.mix is None else np.outer(left, right)

    def _combine(self, joint: Floats, own: Floats) -> Floats:
        return joint + own if self.mix is None else self.mix @ (joint + np.diag(own)) @ self.mix.T


def _model(
    graph: Graph,
    regressor_variance: ArrayLike,
    noise_variance: ArrayLike,
    dim: int,
    step: float,
    method: str,
    weights: str,
) -> _Model:
    if method not in ("nc-lms", "dlms"):
        raise unknown_name("method with an exact theory", method, ["nc-lms", "dlms"])
    topology = _topology(graph)
    nodes = topology.nodes
    cooperates = method == "dlms" and len(topology.neighbours) > nodes
    if cooperates and nodes > MOST_NODES:
        raise TruefuseError(f"the theory of dlms takes at most {MOST_NODES} nodes, not {nodes}")
    return _Model(
        weight_matrix(topology, weights).T.toarray() if cooperates else None,
        _per_node("regressor_variance", regressor_variance, nodes),
        _per_node("noise_variance", noise_variance, nodes, zero=True),
        _whole("dim", dim),
        number("step", step),
        np.zeros(int(dim)),
        np.zeros(nodes),
    )


def _topology(graph: Graph) -> Topology:
    return graph if isinstance(graph, Topology) else Topology.from_graph(graph)


def _per_node(
    name: str, given: ArrayLike, nodes: int, zero: bool = False, at_most: float = np.inf
) -> Floats:
    values = as_floats(name, given)
    if values.shape not in ((), (nodes,)):
        raise TruefuseError(f"{name} must be one number or {nodes}, not of shape {values.shape}")
    for extreme in (values.min(), values.max()):
        number(name, float(extreme), at_most, zero)
    return np.broadcast_to(values, (nodes,))


def _vector(name: str, given: ArrayLike) -> Floats:
    values = as_floats(name, given)
    if values.ndim != 1 or not values.size or not np.isfinite(values).all():
        raise TruefuseError(f"{name} must be a vector of finite numbers")
    return values


def _whole(name: str, value: int, at_most: int = 10**6) -> int:
    if number(name, value, at_most) % 1:
        raise TruefuseError(f"{name} must be a whole number, not {value!r}")
    return int(value)
