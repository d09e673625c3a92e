"""`silent`: a node sends nothing while the fleet is at work.

The wait is measured against the node's own usual gaps, as in the accrual failure detector of
Hayashibara and others (SRDS 2004), and in rounds that others reported, not in time.
"""

from collections.abc import Iterator

import numpy as np

from truefuse.diagnosis.detectors.inspection import Inspection
from truefuse.diagnosis.findings import Span
from truefuse.diagnosis.statistics import long_runs


def find_silent(group: Inspection) -> Iterator[Span]:
    fleet, settings = group.fleet, group.settings
    absent = np.isnan(fleet.readings)
    if fleet.excused is not None:
        absent &= ~fleet.excused
    rounds, missing = absent.shape[1], absent.sum(axis=1)
    # Any other node may have been put in during the log.
    installed = group.installed | ~group.present.any(axis=1)
    if fleet.coded is not None:
        installed |= fleet.coded[:, : settings.silent_rounds].any(axis=1)
    least = settings.long_silence(group.profile.usual_gap)
    # A name with a stray row or two may be a typing error.
    real = installed | (rounds - missing >= settings.episode_rows)
    share, most = settings.ragged_end
    ragged = 0 if fleet.kept is not None else min(share * rounds, most)
    for node in np.flatnonzero((missing >= least) & real).tolist():
        for start, stop in long_runs(absent[node], least[node]).tolist():
            needed = max(least[node], ragged * (start == 0 or stop == rounds))
            if (installed[node] or group.present[node, :start].any()) and group.due[
                start:stop
            ].sum() >= needed:
                yield Span(node, start, stop, "silent")
