"""What the diagnosis is given, and what the typical node reads."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.diagnosis.statistics import wrap

PIECE_CELLS = 1 << 16  # fits the processor's cache
SEAM = 25  # degrees; keeps the residuals of a vane that is turned right round on one side
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Fleet:
    """Arrays are (nodes, rounds), with NaN for no reading."""

    readings: Floats
    predicted: Floats | None = None  # by a formula that all nodes share
    angle: bool = False  # whether readings are degrees that wrap at 360
    metered: bool = False  # whether they are the increments of meters, each of its own size
    excused: Bools | None = None  # the node did report, but its row was left out
    impossible: Bools | None = None  # an input that cannot be right, whatever the reading
    unusual: Bools | None = None  # an input far from the usual
    coded: Bools | None = None  # the node sent a code for no reading
    frozen: Bools | None = None  # the node's whole device repeated its last record
    times: Floats | None = None  # of each round
    dated: bool = False  # whether they are seconds
    # Where rows were left out: the time of every row, and whether any node reported then.
    reports: tuple[Floats, Bools] | None = None
    kept: Ints | None = None  # each round's number in a stream, of which some were dropped

    @cached_property
    def numbers(self) -> Ints:
        return np.arange(self.readings.shape[1]) if self.kept is None else self.kept

    @property
    def clock(self) -> Floats:
        return self.numbers.astype(float) if self.times is None else self.times

    def duration(self, rounds: Ints) -> float:
        """In seconds; infinite where the log has no dates."""
        return float(np.ptp(self.clock[rounds])) if self.dated and len(rounds) else np.inf

    @cached_property
    def unbroken(self) -> int:
        """The first round from which none was dropped."""
        return int(np.flatnonzero(np.diff(self.numbers) > 1).max(initial=-1)) + 1

    def sample(self, eligible: Bools, size: int) -> Ints:
        """Rounds spread evenly over the whole time: the same ones in a log and in its stream."""
        ranks = sampling_rank(self.numbers)
        if self.unbroken:
            eligible = eligible & (ranks <= ranks[: self.unbroken].max())
        rounds = np.flatnonzero(eligible)
        if len(rounds) > size:
            rounds = np.sort(rounds[np.argpartition(ranks[rounds], size - 1)[:size]])
        return rounds

    @property
    def heard(self) -> Bools:
        """By round: whether any node has a reading."""
        return np.asarray(np.isfinite(self.readings).any(axis=0))

    def at(self, rounds: Any) -> "Fleet":
        """The readings and predictions of some rounds."""
        predicted = None if self.predicted is None else self.predicted[:, rounds]
        return Fleet(self.readings[:, rounds], predicted, self.angle)

    def of(self, nodes: Ints) -> "Fleet":
        """Some nodes, in rising order."""
        if len(nodes) == len(self.readings):
            return self
        return replace(self, **{name: table[nodes] for name, table in self.tables().items()})

    def without(self, cells: Bools) -> "Fleet":
        """With these readings left out, which is no silence."""
        if not cells.any():
            return self
        return replace(
            self,
            readings=np.where(cells, np.nan, self.readings),
            excused=cells if self.excused is None else cells | self.excused,
            impossible=None if self.impossible is None else self.impossible & ~cells,
        )

    def tables(self) -> dict[str, Any]:
        return {name: a for name, a in vars(self).items() if getattr(a, "ndim", 0) == 2}

    def calibrated(self, offset: Floats, gain: Floats) -> "Fleet":
        """In the typical node's units."""
        return replace(self, readings=(self.readings - offset[:, None]) / gain[:, None])

    def per(self, capacities: Floats) -> "Fleet":
        """As if all machines had one size."""
        if (capacities == 1).all():
            return self
        return replace(self, readings=self.readings / capacities[:, None])

    def less(self, readings: Floats, others: Floats | float) -> Floats:
        return wrap(readings - others + SEAM) - SEAM if self.angle else readings - others

    @property
    def quorum(self) -> int:
        """The voters that it takes to say who is wrong. A formula counts as one more."""
        return 3 if self.predicted is None else 2

    @property
    def alone(self) -> bool:
        return len(self.readings) == 1 and self.predicted is None


def sampling_rank(numbers: Ints) -> Floats:
    """The rounds of the lowest ranks are an even sample, never in step with a daily cycle.

    They come in pairs, so that the sample also shows how readings change from row to row.
    """
    return np.asarray((numbers // 2 * _GOLDEN) % 1)


class Consensus(NamedTuple):
    fleet: Fleet
    shared: Floats  # by round: the median reading, or with a formula the median residual
    voters: Floats  # by round: how many

    @property
    def typical(self) -> Floats:
        """(nodes, rounds): what the typical node would read in each one's place."""
        if self.fleet.predicted is None:
            return np.broadcast_to(self.shared, self.fleet.readings.shape)
        return self.fleet.predicted + self.shared


def consensus(fleet: Fleet, voting: Bools) -> Consensus:
    """The median of the readings that may vote."""
    nodes, rounds = fleet.readings.shape
    parts = np.empty((2, rounds))
    step = max(PIECE_CELLS // nodes, 1)
    for start in range(0, rounds, step):
        piece = slice(start, start + step)
        parts[:, piece] = _vote(fleet.at(piece), voting[:, piece])
    return Consensus(fleet, *parts)


def _vote(fleet: Fleet, voting: Bools) -> tuple[Floats, Floats]:
    votes = fleet.readings if fleet.predicted is None else fleet.readings - fleet.predicted
    votes = np.where(voting, votes, np.nan)
    centre: Floats | float = 0.0
    if fleet.angle:
        turns = np.radians(votes)
        centre = np.degrees(np.arctan2(np.nansum(np.sin(turns), 0), np.nansum(np.cos(turns), 0)))
        votes = wrap(votes - centre)
    count = (votes == votes).sum(axis=0)
    table = np.ascontiguousarray(votes.T)
    table.sort(axis=1)
    last, first = np.maximum(count - 1, 0), np.arange(len(table)) * table.shape[1]
    low, high = table.ravel()[first + np.array([last // 2, (last + 1) // 2])]
    shared = (low + high) / 2
    if fleet.predicted is not None:
        # The formula breaks a tie, and a lone reading is compared with the formula alone.
        shared = np.where(count > 1, np.minimum(np.maximum(low, 0), high), 0)
    return shared + centre, count.astype(float)
