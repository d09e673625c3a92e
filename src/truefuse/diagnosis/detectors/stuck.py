"""`stuck`: a node repeats one value while it should move. One peer that moves can show it.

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

SAMPLED_NODES, SAMPLED_ROUNDS, PIECE_HOLDS = 16, 24, 2000  # the first two are for each hold
# Times an unprecedented run shows a node to be stuck even if it often repeats, as a thermometer
# with steps of 0.1 does. Sound probes deep in the soil, among quicker ones, come to nearly 6.
BEYOND_COARSE = 8


def find_stuck(group: Inspection) -> Iterator[Span]:
    holds, profile, settings = group.held[0], group.profile, group.settings
    if profile.rest:
        # Zeros are left to `dead`, which needs busy peers. A node alone has only its own rests.
        resting = profile.near_zero(group.fleet.readings[holds[0], holds[1]])
        if group.fleet.alone:
            resting &= holds[3] < max(
                settings.improbable_run * profile.usual_rest, 2 * settings.mild_rows
            )
        holds = holds[:, ~resting]
    pieces = (holds[:, at : at + PIECE_HOLDS] for at in range(0, holds.shape[1], PIECE_HOLDS))
    stuck = np.hstack([holds[:, :0], *(piece[:, _are_stuck(group, *piece)] for piece in pieces)])
    stuck = stuck[:, stand_out(stuck[0], stuck[3], group.heard, settings)]
    for node, start, stop, _ in stuck.T.tolist():
        if not group.failed[node, start:stop].any():
            yield Span(node, start, stop, "stuck")


def find_frozen(group: Inspection) -> Iterator[Span]:
    """Repeats in which the other channels of the node's own device repeat too."""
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
    fleet, profile, settings = group.fleet, group.profile, group.settings
    value, resolution = fleet.readings[node, start], profile.resolution[node]
    others = spaced(len(fleet.readings), SAMPLED_NODES)
    shares = spaced(1000 * SAMPLED_ROUNDS, SAMPLED_ROUNDS) / (1000 * SAMPLED_ROUNDS)
    rounds = start[:, None] + (shares * (stop - start)[:, None]).astype(np.int64)
    cells = others[:, None, None], rounds
    seen = fleet.less(fleet.readings[cells], value[:, None])
    seen[others[:, None] == node] = seen[group.failed[cells]] = np.nan
    reach = _reach(seen)
    movers = (reach > 0).sum(axis=0) / np.maximum((reach == reach).sum(axis=0), 1)
    moved = peers_move = quantiles(np.where(reach > 0, reach, np.nan).T, [0.25])[0]
    precedent = max(settings.improbable_run, settings.usual_runs * profile.longest_run)
    unprecedented = rows >= precedent
    # Others that clip too confirm a run at the ceiling, unless it outlasts any before.
    clips = (value == profile.ceiling[node]) & ~unprecedented
    level = medians(np.where(((reach > 0) | clips)[..., None], seen, np.nan).transpose(1, 2, 0))
    if fleet.predicted is not None:
        # A whole record that freezes still fits its formula, so then the others must say.
        own = fleet.predicted[node[:, None], rounds] - value[:, None]
        # Nor does the formula count where the others read that very value, as at a rated power.
        alike = medians(medians(np.abs(seen)).T) < _reach(own) * settings.dead_share
        by_formula = (_reach(own) > 0) & ~alike
        moved = np.where(by_formula, _reach(own), moved)
        level = np.where(by_formula[:, None], own, level)
        movers = np.where(by_formula & ((movers > 0) | (len(others) == 1)), 1, movers)

    not_following = moved > settings.movement * (resolution + profile.scatter)
    rare_repeats = (profile.repeats[node] < settings.rare_repeats) & unprecedented
    far_too_long = (rows >= BEYOND_COARSE * precedent) & (not fleet.alone)
    peers_move = np.fmax(moved, peers_move) > settings.movement * resolution
    fine = profile.span > settings.fine_steps * resolution
    too_quiet = (rare_repeats | far_too_long) & (
        fine if fleet.alone else peers_move & (profile.scatter > resolution)
    )
    wrong = not_following | too_quiet
    # A node at a limit is saturated, until the others draw well back.
    margin = profile.limit_margin(settings)
    at_floor, at_ceiling = value == profile.floor[node], value == profile.ceiling[node]
    inward = np.where(at_floor[:, None], level, -level)
    inside = inward - np.fmax(np.fmin.reduce(inward, axis=1), 0)[:, None] > margin
    pinned = inside.mean(axis=1) >= np.maximum(settings.busy_share, settings.episode_rows / rows)
    wrong = np.where(at_floor | at_ceiling, pinned, wrong)
    # A single moving peer may be the one that is wrong.
    corroborated = (movers >= 0.5) & (((reach > 0).sum(axis=0) > 1) | (fleet.predicted is not None))
    return np.asarray(wrong & (corroborated | unprecedented & ((movers > 0) | fleet.alone)))


def _reach(seen: Floats) -> Floats:
    return np.asarray(np.subtract(*quantiles(seen, [0.95, 0.05])))
