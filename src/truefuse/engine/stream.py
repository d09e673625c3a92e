"""A whole network on recorded readings."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from truefuse.common.arrays import Floats, as_floats
from truefuse.common.errors import TruefuseError
from truefuse.engine.machine import Machine, Program
from truefuse.engine.tables import Table, Write
from truefuse.engine.topology import Topology
from truefuse.engine.wiring import Inbox, Wiring
from truefuse.maths import position, where
from truefuse.methods import Method, MethodSpec, make_method

if TYPE_CHECKING:
    import networkx as nx

MOST_FULLY_LINKED = 3000  # nodes, for a method whose nodes each need their own work
_LINKS_PER_CHUNK = 1 << 15


class Rounds(NamedTuple):
    estimates: Floats  # (rounds, nodes, dim), after each round
    trust: Floats  # (rounds, nodes): the mean trust that a node's neighbourhood has in it


class Stream:
    """Runs a method on readings that come in pieces. A number for `graph` links that many nodes.

    With `lanes=LANES`, that many separate networks run side by side on the vector unit. They take
    the rounds in turn, so each piece must hold a multiple of `lanes` rounds.
    """

    def __init__(
        self,
        graph: "nx.Graph[Any] | int",
        dim: int,
        method: Method,
        start: ArrayLike | None = None,
        lanes: int = 1,
    ) -> None:
        self._u = Table("node", (dim,), per_round=True)
        self._y = Table("node", per_round=True)
        self._estimates = Table("node", (dim,), per_round=True)
        self._trust = Table("link", per_round=True)
        inbox = Inbox.from_nodes(self._u, self._y)
        if isinstance(graph, int):
            topology = _fully_linked(graph, method, inbox)
        else:
            topology = Topology.from_graph(graph)
        wiring = Wiring(method, topology, dim)
        shared = topology.receivers < topology.nodes
        received = where(position() >= 0, wiring.phi.here(), 0) if shared else None
        stages = [wiring.adapt(inbox), wiring.trust(inbox, self._trust)]
        stages.append(wiring.combine(inbox, received))
        stages.append([Write(self._estimates, wiring.x.here())])
        self._topology, self._lanes = topology, lanes
        self._chunk = max(1, _LINKS_PER_CHUNK // (lanes * len(topology.neighbours)))
        self._machine = Machine(Program(topology, stages, lanes, slots=self._chunk))
        self._by_sender = np.argsort(topology.neighbours, kind="stable")
        self._hearers = np.bincount(topology.neighbours)
        if start is not None:
            self._machine[wiring.x][:] = as_floats("start", start, (dim,))[:, None]

    def feed(self, u: ArrayLike, y: ArrayLike) -> Rounds:
        """Run more rounds, given as in `replay`."""
        nodes, receivers, (dim,) = self._topology.nodes, self._topology.receivers, self._u.shape
        u = as_floats("u", u)
        if u.shape[1:] != (nodes, dim):
            raise TruefuseError(f"u has shape {u.shape}, not (rounds, {nodes} nodes, {dim})")
        y = as_floats("y", y, u.shape[:2])
        estimates, trust = np.empty((len(u), receivers, dim)), np.empty(y.shape)
        firsts = self._hearers.cumsum() - self._hearers
        machine, lanes = self._machine, self._lanes
        u_in, y_in, estimates_out, trust_out = (
            np.moveaxis(array.reshape(len(u) // lanes, lanes, *array.shape[1:]), 1, -1)
            for array in (u, y, estimates, trust)
        )
        for start in range(0, len(u_in), self._chunk):
            count = min(self._chunk, len(u_in) - start)
            part = slice(start, start + count)
            machine[self._u][:count] = u_in[part]
            machine[self._y][:count] = y_in[part]
            machine.run(0, count)
            estimates_out[part] = machine[self._estimates][:count, :receivers]
            by_sender = machine[self._trust][:count, self._by_sender]
            trust_out[part] = np.add.reduceat(by_sender, firsts, axis=1) / self._hearers[:, None]
        return Rounds(
            estimates if receivers == nodes else np.broadcast_to(estimates, u.shape), trust
        )


def replay(
    u: ArrayLike, y: ArrayLike, graph: "nx.Graph[Any]", method: MethodSpec = "trust", **options: Any
) -> Floats:
    """Every node's estimate after every round, as an array (rounds, nodes, dim).

    `u` is (rounds, nodes, dim) and `y` is (rounds, nodes); NaN means no reading. `graph` is a
    NetworkX graph on nodes 0 to V−1. These are the raw iterates, even if the method diverges.
    """
    u = as_floats("u", u)
    if u.ndim != 3:
        raise TruefuseError(f"u has shape {u.shape}, not (rounds, nodes, dim)")
    stream = Stream(graph, u.shape[2], make_method(method, **options))
    return np.ascontiguousarray(stream.feed(u, y).estimates)


def _fully_linked(nodes: int, method: Method, inbox: Inbox) -> Topology:
    """One receiver can stand for all, unless the method treats a node's own reading apart."""
    one = Topology.one_receiver([nodes] * nodes)
    adapting, combining = (Wiring(method, one, inbox.u.size) for _ in range(2))
    adapting.adapt(inbox)
    combining.combine(inbox)
    if not (adapting.used - {"sizes"} or combining.used & {"own", "setting"}):
        return one
    if nodes > MOST_FULLY_LINKED:
        raise TruefuseError(
            f"{method.name} can link at most {MOST_FULLY_LINKED} nodes to each other, not {nodes}; "
            "give the links, or use trust"
        )
    return Topology.from_edges(nodes, np.column_stack(np.triu_indices(nodes, 1)))
