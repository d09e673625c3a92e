"""What a sweep found."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from truefuse.common.errors import TruefuseError
from truefuse.simulation.scenario.schema import Scenario
from truefuse.simulation.sweep.axes import Axis
from truefuse.simulation.sweep.grid import SweepGrid
from truefuse.simulation.sweep.store import Finished

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class SweepResult:
    grid: SweepGrid
    points: list[Finished]
    reused: int  # how many of the points were found saved

    @property
    def axes(self) -> list[Axis]:
        return self.grid.axes

    @property
    def leads_with_median(self) -> bool:
        """If one point does, all do, so that they can be compared."""
        return any(point.leads_with_median for point in self.points)

    @property
    def maths_labels(self) -> set[str]:
        """The labels to set as maths."""
        return {label for point in self.points for label in point.maths_labels}

    def scenario(self, point: int) -> Scenario:
        """The scenario of a row's `point`. `simulate` gives its curves, with the same digits."""
        if not 0 <= point < len(self.points):
            raise TruefuseError(f"the points run from 0 to {len(self.points) - 1}, not to {point}")
        return self.grid.scenario(int(point))

    def rows(self) -> Iterator[dict[str, Any]]:
        """The rows of `table`, one at a time."""
        median = self.leads_with_median
        for point, finished in enumerate(self.points):
            position = zip(self.axes, self.grid.position(point), strict=True)
            values = {"point": point} | {axis.column: axis.cells[n] for axis, n in position}
            world = {"honest_majority": finished.honest_majority, "notes": " ".join(finished.notes)}
            for row, medians in zip_longest(finished.rows, finished.medians):
                yield values | row.summary() | (medians if median and medians else {}) | world

    def table(self) -> "pd.DataFrame":
        """A row for each point and method."""
        import pandas as pd

        table = pd.DataFrame(self.rows())
        figures = [name for name in map(str, table) if name.startswith(("msd_", "emse_"))]
        figures += {name for point in self.points for row in point.rows for name in row.measures}
        return table.astype(dict.fromkeys(figures, float))

    def summary(self) -> dict[str, Any]:
        """What `--json` prints. JSON has no infinity, so a swept one becomes text."""
        return {
            "results": [{key: _finite(cell) for key, cell in row.items()} for row in self.rows()],
            "sweep": {axis.column: list(map(_finite, axis.cells)) for axis in self.axes},
        }

    def __repr__(self) -> str:
        sizes = " × ".join(f"{len(axis.values)} of {axis.name}" for axis in self.axes)
        return f"<sweep over {sizes}; see .table()>"


def _finite(cell: Any) -> Any:
    return str(cell) if isinstance(cell, float) and not math.isfinite(cell) else cell
