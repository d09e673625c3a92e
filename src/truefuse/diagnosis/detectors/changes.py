"""Steps and drifts: a node's residual leaves the level that it had, and stays away.

The shift is measured against two scales: the node's own wander before it, and what the other nodes
show in the same rounds. That is the placebo test of Abadie, Diamond and Hainmueller (JASA 105,
2010), on the differences from nearby peers of Menne and Williams (Journal of Climate 22, 2009).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.common.days import DAY
from truefuse.diagnosis.detectors.inspection import Inspection
from truefuse.diagnosis.findings import Span
from truefuse.diagnosis.learnt.comparison import Comparison
from truefuse.diagnosis.learnt.distances import among_several
from truefuse.diagnosis.learnt.learning import block_count
from truefuse.diagnosis.statistics import (
    MAD_TO_DEVIATION,
    Stretch,
    best_interval,
    in_blocks,
    means,
    medians,
    quantile,
    quantiles,
)

WINDOW = 4  # blocks in the shortest window, and between the splits that are tried
YEAR = 365.25 * DAY
LENGTHS = 1, 2, 4, 6, 8, 16  # of the windows, in the shortest


class _Change(NamedTuple):
    node: int
    sure: bool
    blocks: Stretch
    drift: bool


class _Tested(NamedTuple):
    residuals: Floats  # (nodes, blocks)
    scores: Floats  # (nodes, splits, windows): the shifts over their scales
    shift: Floats
    wander: Floats  # (nodes, splits)


def find_changes(group: Inspection) -> Iterator[Span]:
    if len(group.sample) < WINDOW * group.settings.block_rows:
        return
    count = block_count(len(group.sample), group.settings)
    changes = _Scan(group, count).changes()
    if not changes:
        return
    edges = group.block_edges(count)
    sound = group.sound
    for change in changes:
        sound[change.node, slice(*edges[list(change.blocks)])] = False
    comparison = group.compared(group.learnt_from(sound), sound)
    for change in changes:
        start, stop = _in_rounds(group, change, edges, comparison)
        if stop - start >= group.settings.episode_rows:
            yield Span(change.node, start, stop, "drift" * change.drift, change.sure, lasting=True)


class _Scan:
    """Every window of blocks against every past that ends before it."""

    def __init__(self, group: Inspection, count: int) -> None:
        self._group, baseline, settings = group, group.baseline, group.settings
        past = group.given.history if group.given else np.empty((len(group.usable), 0))
        self._past, total = past.shape[1], past.shape[1] + count
        self._points = np.hstack(
            [past, _without_seasons(group, medians(in_blocks(_as_at_first(group), count)))]
        )
        self._splits = np.arange(self._past or WINDOW, total - WINDOW + 1, WINDOW)
        self._windows = np.array(
            [
                (stop - length, stop)
                for length in WINDOW * np.array(LENGTHS)
                for stop in range(total, self._splits[0] + length - 1, -length // 2)
            ]
        )
        self._before = np.arange(total) < self._splits[:, None]

        level = group.sampled.level
        beyond = means(np.abs(level - level.clip(baseline.levels[0], baseline.levels[-1])))
        noise = np.fmin(baseline.usual_noise * baseline.own_noise, baseline.jitter)
        least = settings.least_change * noise
        if group.profile.usual_rest:
            least = np.fmin(least, settings.least_loss * means(np.abs(level)))
        self._least = np.fmax(least, settings.movement * group.profile.resolution)
        self._least += settings.off * settings.extrapolation * np.nan_to_num(beyond)
        self._least /= settings.suspect_change
        # A longer window counts for more. A short log wanders more than a baseline's long blocks.
        self._lengths = np.diff(self._windows).ravel()
        rounds = self._lengths * np.ptp(group.fleet.numbers[group.sample]) / count
        weight = np.minimum(self._lengths / WINDOW**2, 1)
        weight *= np.minimum(rounds / baseline.block_length, 1)
        self._weight = np.sqrt(weight) * (self._windows[:, 0] >= self._splits[:, None])

    def changes(self) -> list[_Change]:
        settings, suspected = self._group.settings, self._candidates()
        while suspected.any():
            tested = self._test(suspected)
            best = tested.scores.max(axis=(1, 2))
            # The weakest are released first, as each that returns sharpens the test of the others.
            ranked = np.flatnonzero(suspected)[np.argsort(best[suspected])]
            too_many = len(ranked) - max((len(best) - 1) // 2, 1)  # most nodes are sound
            failing = max(int(np.sum(best[suspected] <= settings.suspect_change)), too_many)
            if not failing:
                # A weak suspicion must not take away the best peer of a plainly stronger one.
                strong = suspected & (
                    best >= min(settings.sure_change, best[ranked[-1]] / settings.plainly_stronger)
                )
                sharper = self._test(strong) if (strong != suspected).any() else tested
                return [self._change(int(n), sharper if strong[n] else tested) for n in ranked]
            suspected[ranked[: (failing + 1) // 2]] = False
        return []

    def _test(self, suspected: Bools) -> _Tested:
        """Against both scales, with none of the `suspected` as a peer."""
        residuals = self._residuals(~suspected)
        # The past may have been a steady time in which all nodes agreed.
        others = residuals[~suspected]
        others = others[:, np.isfinite(others).sum(axis=0) >= self._group.fleet.quorum - 1]
        tested = self._scores(residuals, quantile(_deviation(others)))
        return tested._replace(scores=tested.scores / self._placebo(tested, int(suspected.sum())))

    def _change(self, node: int, tested: _Tested) -> _Change:
        settings, (residuals, scores, shift, wander) = self._group.settings, tested
        split, window = np.unravel_index(scores[node].argmax(), shift.shape[1:])
        score, size = scores[node, split, window], shift[node, split, window]
        # What several nodes do, at one time or another, has a cause that they share.
        largest = np.nan_to_num(np.abs(shift) * self._weight).max(axis=(1, 2))
        margin = settings.beyond_several[bool(self._past)]
        common = np.isfinite(shift[:, split, window]).sum() > 2 and abs(
            size
        ) <= margin * among_several(largest, settings)
        sure = bool(score > settings.sure_change * (settings.beyond_doubt if common else 1))
        series = residuals[node] - quantile(residuals[node, : self._splits[split]])
        counts = min(abs(size), settings.sure_change * wander[node, split])
        return self._shaped(node, sure, np.sign(size) * series[self._past :], counts)

    def _candidates(self) -> Bools:
        """The strongest node among its peers is set aside, until none is left that has changed."""
        shift, wander = self._shifts(self._points)
        from_median = np.nan_to_num(np.abs(shift) / wander[..., None])
        suspected = np.zeros(len(shift), dtype=bool)
        while room := min(len(suspected) // 2 + 1, max(len(suspected) - 2, 1)) - suspected.sum():
            scores = self._scores(self._residuals(~suspected)).scores
            found = (scores.max(axis=(1, 2)) > self._group.settings.suspect_change) & ~suspected
            # A node that is only biased by a peer still agrees with the median.
            strength = (scores * np.sqrt(1 + from_median)).sum(axis=(1, 2)) * found
            worst = np.flatnonzero(self._group.baseline.peers.strongest(strength))
            if not len(worst):
                break
            suspected[worst[np.argsort(-strength[worst])[:room]]] = True
        return suspected

    def _scores(self, residuals: Floats, least: float = 0) -> _Tested:
        """Against each node's own wander, which is taken to be the `least` or more."""
        shift, wander = self._shifts(residuals)
        usual = np.fmax(wander, least)
        scale = np.fmax(usual[..., None] * self._averaging(residuals), self._least[:, None, None])
        scores = np.nan_to_num(np.abs(shift) / scale * self._weight)
        return _Tested(residuals, scores, shift, wander)

    def _placebo(self, tested: _Tested, suspected: int) -> Floats:
        """How many times its usual wander the typical node is from its past, in the same rounds."""
        residuals, _, shift, wander = tested
        # The lower median. In a small group, one or two that have changed must not raise it.
        share = max(len(shift) - min(suspected, 2) - 1, 0) // 2 / max(len(shift) - 1, 1)
        shifted = _over_nodes(np.abs(shift) / wander[..., None], share)
        # A storm scatters all nodes both ways, which can shift a short window but not a long one.
        level = medians(np.where(self._before, residuals[:, None], np.nan))
        scatter = _over_nodes(
            np.abs(residuals[:, None] - level[..., None]) / wander[..., None], share
        )
        totals = np.nancumsum(np.pad(scatter, ((0, 0), (1, 0))), axis=1)
        scattered = np.diff(totals[:, self._windows])[..., 0] / self._lengths
        placebo = np.where(self._lengths < WINDOW**2, scattered, shifted)
        corroborated = np.isfinite(shift).sum(axis=0) >= self._group.fleet.quorum
        return np.asarray(np.fmax(MAD_TO_DEVIATION * placebo * corroborated, 1))

    def _averaging(self, residuals: Floats) -> Floats:
        """The share of the typical node's wander that is left in a mean over as long.

        White noise and daily cycles average out, and seasons do not.
        """
        past = residuals[:, : self._past or None]
        wander = _deviation(past)
        longer = _deviation(means(in_blocks(past, max(past.shape[1] // WINDOW, 1))))
        left = np.full(len(past), quantile(longer / wander, default=1.0))
        if self._past:  # One that has lost its closest peer wanders far more, and slowly.
            left[wander > self._group.settings.lost_peer * quantile(wander, 0.25)] = 1
        left = np.clip(left, self._group.settings.least_averaged, 1)
        return np.where(self._lengths >= WINDOW**2, left[:, None, None], 1)

    def _residuals(self, trusted: Bools) -> Floats:
        seen = self._points == self._points
        # A peer that is mostly gone now is left out of the past too, so that the two compare.
        usable = seen & (trusted & (seen[:, self._past :].mean(axis=1) > 0.5))[:, None]
        predicted, inflation = self._group.baseline.peers.predict(self._points, usable)
        return np.asarray((self._points - predicted) / (inflation / inflation.min(axis=1)[:, None]))

    def _shifts(self, points: Floats) -> tuple[Floats, Floats]:
        """Of each window from each past, (nodes, splits, windows); and each past's wander."""
        before = np.where(self._before, points[:, None], np.nan)
        level, seen = medians(before), (before == before).sum(axis=-1)
        wander = MAD_TO_DEVIATION * medians(np.abs(before - level[..., None]))
        # A short past may have been steady by chance.
        wander = np.fmax(wander, medians(wander.T)) * np.sqrt(1 + 2 * WINDOW / seen)
        wander = np.fmax(wander, self._least[:, None])
        inside = []
        for length in np.unique(self._lengths):
            starts = self._windows[self._lengths == length, :1]
            part = points[:, starts + np.arange(length)]
            inside.append(np.where(2 * (part == part).sum(axis=-1) > length, medians(part), np.nan))
        level[seen < WINDOW] = np.nan
        return np.hstack(inside)[:, None] - level[..., None], wander

    def _shaped(self, node: int, sure: bool, series: Floats, size: float) -> _Change:
        """`series` is positive where the node has moved, and `size` is as far as counts."""
        votes = np.nan_to_num(series.clip(-size, 2 * size) - size / 2)
        start, stop = best_interval(votes)
        stop = stop if quantile(series[stop:]) < size / 2 else len(series)
        at = np.flatnonzero(np.isfinite(series[:stop]))
        ramps, steps = _forms(at, stop)
        (ramp, ramp_misfit), (_, step_misfit) = (_best_form(series[at], f) for f in (ramps, steps))
        if ramp_misfit < self._group.settings.drift_misfit * step_misfit:
            # A drift from the very start has its first blocks as its past.
            return _Change(
                node, sure, Stretch(max(ramp, (WINDOW - 1) * (not self._past)), stop), True
            )
        if stop == len(series) and self._has_joined(node, start):
            start, stop = 0, start
        return _Change(node, sure, Stretch(start, stop), False)

    def _has_joined(self, node: int, block: int) -> bool:
        """The past is taken to be sound, unless the node was far off and then joined its group."""
        group, baseline = self._group, self._group.baseline
        if group.installed[node] or len(self._points) < group.fleet.quorum or not block:
            return False
        # One that did not move with them was elsewhere, as a freezer is until it thaws.
        early = slice(block * len(group.sample) // (self._points.shape[1] - self._past))
        typical = group.sampled.agreed.typical[node, early]
        apart = group.fleet.less(group.fleet.readings[node, group.sample[early]], typical)
        noise = group.settings.close_noise * quantile(baseline.jitter)
        if _deviation(apart) > np.fmax(_deviation(typical) / 2, noise):
            return False
        lines = baseline.offset + (baseline.gain - 1) * medians(group.sampled.level)
        points = self._points[:, self._past :] + lines[:, None]
        distances = np.abs(points - medians(points.T))
        before, after = quantile(distances[node, :block]), quantile(distances[node, block:])
        usual = quantile(np.delete(medians(distances), node), 0.75)
        return before > group.settings.suspect_distance * max(after, usual)


def _over_nodes(values: Floats, share: float) -> Floats:
    return np.asarray(quantiles(np.moveaxis(values, 0, -1), [share])[0])


def _deviation(points: Floats) -> Floats:
    return MAD_TO_DEVIATION * medians(np.abs(points - medians(points)[..., None]))


def _as_at_first(group: Inspection) -> Floats:
    """The sample's deviations. A gain that a node did not have at first is no calibration."""
    deviations, level = group.sampled.deviations, group.sampled.level
    plain = deviations + (group.baseline.gain - 1)[:, None] * (level - medians(level)[:, None])
    first = slice(
        max(len(group.sample) * WINDOW // group.settings.blocks, group.settings.mild_rows)
    )
    better = 2 * _deviation(plain[:, first]) < _deviation(deviations[:, first])
    # Far from zero, a new gain shows plainly as an offset.
    better &= 2 * quantile(np.abs(level), 0.1) < quantile(np.abs(level), 0.9)
    return np.where((better & ~group.installed)[:, None], plain, deviations)


def _without_seasons(group: Inspection, points: Floats) -> Floats:
    """A yearly cycle that fits a node better than any step or ramp is its place's."""
    fleet, count = group.fleet, points.shape[1]
    if group.given or not group.settings.seasons * YEAR < fleet.duration(group.sample) < np.inf:
        return points
    phase = 2 * np.pi / YEAR * means(in_blocks(fleet.clock[group.sample], count))
    cycle = np.column_stack([np.ones(count), np.sin(phase), np.cos(phase)])
    for own in points:
        at = np.flatnonzero(own == own)
        weights, misfit = np.linalg.lstsq(cycle[at], own[at])[:2]
        if misfit.size and misfit[0] < min(_best_form(own[at], f)[1] for f in _forms(at, count)):
            own -= cycle[:, 1:] @ weights[1:]
    return points


def _forms(at: Ints, stop: int) -> tuple[Floats, Floats]:
    """At these blocks: a ramp from each block that leaves room for one, and a step from each."""
    ramps = np.maximum(at - np.arange(-0.5, stop - 2 * WINDOW)[:, None], 0)
    return ramps.astype(float), (at >= np.arange(stop)[:, None]).astype(float)


def _best_form(series: Floats, forms: Floats) -> tuple[int, float]:
    """Which of the forms, times a size and plus a level, fits best; and its squared misfit."""
    if not forms.size:
        return 0, np.inf
    forms, series = forms - forms.mean(axis=1)[:, None], series - series.mean()
    explained = np.nan_to_num((forms @ series) ** 2 / (forms**2).sum(axis=1))
    return int(explained.argmax()), float(series @ series - explained.max())


def _in_rounds(group: Inspection, change: _Change, edges: Ints, comparison: Comparison) -> Stretch:
    """The blocks show roughly where a change lies, and the rows show exactly."""
    first, last = change.blocks
    start, stop = edges[[first, last]].tolist()
    rounds = np.flatnonzero(np.isfinite(comparison.scores[change.node]))
    residuals = group.residuals(change.node, rounds, comparison)
    inside = (rounds >= start) & (rounds < stop)
    # It is an offset or a gain: the rows say which, and whether each is nearer to it than to zero.
    votes = np.zeros(len(rounds))
    for form in np.ones(len(rounds)), comparison.expected[change.node, rounds]:
        fault = quantile(residuals[inside] / form[inside], default=0.0) * form
        own = np.abs(residuals) - np.abs(residuals - fault)
        votes = own if own[inside].sum() > votes[inside].sum() else votes
    near = (rounds >= edges[max(first - 1, 0)]) & (rounds < edges[min(last + 1, len(edges) - 1)])
    rows = np.flatnonzero(near)[slice(*best_interval(votes[near]))]
    if not len(rows):
        return Stretch(start, start)
    # The end of a fault must be plain, or a pause would pass for a repair.
    scores = comparison.scores[change.node, rounds]
    during, after = quantile(scores[inside]), scores[rows[-1] + 1 :]
    fall = abs(during) - np.sign(during) * quantile(after)
    plain = fall > max(
        group.settings.most * abs(during), group.settings.outlier / np.sqrt(len(after))
    )
    mended = last < len(edges) - 1 or plain
    stop = int(rounds[rows[-1]]) + 1 if mended else stop
    return Stretch(start if change.drift else int(rounds[rows[0]]), stop)
