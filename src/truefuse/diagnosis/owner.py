"""What a fleet's owner knows, in the diagnosis's own terms: nodes by number, and their times."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Bools, Floats, Ints

WHOLE_FLEET = -1  # in place of a node


class Tolerance(NamedTuple):
    size: float
    relative: bool = False  # whether it is a share of the expected reading

    def around(self, expected: Floats, capacity: Floats | float = 1.0) -> Floats | float:
        """For readings that were divided by a machine's `capacity`."""
        return self.size * np.abs(expected) if self.relative else self.size / capacity


class Limits(NamedTuple):
    low: float = -np.inf
    high: float = np.inf

    def excess(self, readings: Floats) -> Floats:
        """How far each reading lies outside: positive if it does, and NaN for no reading."""
        return np.asarray(np.maximum(self.low - readings, readings - self.high))


class Pause(NamedTuple):
    """Nothing of the node is judged or learnt from `start` to `end`."""

    node: int
    start: float
    end: float


class Renewal(NamedTuple):
    """From `start`, whatever level and noise the node has are sound. Earlier rows do not count."""

    start: float
    made: float  # a baseline remembers this, so that the node is learnt afresh only once


@dataclass(frozen=True)
class Owner:
    tolerance: Tolerance | None = None
    limits: Limits | None = None
    hold: float | None = None  # on the fleet's clock; a few rounds if it is not given
    groups: Mapping[int, int] = field(default_factory=dict)  # of the nodes that were given one
    pauses: tuple[Pause, ...] = ()
    renewals: Mapping[int, Renewal] = field(default_factory=dict)
    # A node with a kind of failure that is normal for it, as when it rightly holds a value.
    harmless: frozenset[tuple[int, str]] = frozenset()
    retired: frozenset[int] = frozenset()

    def of(self, nodes: Ints) -> "Owner":
        """What is left to know within one group, whose nodes are numbered from 0."""
        places = {node: place for place, node in enumerate(nodes.tolist())}
        return Owner(
            tolerance=self.tolerance,
            hold=self.hold,
            renewals={places[node]: own for node, own in self.renewals.items() if node in places},
            harmless=frozenset((places[n], kind) for n, kind in self.harmless if n in places),
        )

    def paused(self, nodes: int, times: Floats) -> Bools:
        """(nodes, rounds), for rounds at these times."""
        paused = np.zeros((nodes, len(times)), dtype=bool)
        for node, start, end in self.pauses:
            paused[slice(None) if node == WHOLE_FLEET else node] |= (start <= times) & (
                times <= end
            )
        paused[list(self.retired)] = True
        return paused


NOTHING_KNOWN = Owner()
