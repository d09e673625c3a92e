"""A logger that repeats its last record freezes all its channels in the same rounds.

A vane may rightly stand still for hours, so its own readings cannot show that. Its device can.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from truefuse.common.arrays import Bools, Floats
from truefuse.diagnosis.statistics import long_runs
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.fleet.findings.assessment import Assessment
from truefuse.fleet.findings.grid import Grid

# The least overlap of two constant runs, as a share of the longer. A channel may have had its
# value a little before the record froze.
SAME_ROUNDS = 0.9


def with_frozen_records(parts: Sequence[Assessment]) -> Iterator[tuple[int, Grid]]:
    """The quantities to judge again, by number: those with a constant run that was not found
    wrong, and that coincides with a `stuck` episode of another channel on the same device."""
    stuck: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for part in parts:
        for episode in part.diagnosis.episodes:
            if episode.fault.kind == "stuck":
                stuck[part.grid.device(episode.node)].append(part.span(episode))
    for number, part in enumerate(parts if stuck else ()):
        grid, found = part.grid, part.diagnosis
        frozen = np.zeros(grid.fleet.readings.shape, dtype=bool)
        for node, readings in enumerate(grid.fleet.readings):
            if periods := stuck.get(grid.device(node)):
                frozen[node] = _constant_during(readings, grid.times, np.array(periods))
        for episode in found.episodes:
            if episode.fault.kind in ("stuck", "dead"):
                frozen[episode.node, max(episode.rounds[0] - 1, 0) : episode.rounds[-1] + 1] = False
        if frozen.any():
            yield number, replace(grid, fleet=replace(grid.fleet, frozen=frozen))


def _constant_during(readings: Floats, times: Floats, periods: Floats) -> Bools:
    present, held = np.flatnonzero(readings == readings), np.zeros(len(times), dtype=bool)
    values, (starts, ends) = readings[present], periods.T
    for first, last in present[long_runs(values[1:] == values[:-1], DEFAULTS.improbable_run)]:
        shared = np.minimum(ends, times[last]) - np.maximum(starts, times[first])
        longer = np.maximum(ends - starts, times[last] - times[first])
        held[first : last + 1] = (shared >= SAME_ROUNDS * longer).any()
    return held
