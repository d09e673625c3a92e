"""A method's round as stages. `Node`, `Stream` and simulations all run the one built here."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from truefuse.common.arrays import Floats, as_floats
from truefuse.common.errors import TruefuseError
from truefuse.common.plugins import users_error
from truefuse.engine.purity import has_users_code, require_pure
from truefuse.engine.tables import Stage, Table, Write
from truefuse.engine.topology import Topology
from truefuse.engine.view import Arrivals, NodeView, Seed, Sizes, Workspace
from truefuse.maths import Operand, Value, as_value, is_finite, position, where
from truefuse.maths.value import Shape, ancestors
from truefuse.methods import Estimates, Message, Method, Shared, View
from truefuse.methods.checks import number

MOST_DIMENSIONS = 1000
T = TypeVar("T")


class Channel:
    """Links that deliver all that is sent, at once. A simulation's links do worse."""

    complete = False  # a promise that each node's own reading is finite
    sizes: Sizes | None = None  # of the neighbourhoods, if the graph changes

    def readings(self, u: Table, y: Table) -> tuple[Arrivals, list[Stage]]:
        """What arrives of the readings that the nodes send, and the stages that carry it."""
        return Arrivals(u.across(), y.across()), []

    def estimates(self, round: "Round") -> tuple[list[Value], list[Stage]]:
        """The same for each table of the round's `outbox`."""
        return [table.across() for table in round.outbox], []

    def guard(self, stage: Stage) -> Stage:
        """A method's step, as it takes effect."""
        return stage


class Sent(NamedTuple):
    """What a node has sent to each of its neighbours in this round."""

    readings: Value
    estimates: Value
    entries: Value  # of φ


