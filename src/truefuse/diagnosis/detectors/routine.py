"""Runs that nearly all nodes of a group have again and again. They are normal, and no failure.

A turbine's yaw holds until it is moved, and a shower passes over one gauge and misses the next.
This is the placebo test of `changes`, for failures.
"""

import numpy as np

from truefuse.common.arrays import Bools, Ints
from truefuse.diagnosis.statistics import quantile
from truefuse.diagnosis.thresholds import Thresholds


def stand_out(nodes: Ints, lengths: Ints, heard: Bools, settings: Thresholds) -> Bools:
    """Of runs, by their nodes and lengths: all, unless they are routine among the nodes that are
    `heard`. Then only one that is far longer than the typical node's long ones, or those of a
    node that has far more of them."""
    counts, totals = (np.bincount(nodes, own, len(heard)) for own in (None, lengths))
    routine = np.count_nonzero(counts[heard] >= settings.recurrences)
    if routine < 2 or routine < settings.routine * np.count_nonzero(heard):
        return np.ones(len(nodes), dtype=bool)
    two = [np.sort([0, 0, *lengths[nodes == node]])[-2:] for node in np.flatnonzero(heard)]
    second, longest = np.array(two).T
    # A node's very longest may be its failure, unless nearly all have one as long.
    long = max(-quantile(-second), np.quantile(longest, 1 - settings.routine, method="lower"))
    often = totals[nodes] > settings.usual_runs * -quantile(-totals[heard])
    return np.asarray((lengths > settings.usual_runs * long) | often)
