"""One node, driven by its caller."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from truefuse.common.arrays import Floats, as_floats
from truefuse.common.errors import TruefuseError
from truefuse.engine.machine import Machine, Program
from truefuse.engine.tables import Table
from truefuse.engine.topology import Topology
from truefuse.engine.wiring import Inbox, Wiring
from truefuse.methods import MethodSpec, make_method

Id = TypeVar("Id", bound=Hashable)


class NodeState(msgspec.Struct, frozen=True):
    """All that a node has learnt: its memories by name, and those of each link by `str(id)`."""

    method: str
    estimate: list[float]
    memories: dict[str, list[float]]
    links: dict[str, dict[str, list[float]]]


class Node(Generic[Id]):
    """In each round, call `adapt`, send its φ to the neighbours, then call `combine`.

    It does no I/O, and the arrays that it returns are the caller's. Metropolis weights need
    `degrees`: the size of each neighbour's neighbourhood, that neighbour included.
    """

    def __init__(
        self,
        id: Id,
        neighbours: Iterable[Id],
        dim: int,
        method: MethodSpec = "trust",
        degrees: Mapping[Id, int] | None = None,
        **options: Any,
    ) -> None:
        self.id, self.dim, self.method = id, dim, make_method(method, **options)
        self._places = {name: n for n, name in enumerate(dict.fromkeys([id, *neighbours]))}
        self.neighbours = list(self._places)[1:]
        sizes = [(degrees or {}).get(name, 0) for name in self.neighbours]
        topology = Topology.one_receiver([len(self._places), *sizes])
        self._wiring = wiring = Wiring(self.method, topology, dim)
        self._u, self._y, self._trust = Table("node", wiring.x.shape), Table("node"), Table("link")
        inbox = Inbox.from_nodes(self._u, self._y)
        stages = [wiring.adapt(inbox), wiring.trust(inbox, self._trust), wiring.combine(inbox)]
        if "sizes" in wiring.used and min(sizes, default=2) < 2:
            raise TruefuseError(
                "Metropolis weights need degrees, the size (2 or more) of each neighbour's "
                f"neighbourhood: it is lacking for {self.neighbours[np.argmin(sizes)]!r}"
            )
        self._machine = Machine(Program(topology, stages))
        self._array(self._trust).fill(1)
        self._adapted = False

    @property
    def estimate(self) -> Floats:
        return np.array(self._array(self._wiring.x)[0])

    @property
    def trust(self) -> dict[Id, float]:
        """How far this node believes each neighbour, from 0 to 1."""
        return dict(zip(self.neighbours, self._array(self._trust)[1:].tolist(), strict=True))

    def adapt(self, readings: Mapping[Id, tuple[ArrayLike, float] | None]) -> Floats:
        """Take the readings that arrived, `{id: (u, y)}`, its own among them; return φ."""
        u, y = np.full((len(self._places), self.dim), np.nan), np.full(len(self._places), np.nan)
        for name, reading in readings.items():
            place = self._place(name)
            if reading is None:
                continue
            if not hasattr(reading, "__len__") or len(reading) != 2:
                raise TruefuseError(f"the reading of {name!r} must be a pair (u, y)")
            u[place] = as_floats(f"u of {name!r}", reading[0], (self.dim,))
            y[place] = as_floats(f"y of {name!r}", reading[1], ())
        self._array(self._u)[:], self._array(self._y)[:] = u, y
        self._machine.run(0, 1, stages=slice(0, 2))
        self._adapted = True
        return np.array(self._array(self._wiring.phi)[0])

    def combine(self, estimates: Mapping[Id, ArrayLike | None]) -> Floats:
        """Take the neighbours' φ that arrived; return the new estimate."""
        if not self._adapted:
            raise TruefuseError("call adapt before combine in each round; adapt({}) will do")
        received = np.full((len(self._places), self.dim), np.nan)
        for name, phi in estimates.items():
            if phi is not None:
                received[self._place(name)] = as_floats(f"φ of {name!r}", phi, (self.dim,))
        self._array(self._wiring.phi)[1:] = received[1:]
        self._machine.run(0, 1, stages=slice(2, 3))
        self._adapted = False
        return self.estimate

    def state(self) -> NodeState:
        """A copy of what the node has learnt, to take between rounds."""

        def saved(scope: str, row: int) -> dict[str, list[float]]:
            tables = self._wiring.memories.items()
            return {n: self._array(t)[row].ravel().tolist() for n, t in tables if t.scope == scope}

        links = {str(name): saved("link", place) for name, place in self._places.items()}
        return NodeState(self.method.name, self.estimate.tolist(), saved("node", 0), links)

    def restore(self, state: NodeState) -> None:
        """Resume from a state. New links start afresh, and those that are gone are dropped."""
        if (state.method, len(state.estimate)) != (self.method.name, self.dim):
            raise TruefuseError(
                f"the state is of {state.method} in {len(state.estimate)} dimensions, "
                f"not of {self.method.name} in {self.dim}"
            )
        restored = {self._wiring.x: np.array([state.estimate])}
        for name, table in self._wiring.memories.items():
            of_links = [state.links.get(str(link), {}) for link in self._places]
            blank = np.zeros(table.shape).ravel()
            rows = [
                as_floats(f"the state's {name}", owner.get(name, blank), blank.shape)
                for owner in (of_links if table.scope == "link" else [state.memories])
            ]
            restored[table] = np.reshape(rows, (-1, *table.shape))
        for table, values in restored.items():
            self._array(table)[: len(values)] = values
        self._adapted = False

    def _array(self, table: Table) -> Floats:
        return self._machine[table][..., 0]

    def _place(self, name: Id) -> int:
        if name not in self._places:
            raise TruefuseError(f"{name!r} is not a neighbour of node {self.id!r}")
        return self._places[name]