class Round:
    """One method on one network, whose nodes' own readings stand in `u` and `y`.

    The stages come in three lists, with an exchange between them: `sharing` fills `shared`,
    `adapting` fills `outbox` (φ, then each field), and `combining` fills `x`. NaN in y or φ marks
    what is not sent. If `trust` is given, adapting also writes each link's trust there.
    """

    def __init__(
        self,
        method: Method,
        topology: Topology,
        u: Table,
        y: Table,
        channel: Channel | None = None,
        seed: Seed | None = None,
        trust: Table | None = None,
    ) -> None:
        self.method, self._channel = method, (channel := channel or Channel())
        self.x, self.phi = Table("node", u.shape), Table("node", u.shape)
        self._space = Workspace(
            topology, self.x, u, y, seed or Seed(), channel.complete, channel.sizes
        )
        self.memories = self._space.memories
        self.used: dict[str, set[str]] = {}  # by step, the parts of the view that it looks at

        self.shared = (u, y)
        self.sharing = [self._share(method.share)] if method.share else []
        self._arrivals, carrying = channel.readings(*self.shared)
        if method.share:
            own, (heard_u, heard_y, _) = position() == 0, self._arrivals
            self._arrivals = Arrivals(where(own, u.here(), heard_u), where(own, y.here(), heard_y))

        self.outbox = [self.phi]
        self.message: Message | None = None  # unless it is just φ, in every round
        self.entries_sent: Table | None = None
        self.adapting = [*carrying, self._adapt()]
        self.remembers_trust = False  # whether the last of those stages only reads memories
        if trust:
            self.adapting.append(self._trust(trust))
            self.remembers_trust = not self.used["trust"] and len(self.adapting[-1]) == 1
        self.combining = self._combine()

        self.outputs: dict[str, Table] = {}
        self.reporting = [self._output(name, step) for name, step in method.outputs.items()]

    @property
    def stages(self) -> list[Stage]:
        return [*self.sharing, *self.adapting, *self.combining]

    def uses(self, *parts: str) -> bool:
        return any(used.intersection(parts) for used in self.used.values())

    @property
    def sends_readings(self) -> bool:
        return self.uses("readings")

    @property
    def sends_estimates(self) -> bool:
        return self.uses("estimates")

    @property
    def may_be_silent(self) -> bool:
        return bool(self.sharing or self.message)

    def sent(self) -> Sent:
        """To read once the node has adapted."""
        u, y = (table.here() for table in self.shared)
        always = self._channel.complete and not self.sharing
        readings = as_value(1) if always else is_finite(u) & is_finite(y)
        entries = self.entries_sent.here() if self.entries_sent else as_value(self.x.shape[0])
        return Sent(
            readings if self.sends_readings else as_value(0),
            entries > 0 if self.sends_estimates else as_value(0),
            entries if self.sends_estimates else as_value(0),
        )

    def _share(self, step: Callable[[View], Shared]) -> Stage:
        view, shared = self._trace("share", step, None)
        if not isinstance(shared, tuple) or len(shared) not in (2, 3):
            raise TruefuseError(f"{self.method.name}: a share step must return Shared(u, y, when)")
        u, y, when = Shared(*shared)
        self.shared = sent_u, sent_y = Table("node", self.x.shape), Table("node")
        y = where(self._fitting("when", when, ()), self._fitting("y", y, ()), math.nan)
        writes = [Write(sent_u, self._fitting("u", u, self.x.shape)), Write(sent_y, y)]
        return self._channel.guard(writes + view.writes())

    def _adapt(self) -> Stage:
        view, result = self._trace("adapt", self.method.adapt, self._arrivals)
        if isinstance(result, Message):
            self.message, writes = result, self._post(result)
        else:
            writes = [Write(self.phi, self._fitting("φ", result, self.x.shape))]
        return self._channel.guard(writes + view.writes())

    def _post(self, message: Message) -> Stage:
        shape = self.x.shape
        phi = self._fitting("φ", message.phi, shape)
        own = phi if message.own is None else self._fitting("own", message.own, shape)
        chosen = np.ones(shape) if message.entries is None else message.entries
        going = (self._fitting("when", message.when, ()) != 0) & (
            self._fitting("entries", chosen, shape) != 0
        )
        if message.bits is not None:
            number(f"{self.method.name}: bits", message.bits, at_most=64)
        fields = [self._fitting(name, value) for name, value in message.fields.items()]
        self.outbox = [Table("node", value.shape) for value in (phi, *fields)]
        self.entries_sent = Table("node")
        posted = map(Write, self.outbox, [where(going, phi, math.nan), *fields])
        return [Write(self.phi, own), Write(self.entries_sent, going.sum()), *posted]

    def _trust(self, table: Table) -> Stage:
        step = self.method.trust or (lambda node: as_value(1))
        view, trust = self._trace("trust", step, self._arrivals)
        writes = [Write(table, self._fitting("trust", trust, (), per_link=True))]
        return self._channel.guard(writes + view.writes())

    def _combine(self) -> list[Stage]:
        arrived, carrying = self._channel.estimates(self)
        combine = self.method.combine
        view, x = self._trace(
            "combine", lambda node: combine(node, self._estimates(arrived)), self._arrivals
        )
        stage = [Write(self.x, self._fitting("x", x, self.x.shape)), *view.writes()]
        if _depends(stage, arrived):
            view.used.add("estimates")
        return [*carrying, self._channel.guard(stage)]

    def _estimates(self, arrived: list[Value]) -> Estimates:
        own, message = self.phi.here(), self.message
        if message:
            kept = [own, *(table.here() for table in self.outbox[1:])]
            arrived = [where(position() == 0, *both) for both in zip(kept, arrived, strict=True)]
        phi, *fields = arrived
        partial = message and message.entries is not None
        finite = phi - phi == 0
        heard = finite.sum() > 0 if partial else is_finite(phi)
        for field in fields:
            heard = heard & is_finite(field.strided((field.size,), (1,)))
        entries = heard & finite
        names = message.fields if message else {}
        by_name = {name: where(heard, field, 0) for name, field in zip(names, fields, strict=True)}
        received = where(entries if partial else heard, phi, 0)
        return Estimates(own, received, heard, entries, by_name)

    def _output(self, name: str, step: Callable[[View], Value]) -> Stage:
        value = self._fitting(name, self._trace(f"output {name}", step, None)[1])
        self.outputs[name] = Table("node", value.shape)
        return [Write(self.outputs[name], value)]

    def _trace(
        self, name: str, step: Callable[[View], T], arrivals: Arrivals | None
    ) -> tuple[NodeView, T]:
        def record(view: NodeView) -> tuple[T, list[Value]]:
            return step(view), [value for _, value in view.writes()]

        view, spare = NodeView(self._space, arrivals), NodeView(self._space, arrivals)
        self.used[name] = view.used
        try:
            recorded = record(view)
        except Exception as error:
            raise users_error(error, self.method.name) from error
        if has_users_code(step):
            require_pure(recorded, lambda: record(spare), self.method.name, self.memories.values())
        return view, recorded[0]

    def _fitting(
        self, what: str, given: Operand, shape: Shape | None = None, per_link: bool = False
    ) -> Value:
        if not isinstance(given, Value) and np.asarray(given).dtype.kind not in "biuf":
            raise TruefuseError(
                f"{self.method.name}: a step returned {given!r:.60} as {what}, which needs numbers"
            )
        value = as_value(given)
        shape = value.shape if shape is None else shape
        if value.per_link and not per_link:
            raise TruefuseError(
                f"{self.method.name}: a step returned a value for each link as {what}; reduce it "
                "to one with mean, total or median from truefuse.maths, not with NumPy's"
            )
        if value.shape != shape:
            raise TruefuseError(
                f"{self.method.name}: a step returned {what} of shape {value.shape}, not {shape}"
            )
        return value


def reading_tables(dim: int, per_round: bool = False) -> tuple[Table, Table]:
    """Tables for each node's u and y."""
    if not isinstance(dim, int | np.integer) or not 1 <= dim <= MOST_DIMENSIONS:
        raise TruefuseError(f"the dimension must be 1 to {MOST_DIMENSIONS}, not {dim!r}")
    return Table("node", (int(dim),), per_round), Table("node", (), per_round)


def starting_estimates(start: ArrayLike | None, nodes: int, dim: int) -> Floats:
    """(nodes, dim), from one estimate for all, one for each, or none: zeros."""
    given = as_floats("start", np.zeros(dim) if start is None else start)
    if given.shape not in ((dim,), (nodes, dim)):
        each = f", or ({nodes}, {dim}) for each node" if nodes > 1 else ""
        raise TruefuseError(f"start has shape {given.shape}, not ({dim},){each}")
    if not np.isfinite(given).all():
        raise TruefuseError("start must hold finite numbers")
    return np.broadcast_to(given, (nodes, dim))


def _depends(stage: Stage, sources: Sequence[Value]) -> bool:
    used = set(map(id, ancestors(value for _, value in stage)))
    return any(id(source) in used for source in sources)
