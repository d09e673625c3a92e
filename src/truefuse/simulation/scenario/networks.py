"""The graphs that a scenario can ask for."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import structs
from numpy.random import Generator
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.common.errors import TruefuseError
from truefuse.common.limits import require_memory
from truefuse.engine.topology import Topology
from truefuse.simulation.scenario.schema import Network

if TYPE_CHECKING:
    import networkx as nx

STANDARD_NODES, STANDARD_RADIUS = 30, 0.30
BYTES_PER_LINK = 150  # at the peak, while the graph is built


@dataclass(frozen=True, eq=False)
class Wiring:
    """Nodes 0 to V−1, with the user's `names` for them and, if they have any, their positions."""

    names: Sequence[Hashable]
    edges: Ints  # pairs; a repeat or a loop adds nothing
    positions: Floats | None = None
    directed: bool = False  # the pairs are (sender, receiver)
    sequence: Sequence[Ints] = ()  # the edges of each graph in turn; `edges` has them all
    weighted: bool = False  # the user's graph has edge weights

    @cached_property
    def topology(self) -> Topology:
        return Topology.from_edges(len(self.names), self.edges, self.directed)

    @cached_property
    def presence(self) -> Bools:
        """(links, graphs): whether each graph of the sequence has each link."""
        nodes, links = len(self.names), len(self.topology.neighbours)
        require_memory(20 * links * len(self.sequence), f"{len(self.sequence)} graphs")
        graphs = (Topology.from_edges(nodes, edges, self.directed) for edges in self.sequence)
        return np.column_stack([*map(self.topology.among, graphs)] or [np.ones(links, dtype=bool)])

    @cached_property
    def graph(self) -> "nx.Graph[int]":
        import networkx as nx

        graph: nx.Graph[int] = nx.empty_graph(
            len(self.names), nx.DiGraph if self.directed else nx.Graph
        )
        graph.add_edges_from((one, other) for one, other in self.edges.tolist() if one != other)
        return graph


def with_defaults(network: Network) -> Network:
    """The network with every key that its kind takes, and no other."""
    given = {key: value for key, value in structs.asdict(network).items() if value is not None}
    if network.sequence is not None:
        if extra := given.keys() - {"sequence", "period", "directed"}:
            raise TruefuseError(f"a network with a sequence of graphs takes no {min(extra)}")
        return structs.replace(network, period=network.period or 1)
    if network.links is not None:
        if extra := given.keys() - {"links", "directed"}:
            raise TruefuseError(f"a network with given links takes no {min(extra)}")
        return network
    kind, nodes = network.kind or "standard", network.nodes or STANDARD_NODES
    if network.radius and network.degree:
        raise TruefuseError("give the network a radius or a degree, not both")
    by_radius = network.radius or (nodes == STANDARD_NODES and not network.degree)
    defaults: dict[str, dict[str, Any]] = {
        "standard": {"radius": STANDARD_RADIUS} if by_radius else {"degree": 6},
        "ring": {"degree": 2, "directed": None},
        "grid": {"columns": math.ceil(math.sqrt(nodes))},
        "complete": {},
        "small-world": {"degree": 6, "rewire": 0.1},
    }
    if extra := given.keys() - {"kind", "nodes", *defaults[kind]}:
        raise TruefuseError(f"a {kind} network takes no {min(extra)}; leave that key out")
    return structs.replace(Network(kind=kind, nodes=nodes), **defaults[kind] | given)


def build_network(network: Network, rng: Generator) -> Wiring:
    match with_defaults(network):
        case Network(kind="standard", nodes=int(nodes), radius=radius, degree=degree):
            return _standard(nodes, radius, degree, rng)
        case Network(kind="ring", nodes=int(nodes), degree=degree) if degree:
            return replace(_ring(nodes, degree), directed=bool(network.directed))
        case Network(kind="grid", nodes=int(nodes), columns=int(columns)):
            return _grid(nodes, columns)
        case Network(kind="complete", nodes=int(nodes)):
            _require_room(nodes, nodes - 1)
            return Wiring(range(nodes), np.column_stack(np.triu_indices(nodes, 1)), _circle(nodes))
        case Network(kind="small-world", nodes=int(nodes), degree=degree, rewire=rewire) if degree:
            return _small_world(nodes, degree, rewire or 0, rng)
    return _given(network)


