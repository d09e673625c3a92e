"""What a method is, and all that it may see."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias

from truefuse.maths import Operand, Value, maximum, where


class Reading(NamedTuple):
    """Where a reading is missing or not finite, `heard` is 0 and the rest is zero."""

    u: Value
    y: Value
    error: Value  # y − uᵀx, under this node's estimate: equation (13)
    heard: Value


class Estimates(NamedTuple):
    """This node's φ, and each link's. Where one is missing or not finite it is zero."""

    own: Value
    received: Value
    heard: Value


@dataclass(eq=False)
class Memory:
    """A value that lasts from round to round. It starts at zero."""

    value: Value

    def set(self, value: Operand, when: Operand = 1) -> Value:
        """Take a new value, in the rounds (and on the links) where `when` holds."""
        self.value = where(when, value, self.value)
        return self.value

    def average(self, sample: Operand, rate: Operand, when: Operand = 1) -> Value:
        """Move toward `sample` by the share `rate`: an exponential average."""
        return self.set(self.value + rate * (sample - self.value), when)


def running_rate(count: Value, least: Operand) -> Value:
    """The rate of an average that is a plain mean of its first samples."""
    return maximum(1 / maximum(count, 1), least)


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
        """|N_j| for each link."""

    def remember(self, name: str, shape: tuple[int, ...] = (), per_link: bool = False) -> Memory:
        """The memory of this name, which adapting, combining and trusting share."""

    def setting(self, value: float | Sequence[float]) -> Value:
        """An option that is one number, or a list with a number for each node of the network."""


Adapt: TypeAlias = Callable[[View], Value]
Combine: TypeAlias = Callable[[View, Estimates], Value]


@dataclass(frozen=True)
class Method:
    """Two steps a round: `adapt` (x → φ), then `combine` (the φ's that arrived → x).

    `trust`, if given, says after adapting how far the node believes each link, from 0 to 1.
    """

    adapt: Adapt
    combine: Combine
    trust: Callable[[View], Value] | None = None
    name: str = "custom"
    options: Mapping[str, Any] = field(default_factory=dict)
