"""What the linear methods do, in closed form, for white Gaussian regressors.

A graph is a NetworkX graph on nodes 0 to V−1. A variance, a step or a probability is one number,
or one for each node. Errors are mean squares, not decibels. `shift` and `probability` describe an
`inject` attack: with its probability, a node's reading fits x° + shift in place of x°.
`link_noise` is the variance added to each entry of an estimate on its way to a neighbour.

Let μ be the step, M the dimension, and `A[j, v]` the weight that node v gives node j. For each
node, σu² and σn² are the variances of the regressor and the noise, and `r = μ σu²`. Define
`T[v, l] = E[(x_v − x°)ᵀ(x_l − x°)]`, so that node v's MSD is `T[v, v]`. With `∘` for the
element-wise product, one round without attack is

    T ← Aᵀ [ ((1 − r)(1 − r)ᵀ + (M + 1) diag(r²)) ∘ T  +  M μ diag(r σn²) ] A

This needs no small-step approximation. Under `inject` with shift h and probability p, the mean
error m follows `m ← Aᵀ[(1 − r) m + r p h]`. Its fixed point is the bias.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, sparse
from scipy.sparse import linalg

from truefuse.common.arrays import Floats, as_floats
from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.engine.machine import Machine, Program
from truefuse.engine.round import starting_estimates
from truefuse.engine.tables import Table, Write
from truefuse.engine.topology import Topology
from truefuse.engine.view import NodeView, Seed, Workspace
from truefuse.methods.checks import number
from truefuse.methods.weights import WeightSpec, weight_rule
from truefuse.simulation.theory.moments import Moments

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


def weight_matrix(graph: Graph, weights: WeightSpec = "uniform") -> "sparse.csc_array[np.float64]":
    """Equation (8) or (9) as a sparse matrix: entry [j, v] is the weight that v gives j."""
    topology, table = _topology(graph), Table("link")
    # The engine evaluates the very rule that the methods use.
    unused = Table("node", (1,))
    node = NodeView(Workspace(topology, unused, unused, Table("node"), Seed()))
    machine = Machine(Program(topology, [[Write(table, weight_rule(weights)(node))]]))
    machine.run(0, 1)
    parts = (machine[table][:, 0], topology.neighbours, topology.starts)
    return sparse.csc_array(parts, shape=(topology.nodes, topology.nodes), copy=True)


def step_bound(
    graph: Graph,
    regressor_variance: ArrayLike,
    weights: WeightSpec = "uniform",
    shared: bool = True,
) -> float:
    """Bound (27) in expectation, at the node where it is tightest: 1 / max_v Σ_j c′_jv σ²_u,j.

    Pass `shared=False` for a method in which a node adapts on its own reading alone.
    """
    topology = _topology(graph)
    variance = _per_node("regressor_variance", regressor_variance, topology.nodes)
    felt = np.asarray(weight_matrix(topology, weights).T @ variance) if shared else variance
    return float(1 / felt.max())


def mean_square_bound(
    graph: Graph,
    regressor_variance: ArrayLike,
    dim: int,
    method: str = "dlms",
    weights: WeightSpec = "uniform",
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
    step: ArrayLike = 0.05,
    method: str = "dlms",
    weights: WeightSpec = "uniform",
    shift: ArrayLike | None = None,
    probability: ArrayLike = 0,
    link_noise: float = 0,
    start: ArrayLike | None = None,
) -> Floats:
    """Each node's exact MSD after each round, (rounds, nodes), from `start` or else from zero.

    A node's EMSE in a round is its regressor variance times its MSD after the round before.
    """
    target = _vector("truth", truth)
    model = _model(graph, regressor_variance, noise_variance, len(target), step, method, weights)
    model = _disturbed(model, shift, probability, link_noise)
    nodes = len(model.variance)
    msd = np.empty((_whole("rounds", rounds, MOST_VALUES // nodes), nodes))
    mean = starting_estimates(start, nodes, len(target)) - target
    moments = (mean * mean).sum(axis=1) if model.mix is None else mean @ mean.T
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
    step: ArrayLike = 0.05,
    method: str = "dlms",
    weights: WeightSpec = "uniform",
    shift: ArrayLike | None = None,
    probability: ArrayLike = 0,
    link_noise: float = 0,
) -> Floats:
    """Each node's exact MSD in the limit; infinite where the step is too large."""
    model = _model(graph, regressor_variance, noise_variance, dim, step, method, weights)
    model = _disturbed(model, shift, probability, link_noise)
    if model.mix is None:
        loss = 1 - model.carry(np.ones(model.shape))
        source = model.source(model.chance[:, None] * model.shift)
        limit = np.full(model.shape, np.inf)
        np.divide(source, loss, out=limit, where=loss > 0)
        return limit
    if (dim + 2) * (model.step * model.variance).max() >= 2 and model.growth() >= 1:
        return np.full(len(model.variance), np.inf)
    mean = bias(graph, model.variance, model.shift, model.chance, step, weights)
    source = model.source(mean).ravel()
    system = linalg.aslinearoperator(sparse.eye_array(len(source))) - model.operator()
    moments, failed = linalg.lgmres(system, source, rtol=1e-9, maxiter=200)
    if failed:
        raise TruefuseError(
            f"the steady state at a step of {np.max(model.step):g} is too slow to solve for"
        )
    return model.own(moments.reshape(model.shape)).copy()


