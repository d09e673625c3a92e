"""What a method is, and all that it may see."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, TypeAlias

import msgspec
from numpy.typing import ArrayLike

from truefuse.maths import Operand, Value, maximum, where
from truefuse.methods.messages import Estimates as Estimates
from truefuse.methods.messages import Message, Reading, Shared


@dataclass(eq=False)
class Memory:
    """A value that lasts from round to round. It starts at zero."""

    value: Value

    def set(self, value: Operand, when: Operand = 1) -> Value:
        """Take a new value, in the rounds (and on the links) where `when` holds."""
        always = isinstance(when, int) and when  # then it may have been changed in place
        old = replace(self.value, overwritten=[]) if always else self.value
        self.value = where(when, value, old)
        return self.value

    def average(self, sample: Operand, rate: Operand, when: Operand = 1) -> Value:
        """Move toward `sample` by the share `rate`: an exponential average."""
        return self.set(self.value + rate * (sample - self.value), when)


def running_rate(count: Value, least: Operand) -> Value:
    """The rate of an average that is a plain mean of its first samples."""
    return maximum(1 / maximum(count, 1), least)


class RandomSource(Protocol):
    """Numbers that are new in each round. Within one, the same purpose gives the same again."""

    def uniform(self, purpose: str, count: int | None = None) -> Value:
        """A number, or a vector of `count`, strictly between 0 and 1."""

    def normal(self, purpose: str, count: int | None = None) -> Value:
        """A standard normal, or a vector of `count`."""


class View(Protocol):
    """What one node has in a round. Its links are its neighbourhood, itself included."""

    @property
    def x(self) -> Value:
        """Its estimate before this round."""

    @property
    def readings(self) -> Reading:
        """Each link's reading."""

    @property
    def own(self) -> Reading:
        """Its own reading."""

    @property
    def is_self(self) -> Value:
        """For each link, whether it leads to the node itself."""

    @property
    def size(self) -> Value:
        """|N_v|, the number of its links."""

    @property
    def sizes(self) -> Value:
        """|N_j| for each link; infinite while a changing graph lacks the link."""

    @property
    def round(self) -> Value:
        """The number of this round, from 0."""

    @property
    def draws(self) -> RandomSource:
        """Its own random numbers."""

    @property
    def link_draws(self) -> RandomSource:
        """Random numbers for each link."""

    @property
    def common_draws(self) -> RandomSource:
        """Random numbers that are the same at every node, as from a seed that they share."""

    def remember(self, name: str, shape: tuple[int, ...] = (), per_link: bool = False) -> Memory:
        """The memory of this name, which all the steps share."""

    def setting(self, value: ArrayLike) -> Value:
        """An option that is one number, or a list with a number for each node of the network.

        Of a matrix it gives each link its entry [j, v], where this node is v.
        """


Adapt: TypeAlias = Callable[[View], Value | Message]
Combine: TypeAlias = Callable[[View, Estimates], Value]


@dataclass(frozen=True)
class Traits:
    """What a method says of itself, for callers that must treat some methods apart."""

    unit_free: bool = False
    """No option is in the data's units, so `fit` need not shorten its rows or let it settle."""
    stable: bool = False
    """It has no step that could be too large, so a live node does not watch for divergence."""
    one_truth: bool = False
    """It takes a neighbour with another truth for a liar, so a result with groups warns of that."""
    linear: bool = False
    """The error enters as it is, so LMS's bounds on the step apply."""
    theory: Literal["nc-lms", "dlms"] | None = None
    """The closed form that describes it, with the options `step` and `weights`."""
    told: bool = False
    """A simulation withholds the lies from it: a baseline, not a defence."""


class NodeState(msgspec.Struct, frozen=True):
    """All that a node has learnt: its memories by name, and those of each link by `str(id)`.

    The node's link to itself comes first.
    """

    method: str
    estimate: list[float]
    memories: dict[str, list[float]]
    links: dict[str, dict[str, list[float]]]
    version: int = 1  # the method's
    round: int = 0  # the next


@dataclass(frozen=True)
class Method:
    """A round: `share` a reading, `adapt` (x → φ), then `combine` the φ's that arrived (→ x).

    Without `share`, every reading is sent, if any step looks at its neighbours' readings.
    `trust` says after adapting how far the node believes each link, from 0 to 1. `outputs` are
    further results by name, worked out between rounds from x and the memories. A method that
    changes what its memories mean raises its `version`: `Node.restore` passes an older state
    through `migrate`, and refuses a newer one.
    """

    adapt: Adapt
    combine: Combine
    trust: Callable[[View], Value] | None = None
    name: str = "custom"
    options: Mapping[str, Any] = field(default_factory=dict)
    share: Callable[[View], Shared] | None = None
    outputs: Mapping[str, Callable[[View], Value]] = field(default_factory=dict)
    traits: Traits = Traits()
    version: int = 1
    migrate: Callable[[NodeState], NodeState] | None = None
