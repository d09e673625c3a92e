"""Nodes whose readings jump about from row to row, far more than their peers' do.

A node that stands in another place differs smoothly. One that is noisy, or wrong in only some of
its rows, does not.
"""

from collections.abc import Iterator

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.diagnosis.findings import Span
from truefuse.diagnosis.learning import jitters
from truefuse.diagnosis.statistics import (
    Interval,
    best_interval,
    in_blocks,
    means,
    medians,
    quantile,
)
from truefuse.diagnosis.survey import Survey


def find_noisy(survey: Survey) -> Iterator[Span]:
    settings, deviations = survey.settings, survey.sampled.deviations
    count = min(len(survey.sample) // settings.mild_rows, settings.blocks // 2)
    if len(deviations) < 3 or count < settings.recurrences:
        return
    steps = in_blocks(jitters(deviations, survey.fleet.numbers[survey.sample]), count)
    ratios, edges = _ratios(survey, steps), survey.block_edges(count)
    bar = np.log(settings.noisy)
    for node in np.flatnonzero((ratios > settings.noisy).any(axis=1)).tolist():
        first, last = best_interval(np.nan_to_num(np.log(ratios[node]).clip(0, 2 * bar) - bar / 2))
        own, values = steps[node, first:last], in_blocks(deviations[node], count)[first:last]
        # In a few rows, chance makes much of the ratio.
        needed = settings.noisy * (1 + settings.mild_rows / np.count_nonzero(own == own))
        size = np.nanmean(np.abs(values - quantile(values)))
        if (
            last - first >= settings.recurrences
            and quantile(ratios[node, first:last]) > needed
            and np.nanmean(own) > settings.white * size
        ):
            innate = not survey.installed[node] and np.isfinite(ratios[node, :first]).sum() < 2
            near = edges[[max(first - 1, 0), min(last + 1, count)]].tolist()
            start, stop = _in_rounds(survey, node, Interval(*near))
            stop = near[1] if innate and last >= count - 1 else stop
            yield Span(node, 0 if innate else start, stop, lasting=True, noisy=True, innate=innate)


def _ratios(survey: Survey, steps: Floats) -> Floats:
    """Each node's jitter in each block, over the typical node's there and its own before."""
    settings, resolution = survey.settings, survey.habits.resolution
    least = (
        settings.coarse * np.maximum(resolution, quantile(resolution)) + 1e-9 * survey.habits.high
    )
    usual = np.fmax(medians(means(steps).T), least[:, None])
    ratios = np.sqrt(means(np.minimum(steps / usual[..., None], settings.largest) ** 2))
    ratios /= np.fmax(medians(ratios.T), 1)
    if survey.given:
        before = np.fmax(survey.given.jitter / quantile(survey.given.jitter), 1)
        ratios /= np.where(survey.installed, before, 1)[:, None]
    return np.asarray(ratios)


def _in_rounds(survey: Survey, node: int, near: Interval) -> Interval:
    """Where rows are off at least half as often as they are throughout."""
    scores = survey.comparison.scores[node, slice(*near)] * survey.baseline.own_noise[node]
    rounds = near.start + np.flatnonzero(scores == scores)
    off = np.abs(scores[scores == scores]) > survey.settings.noisy
    start, stop = best_interval(off - off.mean() / 2)
    return Interval(int(rounds[start]), int(rounds[stop - 1]) + 1) if stop > start else near
