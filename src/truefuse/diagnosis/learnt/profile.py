"""How nodes behave when sound: their steps, repeats, gaps and limits, and when they rest."""

from dataclasses import dataclass

import numpy as np

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.diagnosis.fleet import Fleet, consensus
from truefuse.diagnosis.statistics import (
    UPPER_QUARTILE,
    medians,
    quantile,
    quantiles,
    runs,
    spaced,
)
from truefuse.diagnosis.thresholds import Thresholds

SAMPLED_CELLS = 60_000
SAMPLED_ROUNDS = 500  # at the least
STRETCH, STRETCHES = 2048, 120  # rounds in a row; and how many such are looked at, over all nodes
FEW = 8  # runs; a node with fewer is given the group's profile


@dataclass(frozen=True)
class Profile:
    """Arrays have an entry for each node."""

    resolution: Floats  # the smallest usual step
    repeats: Floats  # the chance that a new value comes again at once
    usual_run: Floats  # a long run of one value, in rows
    usual_gap: Floats  # a long wait for a reading, in rounds
    floor: Floats  # limits that a sound node reaches, such as a clipping level; or NaN
    ceiling: Floats
    longest_run: float  # of one value, in the typical node, but for its very longest
    high: float  # the level of a busy fleet
    rest: float  # the level up to which it is at rest; 0 if zero is a value like any other
    span: float  # the range of the typical node's readings
    scatter: float  # of a node about the others
    usual_rest: float  # a long run near zero, in rows

    def near_zero(self, readings: Floats) -> Bools:
        return np.asarray((readings <= self.rest) & (readings >= -self.rest))

    def active(self, level: Floats) -> Bools:
        """Whether a fleet that reads this is at work, so that its nodes can be judged."""
        return np.asarray(np.abs(level) > self.rest if self.rest else level == level)

    def long_run(self, settings: Thresholds) -> Floats:
        """So many rows of one value may mean that a node is stuck."""
        return np.maximum(settings.stuck_rows, settings.usual_runs * self.usual_run)

    def limit_margin(self, settings: Thresholds) -> float:
        """A sound node may be at its limit while the others are within this of it."""
        return max(settings.limit_margin * self.span, settings.off * self.scatter)


