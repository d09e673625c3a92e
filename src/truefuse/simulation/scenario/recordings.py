"""Regressors that come from a file or an array, not from a distribution."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from truefuse.common.arrays import Floats, Ints, as_floats
from truefuse.common.errors import TruefuseError
from truefuse.simulation.scenario.schema import Regressors


@dataclass(frozen=True, eq=False)
class Recording:
    """Rows in the order of time. If they have `owners`, each node reads only its own."""

    rows: Floats
    owners: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class RecordedRegressors:
    """Node v reads `count[v]` rows from `first[v]`, over and over."""

    rows: Floats
    first: Ints
    count: Ints
    shared: bool  # all read the same rows, so each begins at a random one

    @property
    def power(self) -> Floats:
        """Each node's mean square entry, which stands for its regressor variance."""
        sums = np.append(0, (self.rows**2).mean(axis=1).cumsum())
        return np.asarray((sums[self.first + self.count] - sums[self.first]) / self.count)

    def rows_at(self, seed: int, run: int, rounds: Ints) -> Floats:
        """(rounds, nodes, dim)."""
        begin = np.random.default_rng([seed, run]).integers(self.count) if self.shared else 0
        return np.asarray(self.rows[self.first + (rounds[:, None] + begin) % self.count])


def read_recording(given: Regressors) -> Recording:
    if isinstance(given.file, Recording):
        return given.file
    if isinstance(given.file, str):
        from truefuse.readings.tables.matrices import read_matrix

        if not Path(given.file).is_file():
            raise TruefuseError(f"{given.file}: no such file of regressors")
        return Recording(*read_matrix(given.file, given.columns or (), given.node_column))
    if given.columns or given.node_column:
        raise TruefuseError("the regressors' columns are those of a file, not of an array")
    rows = as_floats("the regressors' file", given.file)
    if rows.ndim not in (1, 2) or not rows.size or not np.isfinite(rows).all():
        raise TruefuseError("the regressors' file must be a path, or finite numbers (rows, dim)")
    return Recording(rows.reshape(len(rows), -1))


def arrange(
    recording: Recording, names: Sequence[Hashable], taps: int | None
) -> RecordedRegressors:
    """With `taps`, the recording is one signal that feeds a delay line of that length."""
    parts = [recording.rows]
    if recording.owners:
        own: dict[str, list[int]] = {str(name): [] for name in names}
        for row, owner in enumerate(recording.owners):
            own.get(owner, []).append(row)
        if lacking := [name for name, rows in own.items() if not rows]:
            raise TruefuseError(
                f"the regressors' file has no row for node {lacking[0]!r}; its nodes, such as "
                f"{recording.owners[0]!r:.40}, must be named as the network's"
            )
        parts = [recording.rows[rows] for rows in own.values()]
    if taps:
        if recording.rows.shape[1] > 1 or min(map(len, parts)) < taps:
            raise TruefuseError(
                f"the file for a delay line needs one column, and {taps} rows or more for each node"
            )
        parts = [sliding_window_view(part[:, 0], taps)[:, ::-1] for part in parts]
    count = np.array([len(part) for part in parts])
    first, count = (np.broadcast_to(each, len(names)) for each in (count.cumsum() - count, count))
    recorded = RecordedRegressors(np.concatenate(parts), first, count, not recording.owners)
    if not (np.isfinite(power := recorded.power) & (power > 0)).all():
        raise TruefuseError("a node's recorded regressors are all zero, or too large to square")
    return recorded
