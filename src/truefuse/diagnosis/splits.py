"""Half of a group or more jumps together. No majority shows which side is wrong, so both are
suspect, and what is expected of each side is what the other would have of it."""

import numpy as np

from truefuse.common.arrays import Floats, Ints
from truefuse.diagnosis.certainty import is_left_behind
from truefuse.diagnosis.detectors.inspection import Inspection
from truefuse.diagnosis.episodes import is_ongoing
from truefuse.diagnosis.findings import FAILURES, Span
from truefuse.diagnosis.statistics import medians, quantile, quantiles

LATEST_ROWS = 16  # enough to show a split, and soon enough that a stream's alerts do not close


def on_both_sides(group: Inspection, spans: list[Span], expected: Floats) -> list[Span]:
    """The spans, with those that a split calls for. It corrects `expected`."""
    if group.fleet.predicted is not None:  # The formula says which side is wrong.
        return spans
    return _of_halves(group, spans, expected) or _of_a_majority(group, spans, expected)


def _of_a_majority(group: Inspection, spans: list[Span], expected: Floats) -> list[Span]:
    """The detectors blame those that the majority leaves behind."""
    behind = [s for s in spans if (s.lasting or is_ongoing(group, s)) and is_left_behind(group, s)]
    found, until = [span for span in spans if span not in behind], 0
    for span in sorted(behind, key=lambda span: span.start):
        within, span = slice(span.start, span.stop), span._replace(sure=False, split=True)
        others = np.flatnonzero(group.sound[:, within].any(axis=1)).tolist()
        found.append(span._replace(rival=next(iter(others), None)))
        if span.start >= until:
            expected[others, within] += group.residuals(span.node, within, group.comparison)
            found += [span._replace(node=other, rival=span.node) for other in others]
            until = span.stop
    return found


def _of_halves(group: Inspection, spans: list[Span], expected: Floats) -> list[Span]:
    """The detectors seldom see this: the median lies between the halves, so that all nodes seem
    to scatter alike. Each node is compared with one of the other half instead."""
    pairs, stop = _pairs_across(group), len(group.active)
    if len(pairs) < 2 or not (start := _parting(group, *pairs[0])):
        return []
    if not all(_have_parted(group, upper, lower, start) for upper, lower in pairs.tolist()):
        return []
    # After an early jump, the detectors take the time before it for the fault.
    near = start - group.settings.mild_rows
    found = [s for s in spans if s.kind in FAILURES or s.stop <= near or s.node not in pairs]
    for upper, lower in pairs.tolist():
        before, after = np.split(_difference(group, upper, lower), [start])
        move = after - quantile(before)
        for node, rival, sign in (upper, lower, 1), (lower, upper, -1):
            expected[node, start:] = group.fleet.readings[node, start:] - sign * move
            found.append(Span(node, start, stop, sure=False, lasting=True, rival=rival, split=True))
    return found


def _pairs_across(group: Inspection) -> Ints:
    """Each node of the half that has risen over the log, beside one of the half that has not."""
    rounds, rows = np.flatnonzero(group.active), group.settings.mild_rows
    first, last = (
        np.where(group.usable[:, some], group.fleet.readings[:, some], np.nan)
        for some in (rounds[:rows], rounds[-LATEST_ROWS:])
    )
    rises = group.fleet.less(medians(last), medians(first))
    nodes = np.flatnonzero(rises == rises)
    nodes = nodes[np.argsort(-rises[nodes])]
    gaps = -np.diff(rises[nodes])
    # The halves must lie further from each other than their own nodes do.
    are_halves = len(gaps) % 2 and 2 * gaps[len(gaps) // 2] > gaps.sum()
    return nodes.reshape(2, -1).T if are_halves else np.empty((0, 2), dtype=np.int64)


def _difference(group: Inspection, upper: int, lower: int) -> Floats:
    readings, both = group.fleet.readings, group.usable[upper] & group.usable[lower]
    return np.where(both, group.fleet.less(readings[upper], readings[lower]), np.nan)


def _parting(group: Inspection, upper: int, lower: int) -> int:
    """The round from which their difference is nearer to its last level than to its first."""
    difference, rows = _difference(group, upper, lower), group.settings.mild_rows
    rounds = np.flatnonzero(difference == difference)
    if len(rounds) < rows + LATEST_ROWS:
        return 0
    halfway = (
        quantile(difference[rounds[:rows]]) + quantile(difference[rounds[-LATEST_ROWS:]])
    ) / 2
    before = int(np.cumsum(np.sign(difference[rounds] - halfway)).argmin()) + 1
    return int(rounds[before]) if rows <= before <= len(rounds) - LATEST_ROWS else 0


def _have_parted(group: Inspection, upper: int, lower: int, start: int) -> bool:
    """Whether their difference stays beyond its earlier range, by half of that range."""
    before, after = np.split(_difference(group, upper, lower), [start])
    low, high = quantiles(before, [0.01, 0.99])
    least = group.settings.movement * group.profile.resolution[[upper, lower]].max()
    return bool(quantile(after, 0.1) - high > max((high - low) / 2, least))
