"""Episodes in which one node is far from its peers.

Rows beyond three deviations are Shewhart's signals; an episode is a cluster of them, found by runs
as in Smith and Weissman, "Estimating the extremal index" (JRSS B 56, 1994).
"""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import uniform_filter1d

from truefuse.common.arrays import Floats
from truefuse.diagnosis.detectors.inspection import Inspection
from truefuse.diagnosis.findings import Span
from truefuse.diagnosis.statistics import (
    MAD_TO_DEVIATION,
    Stretch,
    best_interval,
    long_runs,
    medians,
    quantile,
    spaced,
)
from truefuse.diagnosis.thresholds import Thresholds

SAMPLED_NODES = 15  # these show how much all of them scatter


def find_departures(group: Inspection) -> Iterator[Span]:
    settings, baseline, scores = group.settings, group.baseline, group.comparison.scores
    sampled = scores[spaced(len(scores), SAMPLED_NODES)]
    scatter = _shared_scatter(group, sampled)
    mild = _mild_bar(sampled[:, group.fleet.unbroken :], settings)
    for node, own in enumerate(scores):
        rounds = np.flatnonzero((own == own) & ~group.wrong[node])
        series = own[rounds] / scatter[rounds]
        for start, stop in _intervals(series, settings.off * baseline.tail, mild, settings):
            # One spike, or two, must not make an episode sure.
            ranked = np.sort(np.abs(series[start:stop]))[: 1 - settings.episode_rows]
            sure = quantile(ranked, 0.75) > baseline.extreme
            yield Span(node, int(rounds[start]), int(rounds[stop - 1]) + 1, sure=bool(sure))
    for span in group.spans:
        if span.lasting and span.rival is None:
            yield from _far_worse(group, span)


def _shared_scatter(group: Inspection, scores: Floats) -> Floats:
    """By round: in a storm, sound nodes differ by more than their noise says."""
    enough = (scores == scores).sum(axis=0) >= 3
    scatter = np.where(enough, MAD_TO_DEVIATION * -medians(-np.abs(scores.T)), 1)
    scatter = scatter.clip(max=group.settings.largest**2)
    return np.maximum(
        uniform_filter1d(scatter, group.settings.episode_gap + 1) / group.settings.shared_scatter, 1
    )


def _block_means(series: Floats, settings: Thresholds) -> Floats:
    whole = series[: len(series) // settings.mild_rows * settings.mild_rows]
    return np.asarray(
        whole.clip(-settings.off, settings.off).reshape(-1, settings.mild_rows).mean(1)
    )


def _mild_bar(scores: Floats, settings: Thresholds) -> float:
    usual = [quantile(np.abs(_block_means(own[own == own], settings))) for own in scores]
    return max(settings.off / 2, settings.mild_wander * quantile(np.array(usual), default=np.inf))


def _intervals(series: Floats, off: float, mild: float, settings: Thresholds) -> list[Stretch]:
    found = _clusters(np.abs(series) * (settings.off / off), settings)
    shifts = _block_means(series, settings)
    for sign in (1, -1) if np.abs(shifts).max(initial=0) > mild else ():
        for start, stop in settings.mild_rows * long_runs(sign * shifts > mild, 3):
            first = max(start - settings.mild_rows, 0)
            near = sign * series[first : stop + 2 * settings.mild_rows]
            start, stop = best_interval(near.clip(-off, off) - min(quantile(near), off) / 2)
            found += [Stretch(first + start, first + stop)] * (stop - start >= settings.mild_rows)
    merged: list[Stretch] = []
    for start, stop in sorted(found):
        # A gap that is short beside both episodes does not part them.
        while merged and start - merged[-1].stop <= min(np.diff(merged[-1])[0], stop - start) / 2:
            last = merged.pop()
            start, stop = last.start, max(last.stop, stop)
        merged.append(Stretch(start, stop))
    return merged


def _clusters(magnitudes: Floats, settings: Thresholds) -> list[Stretch]:
    off = np.flatnonzero(magnitudes > settings.off)
    if len(off) < settings.episode_rows:
        return []
    firsts = np.append(0, np.flatnonzero(np.diff(off) > settings.episode_gap + 1) + 1)
    counts = np.diff(firsts, append=len(off))
    excess = np.add.reduceat(np.minimum(magnitudes[off], settings.largest) - settings.off, firsts)
    strong = (counts >= settings.episode_rows) & (excess >= settings.episode_excess)
    found = []
    for first, count in zip(firsts[strong], counts[strong], strict=True):
        rows = off[first : first + count]
        # A row that is barely off, next to a gross episode, is no part of it.
        rows = rows[magnitudes[rows] >= min(quantile(magnitudes[rows]) / 2, settings.largest)]
        if len(rows) >= settings.episode_rows:
            found.append(Stretch(int(rows[0]), int(rows[-1]) + 1))
    return found


def _far_worse(group: Inspection, span: Span) -> Iterator[Span]:
    """A new fault within a milder one that lasts."""
    own = group.comparison.scores[span.node, span.start : span.stop]
    rounds = span.start + np.flatnonzero(own == own)
    magnitudes = np.abs(own[own == own])
    bar = group.settings.worse * quantile(magnitudes) + group.baseline.extreme
    for start, stop in long_runs(magnitudes > bar, group.settings.episode_gap).tolist():
        yield Span(span.node, int(rounds[start]), int(rounds[stop - 1]) + 1)
