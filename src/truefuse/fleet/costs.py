"""Whether a quantity adds up, so that a sum of its errors is a cost."""

import re

from truefuse.diagnosis.statistics import medians, quantile, spaced
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.fleet.grid import Grid

_STATES = re.compile(r"temp|°|deg|humid|press|volt|moist|dew|\brh\b")
_RATES = re.compile(r"power|energy|yield|flow|rain|precip|output|consum|\b[km]?wh?\b")


def adds_up(grid: Grid) -> bool:
    """Its name says so; or else it falls to zero and no further, as a rate does."""
    name = grid.quantity.casefold().replace("_", " ")
    if grid.fleet.angle or _STATES.search(name):
        return False
    if _RATES.search(name):
        return True
    readings = grid.fleet.readings
    typical = medians(readings[:, spaced(readings.shape[1], DEFAULTS.sampled_rounds)].T)
    rest, peak = sorted((quantile(typical, share) for share in (0.005, 0.995)), key=abs)
    return abs(rest) < DEFAULTS.busy * abs(peak)
