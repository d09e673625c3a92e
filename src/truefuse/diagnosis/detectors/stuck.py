"""`stuck`: a node repeats one value while it should move. It needs a witness, not a majority.

This is the CONSTANT fault of Sharma, Golubchik and Govindan, "Sensor faults: detection methods and
prevalence in real-world datasets" (ACM TOSN 6(3), 2010), with the other nodes as the evidence that
the quantity did move.
"""

from collections.abc import Iterator

import numpy as np

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.diagnosis.detectors.inspection import Inspection
from truefuse.diagnosis.detectors.routine import stand_out
from truefuse.diagnosis.findings import Span
from truefuse.diagnosis.statistics import long_runs, medians, quantiles, spaced

WITNESSES, GLANCES, PIECE_HOLDS = 16, 24, 2000  # nodes and rounds looked at, for each hold


def find_stuck(group: Inspection) -> Iterator[Span]:
    holds, habits, settings = group.held[0], group.habits, group.settings
    if habits.rest:
        # Zeros are left to `dead`, which needs witnesses. A node alone has only its own rests.
        resting = habits.near_zero(group.fleet.readings[holds[0], holds[1]])
        if group.fleet.alone:
            resting &= holds[3] < max(
                settings.restless_rows * habits.usual_rest, 2 * settings.mild_rows
            )
        holds = holds[:, ~resting]
    pieces = (holds[:, at : at + PIECE_HOLDS] for at in range(0, holds.shape[1], PIECE_HOLDS))
    stuck = np.hstack([holds[:, :0], *(piece[:, _are_stuck(group, *piece)] for piece in pieces)])
    stuck = stuck[:, stand_out(stuck[0], stuck[3], group.heard, settings)]
    for node, start, stop, _ in stuck.T.tolist():
        if not group.failed[node, start:stop].any():
            yield Span(node, start, stop, "stuck")


def find_frozen(group: Inspection) -> Iterator[Span]:
    """The witness is another channel of the node's own device."""
    if (frozen := group.fleet.frozen) is None:
        return
    readings = group.fleet.readings
    for node in np.flatnonzero(frozen.any(axis=1)).tolist():
        rounds = np.flatnonzero(frozen[node] & group.present[node] & ~group.failed[node])
        same = np.diff(readings[node, rounds]) == 0
        same &= np.diff(np.cumsum(~frozen[node])[rounds]) == 0
        for first, last in rounds[long_runs(same, group.settings.stuck_rows)].tolist():
            yield Span(node, first, last + 1, "stuck")


def _are_stuck(group: Inspection, node: Ints, start: Ints, stop: Ints, rows: Ints) -> Bools:
    fleet, habits, settings = group.fleet, group.habits, group.settings
    value, resolution = fleet.readings[node, start], habits.resolution[node]
    others = spaced(len(fleet.readings), WITNESSES)
    glances = spaced(1000 * GLANCES, GLANCES) / (1000 * GLANCES)
    rounds = start[:, None] + (glances * (stop - start)[:, None]).astype(np.int64)
    cells = others[:, None, None], rounds
    seen = fleet.less(fleet.readings[cells], value[:, None])
    seen[others[:, None] == node] = seen[group.failed[cells]] = np.nan
    reach = _reach(seen)
    movers = (reach > 0).sum(axis=0) / np.maximum((reach == reach).sum(axis=0), 1)
    moved = lively = quantiles(np.where(reach > 0, reach, np.nan).T, [0.25])[0]
    unheard_of = rows >= max(settings.restless_rows, settings.usual_runs * habits.longest_run)
    # Others that clip too bear out a spell at the ceiling, unless it outlasts any before.
    clips = (value == habits.ceiling[node]) & ~unheard_of
    level = medians(np.where(((reach > 0) | clips)[..., None], seen, np.nan).transpose(1, 2, 0))
    if fleet.predicted is not None:
        # A whole record that freezes still fits its formula, so then the others must say.
        own = fleet.predicted[node[:, None], rounds] - value[:, None]
        # Nor does the formula count where the others read that very value, as at a rated power.
        alike = medians(medians(np.abs(seen)).T) < _reach(own) * settings.dead_share
        told = (_reach(own) > 0) & ~alike
        moved, level = np.where(told, _reach(own), moved), np.where(told[:, None], own, level)
        movers = np.where(told & ((movers > 0) | (len(others) == 1)), 1, movers)

    left_behind = moved > settings.movement * (resolution + habits.scatter)
    restless = (habits.repeats[node] < settings.restless) & unheard_of
    lively = np.fmax(moved, lively) > settings.movement * resolution
    fine = habits.span > settings.fine_steps * resolution
    too_quiet = restless & (fine if fleet.alone else lively & (habits.scatter > resolution))
    wrong = left_behind | too_quiet
    # A node at a limit is saturated, until the others draw well back.
    margin = habits.limit_margin(settings)
    at_floor, at_ceiling = value == habits.floor[node], value == habits.ceiling[node]
    inward = np.where(at_floor[:, None], level, -level)
    inside = inward - np.fmax(np.fmin.reduce(inward, axis=1), 0)[:, None] > margin
    pinned = inside.mean(axis=1) >= np.maximum(settings.witness_share, settings.episode_rows / rows)
    wrong = np.where(at_floor | at_ceiling, pinned, wrong)
    # A single witness may be the one that is wrong.
    witnessed = (movers >= 0.5) & (((reach > 0).sum(axis=0) > 1) | (fleet.predicted is not None))
    return np.asarray(wrong & (witnessed | unheard_of & ((movers > 0) | fleet.alone)))


def _reach(seen: Floats) -> Floats:
    return np.asarray(np.subtract(*quantiles(seen, [0.95, 0.05])))
