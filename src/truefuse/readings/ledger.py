"""An account of every row read: used, or skipped and why."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.readings.clock import TimeGrid
from truefuse.readings.tables.large import VALUE, Origin


class Cause(Enum):
    """The category of a reason for skipping rows."""

    WHERE = "where"
    CODE = "code"
    NO_VALUE = "no value"
    LOST = "lost"  # there may well be a reading, and it could not be used


def shown_reason(reason: str) -> str:
    """A reason as people see it. The files of results call a wide table's readings `value`, but
    the table has no such column."""
    return reason.removesuffix(f" in {VALUE[0]}")


@dataclass
class Ledger:
    """Arrays have one entry for each row read, in the order of the files.

    Each cell of a wide table's nodes is a row.
    """

    origin: Origin
    nodes: "pd.Categorical[Any]"
    times: Floats
    time_grid: TimeGrid | None = None  # if times are moved to form rounds
    reasons: list[str] = field(default_factory=lambda: [""])
    causes: list[Cause | None] = field(default_factory=lambda: [None])
    skipped: dict[str, int] = field(default_factory=dict)
    advice: dict[str, str] = field(default_factory=dict)  # for a reason, if there is any

    def __post_init__(self) -> None:
        self.reason = np.zeros(len(self.times), dtype=np.int16)

    @property
    def sources(self) -> list[str]:
        return self.origin.names

    @property
    def excluded(self) -> Bools:
        return self.skipped_as(Cause.WHERE)

    @property
    def coded(self) -> Bools:
        return self.skipped_as(Cause.CODE)

    def skip(self, reason: str, rows: Bools | Ints, cause: Cause) -> Ints:
        """Skip those of the rows that are still in use, and return them."""
        chosen: Any = np.flatnonzero(rows) if rows.dtype == bool else rows
        fresh: Ints = chosen[self.reason[chosen] == 0]
        if len(fresh):
            self.reason[fresh] = len(self.reasons)
            self.reasons.append(reason)
            self.causes.append(cause)
            self.skipped[reason] = self.skipped.get(reason, 0) + len(fresh)
        return fresh

    def skipped_as(self, cause: Cause) -> Bools:
        return np.array([own is cause for own in self.causes])[self.reason]

    def counts(self) -> dict[str, Any]:
        read = len(self.reason)
        return {"read": read, "used": read - sum(self.skipped.values()), "skipped": self.skipped}

    def summary(self) -> str:
        return "; ".join(
            f"{count:,} {shown_reason(reason)}" for reason, count in self.skipped.items()
        )

    def places(self, names: list[str], times: Floats) -> Ints:
        """Where each row falls in a flattened (rounds × nodes) array, used or not, or −1."""
        own = self.time_grid.snap(self.times) if self.time_grid else self.times
        rounds = np.minimum(np.searchsorted(times, own), len(times) - 1)
        numbers = pd.Index(names, dtype=object).get_indexer(self.nodes.categories)
        nodes = np.append(numbers, -1)[self.nodes.codes]
        return np.where((times[rounds] == own) & (nodes >= 0), rounds * len(names) + nodes, -1)

    def grid(self, names: list[str], times: Floats) -> Ints:
        """(rounds × nodes): the row that was used there, or else one that was skipped, or −1."""
        places = self.places(names, times)
        grid = np.full(len(times) * len(names) + 1, -1)
        for rows in np.flatnonzero(self.reason), np.flatnonzero(self.reason == 0):
            grid[places[rows]] = rows
        return grid[:-1].reshape(len(times), len(names))
