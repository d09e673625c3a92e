"""`dead`: a node reads about zero while others are busy. The busy nodes need not be a majority.

This is the stuck-at-zero fault of Ni and others, "Sensor network data fault types" (ACM TOSN 5(3),
2009). A zero is a fault only if there was something to measure, and the other nodes say so.
"""

from collections.abc import Iterator

import numpy as np

from truefuse.common.arrays import Bools, Ints
from truefuse.diagnosis.detectors.inspection import Inspection
from truefuse.diagnosis.detectors.routine import stand_out
from truefuse.diagnosis.findings import Span
from truefuse.diagnosis.fleet import consensus
from truefuse.diagnosis.statistics import long_runs


def find_dead(group: Inspection) -> Iterator[Span]:
    fleet, settings, least = group.fleet, group.settings, group.settings.episode_rows
    if fleet.angle:
        return
    zero = group.profile.near_zero(fleet.readings) & group.present
    # Only zeros that come in runs matter, and nothing contradicts those that all nodes share.
    paired, quiet = np.zeros(zero.shape, dtype=bool), zero | ~group.present
    paired[:, 1:] = quiet[:, :-1]
    paired[:, :-1] |= quiet[:, 1:]
    needed = np.flatnonzero((zero & paired).any(axis=0) & ~quiet.all(axis=0))
    if len(needed) < least:
        return
    contradicted, credible = np.zeros((2, *zero.shape), dtype=bool)
    contradicted[:, needed], credible[:, needed] = _contradicted(group, needed)
    found = np.hstack([_zero_runs(group, node, zero, contradicted) for node in range(len(zero))])
    found = found[:, stand_out(found[0], found[3], group.heard, settings)]
    for node, start, stop, _ in found[:, found[3] >= least].T.tolist():
        rounds = start + np.flatnonzero(group.present[node, start:stop])
        rows = np.flatnonzero(contradicted[node, rounds])
        # A lone busy node may itself be wrong, night after night. It counts once this node has
        # rested for longer than any ever does.
        length = np.ptp(rows) + 1
        unprecedented = length > settings.long_rest * group.profile.usual_rest
        unprecedented &= len(rows) >= max(2 * least, settings.busy_share * length)
        confirmed = unprecedented or credible[node, rounds].sum() >= least
        # Where nodes never rest, one that sinks slowly to zero may only stand in a cold place.
        if not group.profile.usual_rest and np.ptp(fleet.readings[node, rounds]) > 0:
            before = fleet.readings[node, :start][group.present[node, :start]][-1:]
            confirmed &= not (np.abs(before) < settings.busy * group.profile.high).any()
        if confirmed and group.failed[node, start:stop].mean() < 0.5:
            yield Span(node, start, stop, "dead")


def _zero_runs(group: Inspection, node: int, zero: Bools, contradicted: Bools) -> Ints:
    """The node's runs of zeros that others contradict, as node, start, stop and such rows."""
    present = np.flatnonzero(group.present[node] & contradicted[node].any())
    first, last = long_runs(zero[node, present], group.settings.episode_rows).T
    totals = np.append(0, np.cumsum(contradicted[node, present]))
    rows = totals[last] - totals[first]
    found = np.array([np.full(len(rows), node), present[first], present[last - 1] + 1, rows])
    found = found[:, rows > 0]
    if group.fleet.metered:  # The load of a meter, such as a washing machine, may pause by itself.
        early = found[3, found[2] <= zero.shape[1] / 4]
        if len(early) >= group.settings.recurrences:
            return found[:, found[3] > group.settings.usual_runs * early.max()]
    return found


def _contradicted(group: Inspection, rounds: Ints) -> tuple[Bools, Bools]:
    """The zeros that busy nodes contradict; and those where the busy nodes are enough."""
    fleet, profile, settings = group.fleet.at(rounds), group.profile, group.settings
    zero = profile.near_zero(fleet.readings)
    held = group.held[1][:, rounds] & (fleet.readings != profile.ceiling[:, None])
    heard = consensus(fleet, ~zero & ~held)
    others = np.abs(heard.typical)
    # Meters scatter by their loads, not by noise, so no scatter makes one read zero.
    noise = settings.outlier * profile.scatter * (not group.fleet.metered)
    # Nor does scatter keep a node at zero for the whole log, however much showers differ.
    ever = (group.present & ~profile.near_zero(group.fleet.readings)).any(axis=1)
    busy = others >= np.maximum(settings.busy * profile.high, noise * ever[:, None])
    against = zero & busy & (heard.voters > 0)
    against &= np.abs(fleet.readings) <= settings.dead_share * others
    if fleet.predicted is not None:
        return against, against & (np.abs(fleet.predicted) > others / 2)
    share = heard.voters / (zero.sum(axis=0) + heard.voters)
    return against, against & (heard.voters >= 2) & (share >= settings.busy_share)
