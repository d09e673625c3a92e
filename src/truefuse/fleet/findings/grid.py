"""From a log to the arrays of nodes × rounds that the diagnosis takes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.diagnosis.fleet import Fleet
from truefuse.readings.inputs import IMPOSSIBLE_WIDTHS
from truefuse.readings.ledger import Cause
from truefuse.readings.quantity import Quantity, name_of_columns
from truefuse.readings.reading import LARGEST, Log
from truefuse.readings.rounds import Readings, rounds_to_pool
from truefuse.readings.tables.large import VALUE

MOST_CELLS = 4, 20_000_000  # for each row, or in all; beyond both, rounds are pooled


@dataclass(frozen=True)
class Grid:
    log: Log | Readings
    fleet: Fleet
    names: list[str]  # the log's, and then any that a baseline expects and the log lacks
    times: Floats
    pooled: int = 1  # of the log's rounds in each of the grid's
    name: str = ""  # of the quantity
    devices: Mapping[str, str] = field(default_factory=dict)  # by node, unless it is its own
    increments: bool = False  # whether the readings are those of a running total

    @property
    def response(self) -> str:
        return self.log.formula.response if isinstance(self.log, Log) else self.log.response

    @property
    def quantity(self) -> str:
        """What was checked: the response, or the columns of a wide table."""
        columns = self.log.how.columns
        wide = columns and self.response in VALUE
        return self.name or (name_of_columns(columns) if wide else self.response)

    def device(self, node: int) -> str:
        return self.devices.get(self.names[node], self.names[node])

    @cached_property
    def sensors_of(self) -> Counter[str]:
        """How many each device has."""
        return Counter(map(self.device, range(len(self.names))))

    def cells(self) -> Ints:
        """For each row read, its place in a flattened array of the grid; or −1."""
        return self._cell(self.log.ledger.places(self.log.names, self.log.times))

    def _cell(self, places: Ints) -> Ints:
        rounds, nodes = np.divmod(places, len(self.log.names))
        return np.where(places >= 0, nodes * len(self.times) + rounds // self.pooled, -1)

    def with_absent(self, names: list[str]) -> "Grid":
        """With nodes that have no row at all."""
        if not names:
            return self
        more = ((0, len(names)), (0, 0))
        padded: dict[str, Any] = {
            name: np.pad(array, more, constant_values=False if array.dtype == bool else np.nan)
            for name, array in self.fleet.tables().items()
        }
        return replace(self, fleet=replace(self.fleet, **padded), names=[*self.names, *names])


def grid_of_readings(log: Readings, quantity: Quantity, devices: Mapping[str, str]) -> Grid:
    readings = np.ascontiguousarray(log.values.T)
    too_large = (readings >= LARGEST) | (readings <= -LARGEST)
    readings[too_large] = np.nan  # no reading, as in `watch`
    log.values = readings.T  # so that they are held once
    fleet = Fleet(
        readings,
        angle=quantity.kind == "angle",
        metered=quantity.kind == "total",
        times=log.times,
        dated=log.clock.dated,
    )
    grid = Grid(
        log, fleet, log.names, log.times, 1, quantity.name, devices, quantity.kind == "total"
    )
    grid = _with_skipped(grid, [log.response])
    if too_large.any() and grid.fleet.reports:
        times, heard = grid.fleet.reports
        heard &= ~np.isin(times, log.times[too_large.any(axis=0) & ~fleet.heard])
    return grid


def grid_of_log(log: Log, predicted: Floats) -> Grid:
    pooled = _pooling(log)
    times = log.times[::pooled]
    shape = len(log.names), len(times)
    cell = log.node.astype(np.int64) * len(times) + log.round // pooled
    readings, predictions = np.full(shape, np.nan), np.full(shape, np.nan)
    readings.ravel()[cell], predictions.ravel()[cell] = log.y, predicted
    fleet = Fleet(readings, predictions, times=times, dated=log.clock.dated)
    if len(log.outlying.rows):
        unusual, impossible = np.zeros((2, *shape), dtype=bool)
        unusual.ravel()[cell[log.outlying.rows]] = True
        impossible.ravel()[cell[log.outlying.rows[log.outlying.widths > IMPOSSIBLE_WIDTHS]]] = True
        fleet = replace(fleet, unusual=unusual, impossible=_of_a_minority(impossible, readings))
    return _with_skipped(Grid(log, fleet, log.names, times, pooled), log.formula.outputs)


def _pooling(log: Log) -> int:
    """Where clocks do not line up, so many rounds hold about one reading of each node."""
    rounds, nodes, rows = len(log.times), len(log.names), len(log.y)
    pooled = rounds_to_pool(log.times, log.round, log.node, log.clock)
    return max(pooled, -(-rounds * nodes // max(MOST_CELLS[0] * rows, MOST_CELLS[1])))


def _of_a_minority(impossible: Bools, readings: Floats) -> Bools:
    """An impossible input that most nodes report at once is not any one node's fault."""
    together, everyone = impossible.sum(axis=0), (impossible | np.isfinite(readings)).sum(axis=0)
    return np.asarray(impossible & ((2 * together < everyone) | (together == 1)))


def _reports(grid: Grid, not_silence: Bools) -> tuple[Floats, Bools] | None:
    """Rows that were left out show that the fleet did report, and empty ones that it did not."""
    ledger = grid.log.ledger
    left_out = np.flatnonzero(ledger.reason)
    times, excused = ledger.times[left_out], not_silence[ledger.reason[left_out]]
    heard = np.union1d(
        grid.times, times[excused & (times >= grid.times[0]) & (times <= grid.times[-1])]
    )
    # Empty rows are a silence only where they go on at the log's pace.
    later = np.unique(times[~excused & (times > heard[-1])])
    later = later[: 0 if (excused & (times > heard[-1])).sum() > 1 else None]
    pace = float(np.median(np.diff(heard))) if len(heard) > 1 else 0
    later = later[np.cumprod(np.diff(later, prepend=heard[-1]) <= 2 * pace).astype(bool)]
    return np.append(heard, later), np.arange(len(heard) + len(later)) < len(heard)


def _with_skipped(grid: Grid, responses: list[str]) -> Grid:
    """A row without a reading is a silence. One that was left out for another reason is not."""
    ledger, fleet = grid.log.ledger, grid.fleet
    endings = tuple(f" in {name}" for name in responses)
    not_silence = np.array([bool(why) and not why.endswith(endings) for why in ledger.reasons])
    codes = np.array([cause is Cause.CODE for cause in ledger.causes])
    fleet = replace(fleet, reports=_reports(grid, not_silence))
    if not (not_silence | codes).any():
        return replace(grid, fleet=fleet)
    cells = grid.cells()

    def skipped(reasons: Bools) -> Bools:
        mask = np.zeros(fleet.readings.shape, dtype=bool)
        mask.ravel()[cells[reasons[ledger.reason] & (cells >= 0)]] = True
        return mask

    impossible = fleet.impossible
    if (not_silence & codes).any():
        inputs = _of_a_minority(skipped(not_silence & codes), fleet.readings)
        impossible = inputs if impossible is None else impossible | inputs
    masks = skipped(not_silence), skipped(codes & ~not_silence)
    return replace(
        grid, fleet=replace(fleet, excused=masks[0], coded=masks[1], impossible=impossible)
    )
