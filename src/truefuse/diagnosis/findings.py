"""What the diagnosis returns. Evidence is numbers here; callers put it into words."""

from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Ints

OUT_OF_RANGE = "out of range"
# Saved alerts hold a kind's place in this list.
KINDS = (
    "offset",
    "gain",
    "stuck",
    "dead",
    "noisy",
    "impossible input",
    "silent",
    "drift",
    OUT_OF_RANGE,
)
# These need no comparison of values, so no place or load explains them.
FAILURES = ("impossible input", "dead", "stuck", "silent", OUT_OF_RANGE)
VERDICTS = ("faulty", "suspect", "unknown", "ok")  # the most serious first


class Span(NamedTuple):
    """What a detector finds: the rounds of a node from `start` up to, but without, `stop`."""

    node: int
    start: int
    stop: int
    kind: str = ""  # if the detector knows it
    sure: bool = True  # beyond chance; a node's place may still explain it
    lasting: bool = False  # found in the medians of blocks, so its end is not sharp
    noisy: bool = False  # found by its jitter, which no place explains among close nodes
    from_start: bool = False  # the node was never sound, so it has no past to compare with
    out_of_tolerance: bool = False  # beyond the owner's tolerance, so no place explains it
    rival: int | None = None  # the one other node, if it may as well be the wrong one
    split: bool = False  # half of the nodes or more jumped, and the rival is one of the other side


class Fault(NamedTuple):
    """`size` is an offset, a gain less one, a held value, a scatter, or how far a drift went.

    Out of range, it is the furthest reading, and `expected` is the limit.
    """

    kind: str
    size: float = np.nan
    expected: float = np.nan  # a typical expected reading; for `noisy`, the usual scatter
    share: float = 1.0  # of the rows that show it
    expected_range: tuple[float, float] = np.nan, np.nan


class Episode(NamedTuple):
    node: int
    rounds: Ints  # those in which the fleet was active
    ongoing: bool
    fault: Fault
    severity: float
    lost: float  # the sum of expected less read
    sure: bool = True
    rival: int | None = None
    split: bool = False


class Outage(NamedTuple):
    """The whole fleet is `silent` or `stuck`, after its last fresh reading at the time `start`."""

    kind: str
    start: float
    end: float  # of a silence that is over, the time of the next reading
    ongoing: bool


class NodeVerdict(NamedTuple):
    """`reason` is `ongoing`, `lasting`, `recurring` or `breached` (of limits) for a faulty or
    suspect node, and `few rows`, `alone`, `no majority`, `other size`, `dropout`, `maintenance` or
    `retired` for an unknown one."""

    verdict: str
    reason: str
    cause: Episode | None = None  # the episode that best shows the fault
    since: int | None = None  # a round
    episodes: int = 0
    share: float = 0  # of its active rows that lie in episodes
    rows: int = 0  # active ones
    offset: float = np.nan
    gain: float = np.nan
    shortfall: float = np.nan
    usual_residual: float = np.nan
    score: float = np.nan  # the upper quartile of its residuals, over the typical node's
    severity: float = 0

    @property
    def is_split(self) -> bool:
        """Whether its cause is that its group has split in two."""
        return bool(self.cause and self.cause.split)

    @property
    def is_alarming(self) -> bool:
        """Where a group has split in two, one side or the other is surely wrong."""
        return self.verdict == "faulty" or self.is_split
