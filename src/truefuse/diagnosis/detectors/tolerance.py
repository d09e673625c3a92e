"""Lasting distances beyond the owner's tolerance, which takes the place of what a place explains.

A stretch counts when the sum of its rows' distances beyond the tolerance is more than noise could
make it: Page's cumulative sum (Biometrika 41, 1954), with the tolerance as its reference value.
"""

from collections.abc import Iterator

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.diagnosis.detectors.inspection import Inspection
from truefuse.diagnosis.findings import FAILURES, Span
from truefuse.diagnosis.statistics import MAD_TO_DEVIATION, Stretch, quantile, runs, spaced
from truefuse.diagnosis.thresholds import Thresholds


def held_to(group: Inspection, node: int) -> Floats:
    """What the tolerance lies around: the node's own past if it has one, or else its group."""
    fleet, baseline = group.fleet, group.baseline
    if group.installed[node] or group.renewed[node]:
        return np.asarray(group.comparison.expected[node])
    if fleet.predicted is None and len(fleet.readings) == 2:  # Their median lies halfway.
        return np.where(group.usable[1 - node], fleet.readings[1 - node], np.nan)
    typical = group.comparison.shared + (0 if fleet.predicted is None else fleet.predicted[node])
    if fleet.predicted is not None and not group.given:  # The formula has broken any tie.
        return np.asarray(typical % 360 if fleet.angle else typical)
    # A baseline's typical node need not be that of the nodes that are left of it.
    offset, gain = (
        quantile(own[baseline.known], 0.5, usual)
        for own, usual in ((baseline.offset, 0.0), (baseline.gain, 1.0))
    )
    return (offset + gain * typical) % 360 if fleet.angle else offset + gain * typical


def _distances(group: Inspection, node: int) -> tuple[Floats, Floats, float]:
    """By round, the node's residual and its tolerance; and the residual's noise."""
    assert group.tolerance
    expected = held_to(group, node)
    residuals = group.fleet.less(group.fleet.readings[node], expected)
    residuals[~np.isfinite(group.comparison.scores[node])] = np.nan
    own = residuals[residuals == residuals]
    at = spaced(max(len(own) - 1, 0), group.settings.sampled_rounds)
    noise = MAD_TO_DEVIATION * quantile(np.abs(own[at + 1] - own[at]), default=0.0) / 2**0.5
    least = max(group.settings.coarse * group.profile.resolution[node], 1e-9 * group.profile.high)
    allowed = group.tolerance.around(expected, group.capacity[node])
    return residuals, np.broadcast_to(allowed, residuals.shape), max(noise, least, 1e-150)


def find_out_of_tolerance(group: Inspection) -> Iterator[Span]:
    settings = group.settings
    for node in range(len(group.usable) if group.tolerance else 0):
        residuals, allowed, noise = _distances(group, node)
        rounds = np.flatnonzero(residuals == residuals)
        least = np.clip(len(rounds) // 2, settings.episode_rows, settings.mild_rows)
        for sign in 1, -1:
            excess = ((sign * residuals - allowed)[rounds] / noise).clip(
                -settings.off, settings.off
            )
            for start, stop in _stretches(excess, least, settings):
                from_start = not (start or group.installed[node] or group.renewed[node])
                first, last = rounds[[start, stop - 1]].tolist()
                yield Span(
                    node,
                    first,
                    last + 1,
                    lasting=True,
                    from_start=from_start,
                    out_of_tolerance=True,
                )


def _stretches(excess: Floats, least: int, settings: Thresholds) -> list[Stretch]:
    """Where `excess`, in deviations, is plainly above zero. Each goes on to the next, or to an end
    of the series, unless what lies between is plainly below zero."""
    found, left = [], [Stretch(0, len(excess))]
    while left:
        first, last = left.pop()
        totals = np.append(0, np.cumsum(excess[first:last]))
        heights = totals - np.minimum.accumulate(totals)
        rises = runs(heights[1:] > 0)
        for start, end in rises[np.diff(rises).ravel() >= least].tolist():
            rows = int(heights[start : end + 1].argmax())
            left.append(Stretch(first + start + rows, first + end))
            if rows >= least and heights[start + rows] > settings.outlier * rows**0.5:
                found.append(Stretch(first + start, first + start + rows))
    if not found:
        return []
    above = np.ones(len(excess), dtype=bool)
    for start, stop in np.reshape([0, *np.ravel(sorted(found)), len(excess)], (-1, 2)).tolist():
        above[start:stop] = excess[start:stop].sum() >= -settings.off * (stop - start) ** 0.5
    return [Stretch(*run) for run in runs(above).tolist()]


def beyond_tolerance(group: Inspection, spans: list[Span]) -> list[Span]:
    """Of all that was found, the failures and what lies beyond the tolerance, each once."""
    kept = [span for span in spans if span.kind in FAILURES]
    others: dict[int, list[Span]] = {}
    for span in spans:
        others.setdefault(span.node, []).extend([span] * (span.kind not in FAILURES))
    for node, own in others.items():
        lasting = [span for span in own if span.out_of_tolerance]
        drifts = [span for span in own if span.kind == "drift"]
        for span in lasting:
            drifted = any(2 * _shared(span, drift) > span.stop - span.start for drift in drifts)
            kept.append(span._replace(kind="drift" * drifted))
        brief = [span for span in own if span.noisy or not (span.lasting or span.from_start)]
        residuals, allowed, noise = _distances(group, node) if brief else (None, None, 0)
        for span in brief:
            assert residuals is not None and allowed is not None
            rows = slice(span.start, span.stop)
            excess = quantile(np.abs(residuals[rows]) - allowed[rows], 0.75)
            around = [other for other in lasting if _shared(span, other) > 0]
            same = any(2 * _shared(span, other) > other.stop - other.start for other in around)
            if span.noisy and excess > 0 and not same:
                kept.append(span._replace(out_of_tolerance=True))
            elif excess > group.settings.close_noise * noise and not same:
                kept.append(span._replace(out_of_tolerance=bool(around)))
    return kept


def _shared(one: Span, other: Span) -> int:
    return min(one.stop, other.stop) - max(one.start, other.start)
