"""Who is to blame for a difference, and whether the node's place could explain it."""

import numpy as np

from truefuse.common.arrays import Floats, Ints
from truefuse.diagnosis.baseline import RANGES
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
    lag = 1
    while lag <= min(rows, start // survey.settings.episode_rows):
        at = spaced(start - lag, GLANCES)
        usual = quantile(np.abs(survey.fleet.less(series[at + lag], series[at])), 0.9)
        moves = survey.fleet.less(series[start : start + lag], series[start - lag : start])
        oddness = max(oddness, quantile(np.abs(moves)) / max(usual, least))
        lag *= 2
    return oddness


def graded(survey: Survey, span: Span, distances: Distances) -> Span | None:
    """Sure only if no place explains it. A node with no peers has only gross jumps."""
    if span.kind in FAILURES:
        return span
    rounds = span.start + spaced(span.stop - span.start, GLANCES)
    rounds = rounds[survey.usable[span.node, rounds]]
    share = 0.9 if span.kind == "drift" else 0.75
    size = quantile(np.abs(survey.residuals(span.node, rounds, survey.comparison)), share)
    settings, (ranges, duration) = survey.settings, _past(survey, span)
    # Until a whole cycle has been seen, a smooth difference may be the time of day.
    early = duration < settings.cycle and survey.fleet.predicted is None
    unseen = early * settings.early * distances.noise
    if span.innate or (span.noisy and distances.in_one_place[span.node]):
        clear = span.noisy or np.fmax(size, distances.nearest[span.node]) > unseen
        return span._replace(sure=bool(span.sure and clear and distances.in_one_place[span.node]))
    allowance = distances.allowance(duration)[span.node]
    if unseen > allowance and not _is_sudden(survey, span, size):
        allowance = unseen
    # A change needs a sound past to have changed from.
    has_past = survey.baseline.known[span.node] or survey.fleet.predicted is not None
    sure = has_past and span.rival is None and size > allowance
    # Among nodes that stand apart, its size makes a lasting change sure though the past was uneven.
    gross = (
        span.lasting
        and size > settings.sure_distance * max(distances.usual, allowance / settings.place) > 0
    )
    sure &= span.sure or (gross and size > survey.baseline.spread)
    if survey.fleet.alone or (span.sure and allowance >= size > settings.place * distances.usual):
        beyond = _beyond(survey, span.node, rounds, ranges)
        # A past that is too short to have shown a whole cycle says little of the node's range.
        sure = beyond > 1 + (settings.cycle / duration) ** 2
        if survey.fleet.alone:
            return span._replace(sure=bool(sure)) if beyond > 1 else None
    matters = size > max(settings.slight * survey.baseline.spread, settings.matters * allowance)
    return span._replace(sure=bool(sure)) if sure or matters else None


def _is_sudden(survey: Survey, span: Span, size: float) -> bool:
    rounds, rows = np.flatnonzero(survey.usable[span.node]), survey.settings.episode_rows
    start = int(np.searchsorted(rounds, span.start))
    before, after = (
        np.abs(survey.residuals(span.node, near, survey.comparison))
        for near in (rounds[max(start - rows, 0) : start], rounds[start : start + rows])
    )
    return not quantile(after, 0.75) - quantile(before, default=0.0) < size / 2


def _past(survey: Survey, span: Span) -> tuple[Floats, np.float64]:
    """The ranges of the node's readings before the span, as in a baseline, and for how long."""
    if survey.given and survey.given.known[span.node]:
        return survey.given.ranges[span.node], np.float64(survey.given.duration)
    before = survey.sample[survey.sample < span.start]
    before = before[survey.usable[span.node, before]]
    if len(before) < survey.settings.least_rows:
        return np.full(len(RANGES), np.nan), np.float64(survey.baseline.duration * (not span.start))
    ranges = quantiles(survey.fleet.readings[span.node, before], RANGES)
    return ranges, np.float64(survey.fleet.duration(before))


def _beyond(survey: Survey, node: int, rounds: Ints, ranges: Floats) -> float:
    """How far some of these rows lie outside all that the node read before; 1 is a gross jump."""
    settings, readings, (least, low, high, most) = survey.settings, survey.fleet.readings, ranges
    outside = np.sort(np.maximum(least - readings[node, rounds], readings[node, rounds] - most))
    if survey.fleet.angle or len(outside) < settings.episode_rows:
        return 0.0
    usual = max(high - low, 2 * survey.habits.resolution[node])
    return float(outside[-settings.episode_rows] / max(settings.gross * usual, most - least))
