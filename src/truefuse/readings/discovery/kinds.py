"""What kind of column a quantity is, by its readings and else by its name."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.readings.discovery.names import Name
from truefuse.readings.discovery.series import Series
from truefuse.readings.quantity import Kind

MOST_SAMPLED = 15
SAMPLE = 2000  # readings
MOST_STATES = 20  # a state of charge or an air quality takes more values
NEARLY_ALL = 0.95
LEAST_STEPS = 10  # with fewer, a measurement may rise in each by chance
FALLS_FOR_A_RISE = 0.02  # the most that a total has, but for its restarts
UNEVEN = 1.9  # the factor between the long and the short pauses of a sensor that reports on change
UNCHANGING = "it never changes"

_ANGLE = re.compile(r"(wind)?(dir(ection)?|richt[iu]ng)|wd(ir)?|heading|azimuth|yaw|vane")
_TOTAL = re.compile(r"total|.*s[uo]m(me)?|cum.*|count(er)?|meter|odo.*|energ.*|[km]?wh|.*z.hler.*")


class KindGuess(NamedTuple):
    kind: Kind
    reason: str = ""  # why it is left out
    doubt: str = ""  # what was assumed


SETTING = KindGuess("status", "it is a setting")


def kind_of(series: Sequence[Series], name: Name) -> KindGuess:
    """The kind of most of the sensors, not counting those that never change."""
    varying = [one for one in series if one.varies]
    if not varying:
        if name.statistic == "setting":
            return SETTING
        if 2 * sum(one.is_text for one in series) > len(series):
            return KindGuess("status", "it holds text")
        if name.suggests_status or name.suggests_calendar:
            return KindGuess("status", "it is a status or a label")
        if len(series) > 1 and all(one.count for one in series):
            return KindGuess("status", UNCHANGING)
        return KindGuess("measurement")
    votes = [own_kind(one, name) for one in varying[:: len(varying) // MOST_SAMPLED + 1]]
    kinds = Counter(vote.kind for vote in votes)
    return max(votes, key=lambda vote: (kinds[vote.kind], not vote.doubt))


def own_kind(series: Series, name: Name) -> KindGuess:
    times, values = series.known()
    steps, whole = np.diff(values), not (_some(values) % 1).any()
    if _counts(_some(steps), _some(np.diff(times)), whole) or (whole and name.suggests_calendar):
        return KindGuess("index", "it counts the rows or the time")
    if name.statistic == "setting" and np.mean(steps == 0) > 0.8:
        return SETTING
    coded = whole and name.suggests_status and len(np.unique(values)) <= MOST_STATES
    if coded or (whole and np.isin(values, (0, 1)).all()):
        return KindGuess("status", "it is a status or a label")
    return _angle(values, steps, name) or _total(values, steps, name) or KindGuess("measurement")


def _some(values: Floats) -> Floats:
    return values[:: len(values) // SAMPLE | 1]


def _counts(steps: Floats, pauses: Floats, whole: bool) -> bool:
    """It goes up by the same in each row, or in each second."""
    if len(steps) < 3:
        return False
    if whole and np.mean(steps == 1) > NEARLY_ALL:
        return True
    rates = (steps / pauses)[pauses > 0]
    usual = np.median(rates) if len(rates) else 0
    # A count of messages also goes up for those that are lost.
    if whole and np.median(steps) == 1 and np.mean(np.round(pauses * usual) == steps) > NEARLY_ALL:
        return True
    return bool(usual > 0 and np.mean(np.abs(rates - usual) < 1e-4 * usual) > NEARLY_ALL)


def _angle(values: Floats, steps: Floats, name: Name) -> KindGuess | None:
    """Degrees fill the circle, and jump across all of it more often than across two thirds."""
    low, high = np.quantile(_some(values), [0.002, 0.998])
    named = any(map(_ANGLE.fullmatch, name.words)) and name.statistic != "deviation"
    if not ((low >= 0 and high <= 360) or (low >= -180 and high <= 180)):
        inside = np.mean((values >= 0) & (values <= 360))  # the others may be codes
        return KindGuess("angle") if named and inside > 0.5 else None
    jumps = np.abs(steps if high - low > 335 else steps[:0])
    wraps = np.sum(jumps > 300) > max(int(np.sum(np.abs(jumps - 240) < 30)), 2)
    if high - low > 335 and (wraps or named):
        return KindGuess("angle")
    doubt = "it is taken as an angle because of its name, though it never wraps at 360"
    return KindGuess("angle", doubt=doubt) if named and high - low > 2 * np.pi else None


def _total(values: Floats, steps: Floats, name: Name) -> KindGuess | None:
    """A total rises by little at a time, and falls only to start again."""
    rises, falls = steps > 0, steps < 0
    named = any(map(_TOTAL.fullmatch, name.words))
    restarts = falls & (values[1:] <= np.abs(values[:-1]) / 2)
    if np.count_nonzero(falls & ~restarts) > FALLS_FOR_A_RISE * np.count_nonzero(rises):
        return None
    if rises.sum() < (3 if named else LEAST_STEPS) or values.min() < 0 > np.median(values):
        return None
    # Rain in each interval also drops to nothing, but at once: a total stays up until it restarts.
    stays = np.sum(rises | ((steps == 0) & (values[1:] > 0)))
    if 5 * restarts.sum() > stays or 1.5 * restarts.sum() > rises.sum():
        return None
    if named or restarts.any():
        return KindGuess("total")
    if name.measure not in ("", "rain", "flow", "power"):
        return KindGuess(
            "measurement", doubt="it only rises, but is taken as a measurement because of its name"
        )
    return KindGuess("total", doubt="it only rises, so it is taken as a running total")


def never_repeats(series: Sequence[Series]) -> bool:
    """A restart of the recorder may log each reading once more."""
    steps = np.concatenate([np.diff(one.known()[1]) for one in series[:MOST_SAMPLED]])
    return bool(np.count_nonzero(steps == 0) <= len(steps) / 10)


def reports_on_change(series: Sequence[Series]) -> bool:
    """Pauses are uneven, and no reading repeats the last, though many differ by the least step."""
    varying = [one for one in series if one.count > LEAST_STEPS and one.varies]
    votes = []
    for one in varying[:: len(varying) // MOST_SAMPLED + 1]:
        times, values = one.known()
        short, long = np.quantile(_some(np.diff(times)), [0.25, 0.98])
        if long < UNEVEN * short or not short:
            votes.append(False)
            continue
        steps = np.abs(np.diff(values))
        least = np.mean((steps > 0) & (steps < 1.5 * np.quantile(steps[steps > 0], 0.05)))
        votes.append(bool(least > 0.2 and np.mean(steps == 0) < least / 10))
    return 2 * sum(votes) > len(votes)
