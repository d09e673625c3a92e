"""Which node causes a difference, and whether the node's place could explain it."""

from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Floats, Ints
from truefuse.diagnosis.detectors.inspection import Inspection
from truefuse.diagnosis.findings import FAILURES, Span
from truefuse.diagnosis.learnt.baseline import RANGES
from truefuse.diagnosis.learnt.distances import Distances
from truefuse.diagnosis.statistics import quantile, quantiles, spaced

SAMPLED_ROUNDS = 200  # of a long span, and of a node's past


class _Measured(NamedTuple):
    """A span, and its node's past."""

    rounds: Ints  # some of the span's
    size: float  # of its residuals
    ranges: Floats  # of the readings before it, as in a baseline
    duration: np.float64  # of those


def attributed(group: Inspection, spans: list[Span]) -> list[Span]:
    """Two nodes that differ, with no third, are told apart by which moved against its own past."""
    found: list[Span] = []
    judged: set[tuple[int, int]] = set()
    for span in spans:
        other = None if span.kind in FAILURES else _only_peer(group, span)
        if other is None:
            found.append(span)
        elif (span.node, span.start) not in judged:
            judged |= {(s.node, s.start) for s in spans if s.node == other and _overlap(s, span)}
            readings = group.fleet.readings
            own, theirs = (_relative_move(group, readings, n, span) for n in (span.node, other))
            bar = group.settings.moved * max(min(own, theirs), group.settings.moved)
            if max(own, theirs) > bar:
                found.append(span._replace(node=span.node if own > theirs else other))
            else:
                pair = (span.node, other), (other, span.node)
                found += [span._replace(node=a, sure=False, rival=b) for a, b in pair]
    return found


def _overlap(one: Span, other: Span) -> bool:
    return one.start < other.stop and other.start < one.stop


def _only_peer(group: Inspection, span: Span) -> int | None:
    if group.fleet.predicted is not None:
        return None
    rounds = span.start + spaced(span.stop - span.start, SAMPLED_ROUNDS)
    rounds = rounds[group.usable[span.node, rounds]]
    voting = group.usable[:, rounds] & ~group.wrong[:, rounds] | group.clipped[:, rounds]
    voting[span.node] = False
    return int(voting.sum(axis=1).argmax()) if quantile(voting.sum(axis=0)) == 1 else None


def is_left_behind(group: Inspection, span: Span) -> bool:
    """Whether the node went on as before, while its peers suddenly jumped as they never had.

    They may share a fault, or it may have missed a real event.
    """
    if span.kind or not span.sure:
        return False
    onset = span._replace(stop=min(span.stop, span.start + group.settings.mild_rows))
    own, theirs = (
        _relative_move(group, table, span.node, onset, ever=True)
        for table in (group.fleet.readings, group.comparison.expected)
    )
    return own < group.settings.moved < theirs / max(own, 1)