def learn_profile(fleet: Fleet, settings: Thresholds) -> Profile:
    """Each statistic counts runs, not rows, so that one long failure does not become normal."""
    nodes, rounds = fleet.readings.shape
    everything = np.ones(rounds, dtype=bool)
    chosen = fleet.sample(everything, max(SAMPLED_CELLS // nodes, SAMPLED_ROUNDS))
    sample = fleet.at(chosen)
    values = sample.readings
    lowest, low, top, highest = quantiles(values, [0.003, 0.05, 0.95, 0.997])
    moving = highest > lowest
    peaks = np.maximum(np.abs(lowest), np.abs(highest))[:, None]
    busy = np.where(np.abs(values) > settings.rest * peaks, np.abs(values), np.nan)
    high = quantile(quantiles(busy, [0.9])[0][moving], default=0.0)
    crosses_zero = min(quantile(top[moving]), -quantile(low[moving])) > settings.rest * high
    rest = 0 if fleet.angle or crosses_zero else settings.rest * high

    fresh = (values != fleet.readings[:, np.maximum(chosen - 1, 0)]) & (np.abs(values) > rest)
    agreed = consensus(sample, fresh)
    deviations = fleet.less(values, agreed.typical)
    deviations[~fresh | (agreed.voters < fleet.quorum - 1)] = np.nan
    scatters = quantiles(np.abs(deviations - medians(deviations)[:, None]), [0.75])[0]

    starts = STRETCH * spaced(rounds // STRETCH, max(STRETCHES // nodes, 4))
    looked_at = (starts[:, None] + np.arange(STRETCH)).ravel()
    if fleet.unbroken or not 0 < 2 * len(looked_at) < rounds:
        looked_at = np.arange(rounds)
    own = np.array(
        [
            _own_profile(fleet, series[looked_at], looked_at, rest, ends, settings)
            for series, *ends in zip(fleet.readings, lowest, highest, strict=True)
        ]
    ).T
    # Nodes that have hardly moved still show their step in how they differ.
    step = quantile(np.diff(np.unique(values[:, -STRETCHES:])), 0.1, default=0.0)
    for row, default in zip(own[:6], (step, 0.5, 1, 1, 0, 1), strict=True):
        row[np.isnan(row)] = quantile(row, default=default)
    resolution, repeats, usual_run, usual_gap, usual_rest, longest_run, *returns = own
    span = quantile((highest - lowest)[moving], default=0.0)
    # A fleet that has moved by only a few steps keeps returning to its extremes, but has no limit.
    limited = span > 2 * settings.movement * quantile(resolution)
    return Profile(
        resolution=resolution,
        repeats=repeats,
        usual_run=usual_run,
        usual_gap=usual_gap,
        floor=_limits(lowest, returns[0] * limited, settings),
        ceiling=_limits(highest, returns[1] * limited, settings),
        longest_run=-quantile(-longest_run),
        high=high,
        rest=rest,
        span=span,
        scatter=quantile(scatters, default=0.0) / UPPER_QUARTILE,
        usual_rest=quantile(usual_rest),
    )


def _own_profile(
    fleet: Fleet, series: Floats, rounds: Ints, rest: float, ends: list[float], settings: Thresholds
) -> list[float]:
    present = np.flatnonzero(series == series)
    values = series[present]
    # Only rounds that follow each other show how long values and gaps last.
    unbroken = int(np.searchsorted(rounds[present], fleet.unbroken))
    changes = np.flatnonzero(values[1:] != values[:-1]) + 1
    repeats = usual_run = usual_gap = longest_run = np.nan
    steps = np.diff(np.unique(values[changes[spaced(len(changes), STRETCH)]]))
    resolution = quantile(steps, 0.1) if len(changes) >= FEW else np.nan
    changes = changes[changes > unbroken]
    if len(changes) >= FEW:
        lengths = np.diff(changes)
        longest_run = np.partition(lengths, -settings.limit_runs)[-settings.limit_runs]
        lengths = lengths[(values[changes[:-1]] != ends[0]) & (values[changes[:-1]] != ends[1])]
        if len(lengths) >= FEW - 1:
            # The runs of a node that is stuck on and off are far less even than a slow node's.
            usual_run = min(quantile(lengths, 0.9), 2 * quantile(lengths))
            repeats = float(np.mean(lengths > 1))
    if len(present) >= settings.episode_rows:
        gaps = np.diff(present)
        usual_gap = max(long_gap(gaps[unbroken:]), quantile(gaps))
    rests = np.diff(runs(np.abs(values) <= rest)).ravel()
    rested = len(rests) >= settings.limit_runs
    usual_rest = quantile(np.sort(rests)[:-1], 0.9) if rested else 0
    returns = [_returns(values, end, settings.busy * (ends[1] - ends[0]), settings) for end in ends]
    return [resolution, repeats, usual_run, usual_gap, usual_rest, longest_run, *returns]


def _returns(values: Floats, end: float, near: float, settings: Thresholds) -> float:
    """How often an extreme value comes. One hold with a gradual start and end counts as often."""
    starts, stops = runs(values == end).T
    if not (stops - starts > 1).any():
        return 0
    # Readings pile up at a limit, but halve with each step towards a coarse sensor's extreme.
    apart = np.abs(values[values != end] - end)
    if np.count_nonzero(apart == apart.min(initial=np.inf)) > 2 * (stops - starts).sum():
        return 0
    usual = quantile(np.diff(np.flatnonzero(np.diff(values))), 0.9, default=0)
    least = max(settings.stuck_rows, settings.usual_runs * usual)
    inner = (stops - starts >= least) & (starts > 0) & (stops < len(values))
    sides = np.abs(values[[starts[inner] - 1, stops[inner]]] - end)
    gradual = (sides < near).all(axis=0).any()
    return max(len(starts), settings.limit_runs * bool(gradual))


def long_gap(gaps: Floats | Ints) -> float:
    """One that is seldom exceeded, but never the longest: that may be the failure itself."""
    rank = int(0.98 * (len(gaps) - 2))
    return float(np.partition(gaps, rank)[rank]) if len(gaps) > 1 else 0.0


def _limits(ends: Floats, returns: Floats, settings: Thresholds) -> Floats:
    """The extreme values that a node keeps coming back to, or that most nodes hold too."""
    held = np.where(returns > 0, ends, np.nan)
    _, which, count = np.unique(held, return_inverse=True, return_counts=True, equal_nan=False)
    shared = 2 * count[which] > max(len(ends), 2)
    return np.where((returns >= settings.limit_runs) | shared, held, np.nan)
