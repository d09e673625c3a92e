"""Nodes whose readings jump about from row to row, far more than their peers' do.

A node that stands in another place differs smoothly. One that is noisy, or wrong in only some of
its rows, does not.
"""

from collections.abc import Iterator

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.diagnosis.detectors.inspection import Inspection
from truefuse.diagnosis.findings import Span
from truefuse.diagnosis.learnt.distances import among_several
from truefuse.diagnosis.learnt.learning import jitters
from truefuse.diagnosis.statistics import (
    Stretch,
    best_interval,
    in_blocks,
    means,
    medians,
    quantile,
)


def find_noisy(group: Inspection) -> Iterator[Span]:
    settings, sampled = group.settings, group.sampled
    # With too few voters, the typical reading itself jumps from one of them to the other.
    deviations = np.where(sampled.agreed.voters >= group.fleet.quorum, sampled.deviations, np.nan)
    count = min(len(group.sample) // settings.mild_rows, settings.blocks // 2)
    if len(deviations) < 3 or count < settings.recurrences:
        return
    steps = in_blocks(jitters(deviations, group.fleet.numbers[group.sample]), count)
    ratios, edges = _ratios(group, steps), group.block_edges(count)
    bar = np.log(settings.noisy)
    # In a large group, some sound nodes are noisier than most.
    uneven = np.clip(among_several(medians(ratios), settings), 1, settings.uneven_noise)
    for node in np.flatnonzero((ratios > settings.noisy).any(axis=1)).tolist():
        first, last = best_interval(np.nan_to_num(np.log(ratios[node]).clip(0, 2 * bar) - bar / 2))
        own, values = steps[node, first:last], in_blocks(deviations[node], count)[first:last]
        # In a few rows, chance makes much of the ratio.
        needed = settings.noisy * uneven * (1 + settings.mild_rows / np.count_nonzero(own == own))
        size = np.nanmean(np.abs(values - quantile(values)))
        if (
            last - first >= settings.recurrences
            and quantile(ratios[node, first:last]) > needed
            and np.nanmean(own) > settings.white * size
        ):
            from_start = not group.installed[node] and np.isfinite(ratios[node, :first]).sum() < 2
            # A fridge jitters too, but far from the rooms.
            rows = (group.sample >= edges[first]) & (group.sample < edges[last])
            rows &= np.isfinite(deviations[node])
            readings = group.fleet.readings[node, group.sample[rows]]
            away = quantile(group.fleet.less(readings, sampled.agreed.typical[node, rows]))
            elsewhere = abs(away) > settings.sure_distance * np.nanmean(own)
            if from_start and elsewhere and group.fleet.predicted is None:
                continue
            near = edges[[max(first - 1, 0), min(last + 1, count)]].tolist()
            start, stop = _in_rounds(group, node, Stretch(*near))
            stop = near[1] if from_start and last >= count - 1 else stop
            yield Span(
                node,
                0 if from_start else start,
                stop,
                lasting=True,
                noisy=True,
                from_start=from_start,
            )


def _ratios(group: Inspection, steps: Floats) -> Floats:
    """Each node's jitter in each block, over the typical node's there and its own before."""
    settings, resolution = group.settings, group.profile.resolution
    least = (
        settings.coarse * np.maximum(resolution, quantile(resolution)) + 1e-9 * group.profile.high
    )
    usual = np.fmax(medians(means(steps).T), least[:, None])
    ratios = np.sqrt(means(np.minimum(steps / usual[..., None], settings.largest) ** 2))
    ratios /= np.fmax(medians(ratios.T), 1)
    if group.given:
        before = np.fmax(group.given.jitter / quantile(group.given.jitter), 1)
        ratios /= np.where(group.installed, before, 1)[:, None]
    return np.asarray(ratios)


def _in_rounds(group: Inspection, node: int, near: Stretch) -> Stretch:
    """Where the rows are likelier to have their own, larger noise than the usual one."""
    scores = group.comparison.scores[node, slice(*near)] * group.baseline.own_noise[node]
    rounds = near.start + np.flatnonzero(scores == scores)
    squares = np.minimum(np.abs(scores[scores == scores]), group.settings.outlier) ** 2
    variance = max(float(means(squares)), group.settings.noisy)
    start, stop = best_interval(squares * (1 - 1 / variance) - np.log(variance))
    return Stretch(int(rounds[start]), int(rounds[stop - 1]) + 1) if stop > start else near