def _relative_move(
    group: Inspection, table: Floats, node: int, span: Span, ever: bool = False
) -> float:
    """How far the node's values in `table` moved across the span's start, in their large moves
    over as long before, or in their largest `ever`.

    It is taken over the time for which that is greatest: a few rows for a step, more for a drift.
    """
    rounds = np.flatnonzero(group.usable[node])
    series, start = table[node, rounds], int(np.searchsorted(rounds, span.start))
    rows, largest = int(np.searchsorted(rounds, span.stop)) - start, 0.0
    least = max(group.profile.resolution[node], 1e-9 * group.profile.high)
    lag, (size, share) = 1, (group.settings.sampled_rounds, 1) if ever else (SAMPLED_ROUNDS, 0.9)
    while lag <= min(rows, start // group.settings.episode_rows):
        at = spaced(start - lag, size)
        usual = quantile(np.abs(group.fleet.less(series[at + lag], series[at])), share)
        moves = group.fleet.less(series[start : start + lag], series[start - lag : start])
        largest = max(largest, quantile(np.abs(moves)) / max(usual, least))
        lag *= 2
    return largest


def graded(group: Inspection, span: Span, distances: Distances) -> Span | None:
    """Sure only if no place explains it; None if it is too small to report."""
    if span.kind in FAILURES or span.out_of_tolerance:
        return span
    # What the owner allows outside the limits, such as an open door, is allowed beside the peers.
    if group.fleet.clock[span.stop - 1] - group.fleet.clock[span.start] < (group.owner.hold or 0):
        return None
    rounds = span.start + spaced(span.stop - span.start, SAMPLED_ROUNDS)
    rounds = rounds[group.usable[span.node, rounds]]
    share = 0.9 if span.kind == "drift" else 0.75
    size = quantile(np.abs(group.residuals(span.node, rounds, group.comparison)), share)
    seen = _Measured(rounds, size, *_past(group, span))
    if span.from_start or (span.noisy and distances.in_one_place[span.node]):
        return _graded_from_start(group, span, seen, distances)
    if group.fleet.alone:
        return _graded_alone(group, span, seen)
    return _graded_change(group, span, seen, distances)


def _unseen(group: Inspection, span: Span, seen: _Measured, distances: Distances) -> float:
    """A smooth difference up to this may be the time of day, until a whole cycle has been seen.

    Nor can a steady signal show that nodes share a place. One that has varied far more shows both.
    """
    unseen = group.settings.early * distances.noise
    steady = group.fleet.predicted is None and group.baseline.spread < unseen
    return float(unseen * (steady and (span.from_start or seen.duration < group.settings.cycle)))


def _graded_from_start(
    group: Inspection, span: Span, seen: _Measured, distances: Distances
) -> Span:
    # A place stays where it is, so it does not explain a node that has moved as well.
    moved = any(s.node == span.node and s.sure and s.lasting for s in group.spans)
    far = np.fmax(seen.size, distances.nearest[span.node]) > _unseen(group, span, seen, distances)
    clear = span.noisy or moved or far
    return span._replace(sure=bool(span.sure and clear and distances.in_one_place[span.node]))


def _graded_alone(group: Inspection, span: Span, seen: _Measured) -> Span | None:
    """A node with no peers has only gross jumps."""
    beyond = _beyond(group, span.node, seen.rounds, seen.ranges)
    if span.kind == "drift":  # A battery that runs down leaves its past behind, too, in time.
        past = group.baseline.block_length * group.given.history.shape[1] if group.given else 0
        start, last = group.fleet.numbers[[span.start, span.stop - 1]] - group.fleet.numbers[0]
        beyond /= max((last - start) / max(past + start, 1), 1)
    return span._replace(sure=_is_gross(beyond, seen, group)) if beyond > 1 else None


def _graded_change(
    group: Inspection, span: Span, seen: _Measured, distances: Distances
) -> Span | None:
    settings, size, spread = group.settings, seen.size, group.baseline.spread
    allowance = distances.allowance(seen.duration)[span.node]
    unseen = _unseen(group, span, seen, distances)
    if unseen > allowance and not _is_sudden(group, span, size):
        allowance = unseen
    # A change needs a sound past to have changed from.
    has_past = group.baseline.known[span.node] or group.fleet.predicted is not None
    sure = has_past and span.rival is None and size > allowance
    # Among nodes that stand apart, its size makes a lasting change sure though the past was uneven.
    far = size > settings.sure_distance * max(distances.usual, allowance / settings.place) > 0
    sure &= span.sure or (span.lasting and far and size > spread)
    if span.sure and allowance >= size > settings.place * distances.usual:
        sure = _is_gross(_beyond(group, span.node, seen.rounds, seen.ranges), seen, group)
    part = settings.matters if span.rival is None else settings.matters_between_two
    matters = size > max(settings.slight * spread, part * allowance)
    return span._replace(sure=bool(sure)) if sure or matters else None


def _is_gross(beyond: float, seen: _Measured, group: Inspection) -> bool:
    """A past that is too short to have shown a whole cycle says little of the node's range."""
    return bool(beyond > 1 + (group.settings.cycle / seen.duration) ** 2)


def _is_sudden(group: Inspection, span: Span, size: float) -> bool:
    rounds, rows = np.flatnonzero(group.usable[span.node]), group.settings.episode_rows
    start = int(np.searchsorted(rounds, span.start))
    before, after = (
        np.abs(group.residuals(span.node, near, group.comparison))
        for near in (rounds[max(start - rows, 0) : start], rounds[start : start + rows])
    )
    return not quantile(after, 0.75) - quantile(before, default=0.0) < size / 2


def _past(group: Inspection, span: Span) -> tuple[Floats, np.float64]:
    """The ranges of the node's readings before the span, as in a baseline, and for how long."""
    if group.given and group.given.known[span.node]:
        return group.given.ranges[span.node], np.float64(group.given.duration)
    before = group.sample[group.sample < span.start]
    before = before[group.usable[span.node, before]]
    if len(before) < group.settings.least_rows:
        return np.full(len(RANGES), np.nan), np.float64(
            0 if span.start else group.baseline.duration
        )
    ranges = quantiles(group.fleet.readings[span.node, before], RANGES)
    return ranges, np.float64(group.fleet.duration(before))


def _beyond(group: Inspection, node: int, rounds: Ints, ranges: Floats) -> float:
    """How far some of these rows lie outside all that the node read before; 1 is a gross jump."""
    settings, readings, (least, low, high, most) = group.settings, group.fleet.readings, ranges
    outside = np.sort(np.maximum(least - readings[node, rounds], readings[node, rounds] - most))
    if group.fleet.angle or len(outside) < settings.episode_rows:
        return 0.0
    usual = max(high - low, 2 * group.profile.resolution[node])
    return float(outside[-settings.episode_rows] / max(settings.gross * usual, most - least))