def components(nodes: int, edges: Ints, directed: bool = False) -> Ints:
    """For each node, the number of the part in which all hear all, at first hand or not."""
    matrix = coo_array((np.ones(len(edges), dtype=bool), tuple(edges.T)), shape=(nodes, nodes))
    return connected_components(matrix, directed, "strong")[1].astype(np.int64)


def _standard(nodes: int, radius: float | None, degree: float | None, rng: Generator) -> Wiring:
    """Nodes at random in the unit square, linked within a radius; connected, 2 neighbours each."""
    radii = np.geomspace(1e-6, 1, 2000)
    reach = (nodes - 1) * (np.pi * radii**2 - 8 / 3 * radii**3 + radii**4 / 2)  # mean degrees
    within = radius or float(np.interp(degree or 0, reach, radii))
    _require_room(nodes, float(np.interp(within, radii, reach)))
    # A large sparse network is never connected by chance, so links are added instead.
    tries = min(1000, 1 + 200_000 // nodes) if radius else 100 if nodes <= 100 else 1
    for _ in range(tries):
        positions = rng.random((nodes, 2))
        if nodes > 100:  # in strips, so that neighbours are near each other in memory
            positions = positions[np.lexsort((positions[:, 0], positions[:, 1] // (4 * within)))]
        tree = KDTree(positions)
        edges = tree.query_pairs(within, output_type="ndarray").astype(np.int64)
        isolated = np.bincount(edges.ravel(), minlength=nodes) < min(2, nodes - 1)
        if not isolated.any() and not components(nodes, edges).any():
            return Wiring(range(nodes), edges, positions)
    if radius:
        raise TruefuseError(
            f"{nodes} nodes linked within radius {radius:g} did not give a connected network "
            f"with 2 neighbours each in {tries} tries; raise the radius, or leave it out"
        )
    return Wiring(
        range(nodes), _connect(positions, tree, edges, np.flatnonzero(isolated)), positions
    )


def _connect(positions: Floats, tree: KDTree, edges: Ints, isolated: Ints) -> Ints:
    """Link isolated nodes to their two nearest, then each small component to the nearest."""
    nodes = len(positions)
    for rank in range(2, min(3, nodes) + 1):
        nearest = np.ravel(tree.query(positions[isolated], [rank])[1])
        edges = np.vstack([edges, np.column_stack([isolated, nearest])])
    count = 8
    while (part := components(nodes, edges)).any():
        outside = np.flatnonzero(part != np.bincount(part).argmax())
        if count > 32:  # few large parts are left, and the largest is the place to join
            main = np.setdiff1d(np.arange(nodes), outside)
            distance, found = KDTree(positions[main]).query(positions[outside], [1])
            near = main[found]
        else:
            distance, found = tree.query(positions[outside], min(count, nodes))
            near = np.asarray(found)
        row, column = np.nonzero(part[near] != part[outside, None])
        shortest = np.argsort(np.asarray(distance)[row, column], kind="stable")
        best = shortest[np.unique(part[outside[row[shortest]]], return_index=True)[1]]
        edges = np.vstack([edges, np.column_stack([outside[row], near[row, column]])[best]])
        count *= 2
    return edges


def _ring(nodes: int, degree: float) -> Wiring:
    if degree % 2 or degree >= max(nodes, 3):
        raise TruefuseError(f"the degree must be even and below the {nodes} nodes, not {degree:g}")
    _require_room(nodes, degree)
    own, hop = np.divmod(np.arange(nodes * int(degree // 2)), int(degree // 2))
    return Wiring(range(nodes), np.column_stack([own, (own + hop + 1) % nodes]), _circle(nodes))


def _grid(nodes: int, columns: int) -> Wiring:
    _require_room(nodes, 4)
    own = np.arange(nodes)
    row, column = np.divmod(own, columns)
    right = np.column_stack([own, own + 1])[column < columns - 1]
    edges = np.vstack([right, np.column_stack([own, own + columns])])
    positions = np.column_stack([column, row]) / max(column.max(), row.max(), 1)
    return Wiring(range(nodes), edges[edges[:, 1] < nodes], positions)


def _small_world(nodes: int, degree: float, rewire: float, rng: Generator) -> Wiring:
    import networkx as nx

    ring = _ring(nodes, degree)
    _require_room(nodes, 3 * degree)  # NetworkX's dictionaries
    try:
        graph = nx.connected_watts_strogatz_graph(
            nodes, int(degree), rewire, seed=int(rng.integers(2**32))
        )
    except nx.NetworkXError:
        raise TruefuseError("no connected small world was found; raise the degree") from None
    return Wiring(ring.names, np.array(graph.edges, dtype=np.int64), ring.positions)


def _given(network: Network) -> Wiring:
    graphs = [_graph(links, network.directed) for links in network.sequence or [network.links]]
    directed = any(graph.is_directed() for graph in graphs)
    names = list(dict.fromkeys(name for graph in graphs for name in graph))
    if len(graphs) > 1:  # a file's "3" is a list's 3
        names = list({str(name): name for name in names}.values())
    # Nodes 0 to V−1 keep their numbers, as in `replay`.
    if set(map(str, names)) == set(map(str, range(len(names)))):
        names.sort(key=int)
    key = str if len(graphs) > 1 else lambda name: name
    number = {key(name): n for n, name in enumerate(names)}
    parts = []
    for graph in graphs:
        pairs = (graph.to_directed(as_view=True) if directed else graph).edges()
        ends = [(number[key(one)], number[key(other)]) for one, other in pairs]
        parts.append(np.array(ends, dtype=np.int64).reshape(-1, 2))
    weighted = any(w != 1 for graph in graphs for *_, w in graph.edges(data="weight", default=1))
    return Wiring(names, np.vstack(parts), None, directed, parts * (len(parts) > 1), weighted)


def _graph(links: Any, directed: bool | None) -> "nx.Graph[Any]":
    import networkx as nx

    from truefuse.readings.tables.links import read_links

    if isinstance(links, str) and not Path(links).is_file():
        raise TruefuseError(f"{links}: no such links file")
    graph = read_links(links, bool(directed)) if isinstance(links, str) else links
    if isinstance(links, list):
        for pair in links:
            if not isinstance(pair, list) or [isinstance(n, int | str) for n in pair] != [True] * 2:
                raise TruefuseError(
                    f"each of the network's links names two nodes, not {pair!r:.60}"
                )
        graph = (nx.DiGraph if directed else nx.Graph)(map(tuple, links))
    if not isinstance(graph, nx.Graph) or not len(graph):
        raise TruefuseError("links must be a file, a list of pairs, or a NetworkX graph with nodes")
    if directed not in (None, graph.is_directed()):
        raise TruefuseError(
            f"directed is {str(directed).lower()}, which contradicts the graph's type; leave it out"
        )
    return graph


def _circle(nodes: int) -> Floats:
    angle = np.linspace(0, 2 * np.pi, nodes, endpoint=False)
    return np.column_stack([(1 + np.cos(angle)) / 2, (1 + np.sin(angle)) / 2])


def _require_room(nodes: int, degree: float) -> None:
    links = nodes * (degree + 1)
    require_memory(links * BYTES_PER_LINK, f"{nodes:,} nodes with {links:,.0f} links")
