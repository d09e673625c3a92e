"""Whether a quantity adds up, so that a sum of its errors is a cost."""

import re

from truefuse.diagnosis.findings import Outage
from truefuse.diagnosis.statistics import medians, quantile, spaced
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.fleet.findings.grid import Grid

_STATES = re.compile(r"temp|°|deg|humid|press|volt|moist|dew|\brh\b")
# These fall to zero as rates do, yet no sum of them is of use.
_SPEEDS = re.compile(r"wind|speed|spd|gust|veloc|dir|\bws\b|std|\bsd\b|max\b")
_RATES = re.compile(r"power|energy|yield|flow|rain|precip|output|consum|\b[km]?wh?\b")


def adds_up(grid: Grid, outages: list[Outage]) -> bool:
    """True for a running total, a quantity named as a rate, or one whose minimum is about zero."""
    name = grid.quantity.casefold().replace("_", " ")
    if grid.increments:
        return True
    if grid.fleet.angle or _STATES.search(name):
        return False
    if _RATES.search(name):
        return True
    if _SPEEDS.search(name):
        return False
    rounds = spaced(len(grid.times), DEFAULTS.sampled_rounds)
    for outage in outages:
        rounds = rounds[(grid.times[rounds] < outage.start) | (grid.times[rounds] > outage.end)]
    typical = medians(grid.fleet.readings[:, rounds].T)
    rest, peak = sorted((quantile(typical, share) for share in (0.005, 0.995)), key=abs)
    return abs(rest) < DEFAULTS.busy * abs(peak)