def bias(
    graph: Graph,
    regressor_variance: ArrayLike,
    shift: ArrayLike,
    probability: ArrayLike,
    step: ArrayLike = 0.05,
    weights: WeightSpec = "uniform",
) -> Floats:
    """The steady mean of x_v − x° for `dlms` under `inject` with a stable step, (nodes, dim)."""
    mix = weight_matrix(graph, weights).T
    nodes, direction = mix.shape[0], _vector("shift", shift)
    rate = _per_node("step", step, nodes) * _per_node(
        "regressor_variance", regressor_variance, nodes
    )
    pull = mix @ (rate * _per_node("probability", probability, nodes, zero=True, at_most=1))
    system = sparse.eye_array(nodes) - mix @ sparse.diags_array(1 - rate)
    return np.outer(np.asarray(linalg.spsolve(sparse.csc_array(system), pull)), direction)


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


def _model(
    graph: Graph,
    regressor_variance: ArrayLike,
    noise_variance: ArrayLike,
    dim: int,
    step: ArrayLike,
    method: str,
    weights: WeightSpec,
) -> Moments:
    if method not in ("nc-lms", "dlms"):
        raise unknown_name("method with an exact theory", method, ["nc-lms", "dlms"])
    topology = _topology(graph)
    nodes = topology.nodes
    cooperates = method == "dlms" and len(topology.neighbours) > nodes
    if cooperates and nodes > MOST_NODES:
        raise TruefuseError(f"the theory of dlms takes at most {MOST_NODES} nodes, not {nodes}")
    return Moments(
        weight_matrix(topology, weights).T.toarray() if cooperates else None,
        _per_node("regressor_variance", regressor_variance, nodes),
        _per_node("noise_variance", noise_variance, nodes, zero=True),
        _whole("dim", dim),
        _per_node("step", step, nodes),
        np.zeros(int(dim)),
        np.zeros(nodes),
    )


def _disturbed(
    model: Moments, shift: ArrayLike | None, probability: ArrayLike, link_noise: float
) -> Moments:
    chance = _per_node("probability", probability, len(model.variance), zero=True, at_most=1)
    if shift is None and chance.any():
        raise TruefuseError("an attack with a probability also needs a shift")
    moved = model.shift if shift is None else as_floats("shift", shift, (model.dim,))
    return replace(
        model,
        shift=_vector("shift", moved),
        chance=chance,
        link_noise=number("link_noise", link_noise, zero=True),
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
