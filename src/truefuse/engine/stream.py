"""A whole network on recorded readings."""

import copy
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from truefuse.common.arrays import Floats, as_floats
from truefuse.common.errors import TruefuseError
from truefuse.engine.economy import kept_by_senders, without_unread
from truefuse.engine.machine import Machine, Program
from truefuse.engine.round import Channel, Round, reading_tables, starting_estimates
from truefuse.engine.tables import Stage, Table, Write
from truefuse.engine.topology import Topology
from truefuse.engine.view import Seed
from truefuse.engine.watching import Watched, record_rounds, with_watches
from truefuse.maths import Value, position, where
from truefuse.methods import Method, MethodSpec
from truefuse.methods.catalogue import method_and_settings

if TYPE_CHECKING:
    import networkx as nx

MOST_FULLY_LINKED = 3000  # nodes, for a method whose nodes each need their own work
_LINKS_PER_CHUNK = 1 << 15


class Rounds(NamedTuple):
    estimates: Floats  # (rounds, nodes, dim), after each round
    trust: Floats  # (rounds, nodes): the mean trust that a node's neighbourhood has in it


class Stream:
    """Runs a method on readings that come in pieces. A number for `graph` links that many nodes.

    With several `lanes`, that many separate networks run side by side on the vector unit. They take
    the rounds in turn, so each piece must hold a multiple of `lanes` rounds. One that is
    `watched` keeps every memory where the method puts it. Without `reports_trust` it is faster,
    and the trust that it gives is NaN.
    """

    def __init__(
        self,
        graph: "nx.Graph[Any] | int",
        dim: int,
        method: Method,
        start: ArrayLike | None = None,
        lanes: int = 1,
        seed: int = 0,
        watched: bool = False,
        reports_trust: bool = True,
    ) -> None:
        self._u, self._y = reading_tables(dim, per_round=True)
        self._estimates = Table("node", (dim,), per_round=True)
        self._trust = Table("link", per_round=True) if reports_trust else None

        def build(topology: Topology) -> Round:
            channel = _Mirror() if topology.receivers < topology.nodes else None
            return Round(method, topology, self._u, self._y, channel, Seed(seed), self._trust)

        if isinstance(graph, int):
            built = build(topology := Topology.one_receiver([graph] * graph))
            if (start is not None and np.ndim(start) > 1) or not _all_alike(built):
                built = build(topology := _complete(graph, method))
        else:
            built = build(topology := Topology.from_graph(graph))
        stages = [*built.stages, [Write(self._estimates, built.x.here())]]
        stages += built.reporting
        if not watched:
            stages = without_unread(stages, built.memories.values())
        if topology.receivers == topology.nodes and not watched:
            stages = kept_by_senders(stages, built.memories.values())
        self._topology, self._lanes, self._round = topology, lanes, built
        self._each_round = slice(len(stages) - len(built.reporting))
        self._chunk = max(1, _LINKS_PER_CHUNK // (lanes * len(topology.neighbours)))
        self._program = Program(topology, stages, lanes, self._chunk)
        self._by_sender = np.argsort(topology.neighbours, kind="stable")
        self._hearers = np.bincount(topology.neighbours)
        self._begin(start)

    def _begin(self, start: ArrayLike | None) -> None:
        self._machine, self._done = Machine(self._program), 0
        estimates = starting_estimates(start, self._topology.nodes, self._u.shape[0])
        self._machine[self._round.x][:] = estimates[..., None]

    def fresh_copy(self, start: Floats | None = None) -> Self:
        """Another stream of the same method, without tracing it again. All its nodes begin at the
        one estimate `start`."""
        other = copy.copy(self)
        other._begin(start)
        return other

    def feed(self, u: ArrayLike, y: ArrayLike) -> Rounds:
        """Run more rounds, given as in `replay`."""
        nodes, receivers, (dim,) = self._topology.nodes, self._topology.receivers, self._u.shape
        u = as_floats("u", u)
        if u.shape[1:] != (nodes, dim):
            raise TruefuseError(f"u has shape {u.shape}, not (rounds, {nodes} nodes, {dim})")
        y = as_floats("y", y, u.shape[:2])
        estimates, trust = np.empty((len(u), receivers, dim)), np.full(y.shape, np.nan)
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
            machine.run(self._done, count, stages=self._each_round)
            self._done += count
            estimates_out[part] = machine[self._estimates][:count, :receivers]
            if self._trust:
                by_sender = machine[self._trust][:count, self._by_sender]
                sums = np.add.reduceat(by_sender, firsts, axis=1)
                trust_out[part] = sums / self._hearers[:, None]
        return Rounds(
            estimates if receivers == nodes else np.broadcast_to(estimates, u.shape), trust
        )

    def watch(self, u: Floats, y: Floats) -> Watched:
        """Like `feed`, but gives the method's inner values."""

        def feed_one(number: int) -> None:
            self.feed(u[number : number + 1], y[number : number + 1])

        return record_rounds(self._machine, self._topology, [self._round], len(u), feed_one)[0]

    def outputs(self) -> dict[str, Floats]:
        """The method's further results as they stand, each (nodes, ...), in the first lane."""
        if self._round.reporting:
            self._machine.run(self._done, 1, stages=slice(self._each_round.stop, None))
        nodes, receivers = self._topology.nodes, self._topology.receivers
        return {
            name: np.broadcast_to(self._machine[t][:receivers, ..., 0].copy(), (nodes, *t.shape))
            for name, t in self._round.outputs.items()
        }


def replay(
    u: ArrayLike, y: ArrayLike, graph: "nx.Graph[Any]", method: MethodSpec = "trust", **options: Any
) -> Floats:
    """Every node's estimate after every round, as an array (rounds, nodes, dim).

    `u` is (rounds, nodes, dim) and `y` is (rounds, nodes); NaN means no reading. `graph` is a
    NetworkX graph on nodes 0 to V−1; in a directed one, messages go the way of the arrows. These
    are the raw iterates, even if the method diverges.

    Beside the method's options, `start` is the first estimate, (dim,) or (nodes, dim), and `seed`
    that of the method's random numbers.
    """
    u, y = _recorded(u, y)
    built, settings = method_and_settings(method, options, start=None, seed=0)
    stream = Stream(graph, u.shape[2], built, reports_trust=False, **settings)
    return np.ascontiguousarray(stream.feed(u, y).estimates)


def watch_replay(
    u: ArrayLike, y: ArrayLike, graph: "nx.Graph[Any]", method: MethodSpec = "trust", **options: Any
) -> Watched:
    """Like `replay`, but gives the method's inner values in every round, by name."""
    u, y = _recorded(u, y)
    built, settings = method_and_settings(method, options, start=None, seed=0)
    return Stream(graph, u.shape[2], with_watches(built), watched=True, **settings).watch(u, y)


def _recorded(u: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    u = as_floats("u", u)
    if u.ndim != 3:
        raise TruefuseError(f"u has shape {u.shape}, not (rounds, nodes, dim)")
    return u, as_floats("y", y, u.shape[:2])


class _Mirror(Channel):
    """For one receiver that stands for all: every link brings what it sent itself."""

    def estimates(self, round: Round) -> tuple[list[Value], list[Stage]]:
        return [where(position() >= 0, table.here(), 0) for table in round.outbox], []


def _all_alike(built: Round) -> bool:
    """Whether fully linked nodes all hold the same estimate, so that one can stand for all."""
    differ = built.sharing or built.uses("own", "setting", "draws")
    return not differ and "is_self" not in built.used["adapt"]


def _complete(nodes: int, method: Method) -> Topology:
    if nodes > MOST_FULLY_LINKED:
        raise TruefuseError(
            f"{method.name} can link at most {MOST_FULLY_LINKED} nodes to each other, not {nodes}; "
            "give the links, or use trust"
        )
    return Topology.from_edges(nodes, np.column_stack(np.triu_indices(nodes, 1)))
