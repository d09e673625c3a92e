"""`impossible input`: under a formula, a node keeps reporting inputs that cannot be right."""

from collections.abc import Iterator

import numpy as np

from truefuse.diagnosis.detectors.inspection import Inspection
from truefuse.diagnosis.findings import Span


def find_impossible(group: Inspection) -> Iterator[Span]:
    impossible, settings = group.fleet.impossible, group.settings
    if impossible is None:
        return
    for node in np.flatnonzero(impossible.any(axis=1)).tolist():
        present = np.flatnonzero(group.present[node] | impossible[node])
        rows = np.flatnonzero(impossible[node, present])
        for run in np.split(rows, np.flatnonzero(np.diff(rows) > settings.episode_gap + 1) + 1):
            if len(run) >= max(settings.episode_rows - 1, settings.busy_share * np.ptp(run)):
                first, last = present[run[[0, -1]]].tolist()
                yield Span(node, first, last + 1, "impossible input")
