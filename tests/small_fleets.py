"""Five nodes over ten days, and short ways to spoil them, for the tests of single rules."""

import numpy as np
import pytest
from fleets import inverters, thermometers, wander

from truefuse.diagnosis.detectors.inspection import Inspection
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.owner import NOTHING_KNOWN
from truefuse.diagnosis.thresholds import DEFAULTS

AT, NAN = np.arange(480), np.nan
ALL, OTHERS = slice(None), slice(1, None)
ROOMS, PANELS = thermometers(5, len(AT)), inverters(5, len(AT))
STILL = thermometers(5, len(AT), swing=0)
# Each is a degree from the next, so a place explains a change of five.
APART = ROOMS + np.c_[:5] + 0.2 * wander(np.random.default_rng(1), ROOMS.shape, 0.9)


def put(value, start, stop=None, nodes=0, into=ROOMS):
    """With these nodes' readings replaced. A `value` of None holds the first of them."""
    readings = into.copy()
    readings[nodes, start:stop] = into[nodes, start][..., None] if value is None else value
    return readings


def add(error, start=0, stop=None, nodes=0, into=ROOMS):
    return put(into[nodes, start:stop] + error, start, stop, nodes, into)


def noise(size, rows=480, seed=1):
    return np.random.default_rng(seed).normal(0, size, rows)


def marked(rounds):
    """A mask of the first node's readings in these rounds."""
    return np.outer(np.arange(5) == 0, np.isin(AT, rounds))


def every(seconds):
    return {"times": seconds * AT * 1.0, "dated": True}


def inspected(readings, spans=(), given=None, owner=NOTHING_KNOWN, settings=DEFAULTS, **more):
    """A group in which earlier detectors have found these `spans`."""
    fleet = Fleet(readings, **more)
    group = Inspection(fleet, given, fleet.heard, owner, settings)
    group.take(list(spans))
    return group


def cases(table):
    return pytest.mark.parametrize(("readings", "more", "wanted"), table.values(), ids=table)
