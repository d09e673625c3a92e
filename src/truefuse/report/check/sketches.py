"""Each episode's readings against what was expected, as paths for the page's own SVG.

A page has up to a hundred of these, which Matplotlib would take many seconds to draw.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates
from matplotlib.ticker import MaxNLocator

from truefuse.common.arrays import Floats
from truefuse.diagnosis.findings import Episode
from truefuse.diagnosis.statistics import means
from truefuse.fleet.findings.assessment import Assessment
from truefuse.readings.clock import Clock

WIDTH, HEIGHTS = 400, (100, 44)  # of the two panels
POINTS = 300
MARGIN = 0.6, 20  # on each side: a share of the episode, and the fewest rounds
DAY = 86_400


class Panel(NamedTuple):
    own: str  # SVG paths
    expected: str
    ticks: list[tuple[float, str]]
    height: int


class Sketch(NamedTuple):
    panels: tuple[Panel, Panel]  # the readings, and the readings less the expected ones
    left: float  # of the episode itself
    width: float
    ticks: list[tuple[float, str]]
    averaged: int  # rounds in each point


@np.errstate(all="ignore")
def sketch(findings: Assessment, episode: Episode) -> Sketch:
    fleet, times = findings.grid.fleet, findings.grid.times
    start, last = episode.rounds[[0, -1]].tolist()
    margin = max(int(MARGIN[0] * (last - start)), MARGIN[1])
    shown = slice(max(start - margin, 0), min(last + margin + 1, len(times)))
    own = fleet.readings[episode.node, shown]
    expected = findings.diagnosis.expected[episode.node, shown]
    each = -(-len(own) // POINTS)

    def brief(values: Floats) -> Floats:
        table = np.pad(values, (0, -len(values) % each), constant_values=np.nan).reshape(-1, each)
        return table[:, 0] if fleet.angle else means(table)

    return sketch_of(
        findings.clock,
        [brief(part) for part in (times[shown], own, expected, fleet.less(own, expected))],
        times[shown][[0, -1]],
        times[[start, last]],
        1 if fleet.angle else each,
    )


@np.errstate(all="ignore")
def sketch_of(
    clock: Clock, points: Sequence[Floats], ends: Floats, shaded: Floats | None, averaged: int
) -> Sketch:
    """`points` are times, readings, expected ones and residuals, between the times `ends`."""
    times, own, expected, residuals = points
    first, length = ends[0], np.ptp(ends) or 1
    x = WIDTH * (times - first) / length
    left, right = (0, 0) if shaded is None else WIDTH * (shaded - first) / length
    return Sketch(
        (
            _panel(x, own, expected, HEIGHTS[0]),
            _panel(x, residuals, np.zeros(len(x)), HEIGHTS[1]),
        ),
        round(left, 1),
        0 if shaded is None else round(max(right - left, 1), 1),
        time_ticks(clock, first, first + length),
        averaged,
    )


def time_ticks(clock: Clock, first: float, last: float) -> list[tuple[float, str]]:
    """Round times, each with its place in per cent."""
    if not clock.dated or last - first < 5:
        marks = MaxNLocator(4).tick_values(first, last)
        labels = [clock.short(round(float(mark), 9)) for mark in marks]
    else:
        first, last = clock.wall(np.array([first, last])).tolist()
        calendar: Any = dates
        ends = calendar.num2date([first / DAY, last / DAY])
        days = calendar.AutoDateLocator(minticks=2, maxticks=6).tick_values(*ends)
        marks = np.round(np.asarray(days) * DAY)
        step = marks[1] - marks[0] if len(marks) > 1 else 0
        if step < DAY and len(marks) > 5:  # labels with the hour are wide
            days, marks = days[::2], marks[::2]
        forms = {28 * DAY: "%b %Y", DAY: "%d %b", 60: "%d %b %H:%M", 0: "%H:%M:%S"}
        form = next(form for least, form in forms.items() if step >= least)
        labels = [moment.strftime(form) for moment in calendar.num2date(days)]
    places = 100 * (np.asarray(marks) - first) / (last - first)
    pairs = zip(places.tolist(), labels, strict=True)
    return [(round(place, 1), label) for place, label in pairs if 0 <= place <= 97]


def _panel(x: Floats, own: Floats, expected: Floats, height: int) -> Panel:
    known = np.append(own, expected)
    known = known[np.isfinite(known)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    margin = max(0.06 * (high - low), 1e-9 * abs(high)) or 1.0
    low, high = low - margin, high + margin

    longest_step = max(WIDTH / 15, 2 * WIDTH / len(x))

    def up(values: Floats) -> Floats:
        return np.asarray(height * (high - values) / (high - low))

    def line(values: Floats) -> str:
        present = np.isfinite(values)
        # A line breaks where readings are missing, and where the logger was off.
        joined = np.append(False, present[:-1] & (np.diff(x) < longest_step))[present]
        points = zip(
            joined.tolist(), x[present].tolist(), up(values[present]).tolist(), strict=True
        )
        return "".join(f"L{a:.1f} {b:.1f}" if on else f"M{a:.1f} {b:.1f}h0" for on, a, b in points)

    steps = MaxNLocator(4 if height > 60 else 2).tick_values(low, high)
    marks = np.array([mark for mark in steps if low <= mark <= high])
    ticks = [(round(y, 1), f"{v:.6g}") for y, v in zip(up(marks).tolist(), marks, strict=True)]
    return Panel(line(own), line(expected), ticks, height)
