"""Who is to blame for a difference, and whether the node's place could explain it."""

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.diagnosis.distances import Distances
from truefuse.diagnosis.findings import FAILURES, Span
from truefuse.diagnosis.statistics import quantile, quantiles, spaced
from truefuse.diagnosis.survey import Survey

GLANCES = 200  # rounds that stand for a long span, and moves that stand for a node's past


def attributed(survey: Survey, spans: list[Span]) -> list[Span]:
    """Two nodes that differ, with no third, are told apart by which moved against its own past."""
    found: list[Span] = []
    judged: set[tuple[int, int]] = set()
    for span in spans:
        other = None if span.kind in FAILURES else _only_witness(survey, span)
        if other is None:
            found.append(span)
        elif (span.node, span.start) not in judged:
            judged |= {(s.node, s.start) for s in spans if s.node == other and _overlap(s, span)}
            own, theirs = (_oddness(survey, node, span) for node in (span.node, other))
            bar = survey.settings.moved * max(min(own, theirs), survey.settings.moved)
            if max(own, theirs) > bar:
                found.append(span._replace(node=span.node if own > theirs else other))
            else:
                pair = (span.node, other), (other, span.node)
                found += [span._replace(node=a, sure=False, rival=b) for a, b in pair]
    return found


def _overlap(one: Span, other: Span) -> bool:
    return one.start < other.stop and other.start < one.stop


def _only_witness(survey: Survey, span: Span) -> int | None:
    if survey.fleet.predicted is not None:
        return None
    rounds = span.start + spaced(span.stop - span.start, GLANCES)
    rounds = rounds[survey.usable[span.node, rounds]]
    voting = survey.usable[:, rounds] & ~survey.wrong[:, rounds] | survey.clipped[:, rounds]
    voting[span.node] = False
    return int(voting.sum(axis=1).argmax()) if quantile(voting.sum(axis=0)) == 1 else None


def _oddness(survey: Survey, node: int, span: Span) -> float:
    """How far the node moved across the span's start, in its large moves over as long before.

    It is taken over the time for which that is greatest: a few rows for a step, more for a drift.
    """
    rounds = np.flatnonzero(survey.usable[node])
    series, start = survey.fleet.readings[node, rounds], int(np.searchsorted(rounds, span.start))
    rows, oddness = int(np.searchsorted(rounds, span.stop)) - start, 0.0
    least = max(survey.habits.resolution[node], 1e-9 * survey.habits.high)
    lag = 2
    while lag <= min(2 * rows, start // survey.settings.episode_rows) and rows > 1:
        at = spaced(start - 2 * lag, GLANCES)
        usual = quantile(np.abs(survey.fleet.less(series[at + 2 * lag], series[at])), 0.9)
        moves = survey.fleet.less(
            series[start : start + lag], quantile(series[start - lag : start])
        )
        oddness = max(oddness, quantile(np.abs(moves)) / max(usual, least))
        lag *= 2
    return oddness


def graded(survey: Survey, span: Span, distances: Distances) -> Span | None:
    """Sure only if no place explains it. A node with no peers has only gross jumps."""
    if span.kind in FAILURES:
        return span
    if span.innate:
        return span._replace(sure=span.sure and bool(distances.in_one_place[span.node]))
    rounds = span.start + spaced(span.stop - span.start, GLANCES)
    rounds = rounds[survey.usable[span.node, rounds]]
    size = quantile(np.abs(survey.residuals(span.node, rounds, survey.comparison)), 0.75)
    allowance, settings = distances.allowance[span.node], survey.settings
    sure = span.sure and size > allowance
    if survey.fleet.alone or (span.sure and allowance >= size > settings.place * distances.usual):
        beyond, caution = _beyond_its_past(survey, span, survey.fleet.readings[span.node, rounds])
        sure = beyond > caution
        if survey.fleet.alone:
            return span._replace(sure=sure) if beyond > 1 else None
    matters = size > max(settings.slight * survey.baseline.spread, settings.matters * allowance)
    return span._replace(sure=bool(sure)) if sure or matters else None


def _beyond_its_past(survey: Survey, span: Span, readings: Floats) -> tuple[float, float]:
    """How far a node is outside all that it read before, where 1 is a gross jump; and how many
    times that it takes, if its past is too short to have shown a whole cycle."""
    fleet, settings, given = survey.fleet, survey.settings, survey.given
    if given and given.known[span.node]:
        (least, low, high, most), duration = given.ranges[span.node], given.duration
    else:
        before = survey.sample[survey.sample < span.start]
        before = before[survey.usable[span.node, before]]
        if len(before) < settings.least_rows:
            return 0.0, 1.0
        least, low, high, most = quantiles(
            fleet.readings[span.node, before], [0.01, 0.1, 0.9, 0.99]
        )
        duration = fleet.duration(before)
    if fleet.angle:
        return 0.0, 1.0
    usual = max(high - low, 2 * survey.habits.resolution[span.node])
    outside = np.sort(np.maximum(least - readings, readings - most))[: 1 - settings.episode_rows]
    size = outside[-1] / max(settings.gross * usual, most - least) if len(outside) else 0.0
    return float(size), float(1 + (settings.cycle / duration) ** 2)
