"""What each span was, and what it and each node lost."""

import numpy as np

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.diagnosis.detectors.inspection import Inspection
from truefuse.diagnosis.findings import FAILURES, Episode, Fault, Span
from truefuse.diagnosis.kinds import describe
from truefuse.diagnosis.statistics import in_blocks, medians, quantile, quantiles, spaced

DESCRIBED_ROWS = 2000


def episodes_of(group: Inspection, spans: list[Span], expected: Floats) -> list[Episode]:
    """Each row belongs to one episode: a failure's, or else the shortest that covers it."""
    taken, placed = np.zeros(group.usable.shape, dtype=bool), []
    for span in sorted(spans, key=lambda s: (s.kind not in FAILURES, s.stop - s.start)):
        if span.lasting and is_ongoing(group, span):
            span = span._replace(stop=len(group.active))
        covered = _rounds(group, span)
        rounds = covered[~taken[span.node, covered]]
        # What is left at the edges of a clearer episode is not a new one.
        least = max(group.settings.episode_rows, (not span.sure) * len(covered) / 4)
        if len(rounds) >= (1 if span.kind in FAILURES else least):
            taken[span.node, rounds] = True
            placed.append((span, rounds))
    found = [(span, rounds, is_ongoing(group, span)) for span, rounds in placed]
    # Describing is slow, so of very many only the longest are.
    found.sort(key=lambda entry: (not entry[2], -len(entry[1])))
    most = 2 * group.settings.most_episodes
    return [_episode(group, *entry, expected[entry[0].node]) for entry in found[:most]] + [
        Episode(
            span.node, rounds, ongoing, Fault(span.kind or "noisy"), len(rounds), np.nan, span.sure
        )
        for span, rounds, ongoing in found[most:]
    ]


def _rounds(group: Inspection, span: Span) -> Ints:
    within = slice(span.start, span.stop)
    if span.kind == "silent":
        return span.start + np.flatnonzero(group.due[within])
    if span.kind not in FAILURES:
        return span.start + np.flatnonzero(group.usable[span.node, within])
    own = group.present[span.node, within]
    if group.fleet.impossible is not None:
        own = own | group.fleet.impossible[span.node, within]
    active = own & group.due[within]
    return span.start + np.flatnonzero(active if active.any() else own)


def is_ongoing(group: Inspection, span: Span) -> bool:
    if span.kind in FAILURES:
        return not group.present[span.node, span.stop :].any()
    after = np.count_nonzero(group.usable[span.node, span.stop :])
    # A mild fault's end is known only to within a small share of its length.
    length = int(np.ptp(group.fleet.numbers[[span.start, span.stop - 1]]))
    vague = min(length * group.settings.vague_end, group.baseline.block_length)
    return bool(after <= max(group.settings.episode_gap, vague * span.lasting))


def _episode(
    group: Inspection, span: Span, rounds: Ints, ongoing: bool, expected: Floats
) -> Episode:
    fleet, baseline, settings, node = group.fleet, group.baseline, group.settings, span.node
    readings, expected = fleet.readings[node, rounds], expected[rounds]
    residuals = fleet.less(readings, expected)
    some = spaced(len(rounds), DESCRIBED_ROWS)
    low, usual, high = quantiles(expected[some], [0.05, 0.5, 0.95]).tolist()
    some = some[np.isfinite(residuals[some])]
    if span.kind == "drift" and len(some):
        levels = medians(in_blocks(residuals[some], min(len(some), 2 * settings.stretches)))
        fault = Fault("drift", float(levels[np.abs(levels).argmax()]), usual)
    elif span.kind in FAILURES or not len(some):
        fault = Fault(span.kind or "noisy", quantile(readings[:DESCRIBED_ROWS]), usual)
    else:
        noise = baseline.noise_at(expected[some] * (not fleet.angle), settings)
        fault = describe(readings[some], residuals[some], noise, fleet.angle, settings)
        if fleet.unusual is not None:
            odd = fleet.unusual[node, rounds[some]]
            off = np.abs(residuals[some]) > settings.off * noise
            if 2 * np.count_nonzero(odd & off) > np.count_nonzero(off):
                fault = Fault("impossible input", share=float(odd.mean()))
    capacity = float(group.capacity[node])
    fault = fault._replace(
        size=fault.size * (1 if fault.kind == "gain" else capacity),
        expected=fault.expected * capacity,
        expected_range=(low * capacity, high * capacity),
    )
    # An absurd reading is no worse than one that is wrong by twice the signal's range.
    worst = max(settings.largest * baseline.usual_noise, 2 * group.profile.span)
    scores = np.minimum(np.abs(residuals), worst) / baseline.usual_noise
    severity = capacity * float(np.where(scores == scores, scores, settings.off).sum())
    uncountable = fleet.angle or fault.kind in ("silent", "impossible input") or not len(some)
    lost = np.nan if uncountable else 0 - capacity * float(np.nansum(residuals))
    return Episode(node, rounds, ongoing, fault, severity, lost, span.sure, span.rival, span.split)


def shortfall(group: Inspection, node: int, expected: Floats, counted: Bools) -> float:
    """The sum of expected less read over the rounds that are `counted`, over that of expected."""
    counted = counted & (expected == expected)
    rounds = slice(None) if counted.all() else counted
    should = expected[rounds]
    # A share of a sum means nothing where the terms cancel.
    total = should.sum()
    if group.fleet.angle or not abs(total) > np.abs(should).sum() / 2:
        return np.nan
    return float(1 - group.fleet.readings[node, rounds].sum() / total)
