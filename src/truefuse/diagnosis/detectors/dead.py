"""`dead`: a node reads about zero while others are busy. It needs witnesses, not a majority.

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
    zero = group.habits.near_zero(fleet.readings) & group.present
    # Only zeros that come in runs matter, and nothing contradicts those that all nodes share.
    paired, quiet = np.zeros(zero.shape, dtype=bool), zero | ~group.present
    paired[:, 1:] = quiet[:, :-1]
    paired[:, :-1] |= quiet[:, 1:]
    needed = np.flatnonzero((zero & paired).any(axis=0) & ~quiet.all(axis=0))
    if len(needed) < least:
        return
    contradicted, credible = np.zeros((2, *zero.shape), dtype=bool)
    contradicted[:, needed], credible[:, needed] = _contradicted(group, needed)
    spells = np.hstack([_spells(group, node, zero, contradicted) for node in range(len(zero))])
    spells = spells[:, stand_out(spells[0], spells[3], group.heard, settings)]
    for node, start, stop, _ in spells[:, spells[3] >= least].T.tolist():
        rounds = start + np.flatnonzero(group.present[node, start:stop])
        rows = np.flatnonzero(contradicted[node, rounds])
        # A lone witness may itself be wrong, night after night. It is believed once the node has
        # rested for longer than any ever does.
        length = np.ptp(rows) + 1
        unheard_of = length > settings.long_rest * group.habits.usual_rest
        unheard_of &= len(rows) >= max(2 * least, settings.witness_share * length)
        believed = unheard_of or credible[node, rounds].sum() >= least
        # Where nodes never rest, one that glides down to zero may only stand in a cold place.
        if not group.habits.usual_rest and np.ptp(fleet.readings[node, rounds]) > 0:
            before = fleet.readings[node, :start][group.present[node, :start]][-1:]
            believed &= not (np.abs(before) < settings.busy * group.habits.high).any()
        if believed and group.failed[node, start:stop].mean() < 0.5:
            yield Span(node, start, stop, "dead")


def _spells(group: Inspection, node: int, zero: Bools, contradicted: Bools) -> Ints:
    """The node's runs of zeros that others contradict, as node, start, stop and such rows."""
    present = np.flatnonzero(group.present[node] & contradicted[node].any())
    first, last = long_runs(zero[node, present], group.settings.episode_rows).T
    totals = np.append(0, np.cumsum(contradicted[node, present]))
    rows = totals[last] - totals[first]
    spells = np.array([np.full(len(rows), node), present[first], present[last - 1] + 1, rows])
    spells = spells[:, rows > 0]
    if group.fleet.metered:  # The load of a meter, such as a washing machine, may pause by itself.
        early = spells[3, spells[2] <= zero.shape[1] / 4]
        if len(early) >= group.settings.recurrences:
            return spells[:, spells[3] > group.settings.usual_runs * early.max()]
    return spells


def _contradicted(group: Inspection, rounds: Ints) -> tuple[Bools, Bools]:
    """The zeros that busy nodes contradict; and those where the busy nodes are enough."""
    fleet, habits, settings = group.fleet.at(rounds), group.habits, group.settings
    zero = habits.near_zero(fleet.readings)
    held = group.held[1][:, rounds] & (fleet.readings != habits.ceiling[:, None])
    heard = consensus(fleet, ~zero & ~held)
    others = np.abs(heard.typical)
    # Meters scatter by their loads, not by noise, so no scatter makes one read zero.
    noise = settings.outlier * habits.scatter * (not group.fleet.metered)
    # Nor does scatter keep a node at zero for the whole log, however much showers differ.
    ever = (group.present & ~habits.near_zero(group.fleet.readings)).any(axis=1)
    busy = others >= np.maximum(settings.busy * habits.high, noise * ever[:, None])
    against = zero & busy & (heard.voters > 0)
    against &= np.abs(fleet.readings) <= settings.dead_share * others
    if fleet.predicted is not None:
        return against, against & (np.abs(fleet.predicted) > others / 2)
    share = heard.voters / (zero.sum(axis=0) + heard.voters)
    return against, against & (heard.voters >= 2) & (share >= settings.witness_share)
