"""Nodes that were far from their peers from the first row, and so have no sound past."""

from collections.abc import Iterator

import numpy as np

from truefuse.diagnosis.detectors.inspection import Inspection
from truefuse.diagnosis.findings import Span
from truefuse.diagnosis.learnt.distances import Distances, among_several
from truefuse.diagnosis.statistics import quantile


def find_apart(group: Inspection) -> Iterator[Span]:
    """A node that stays with one peer is at most suspect, unless a formula says what is right."""
    settings, baseline = group.settings, group.baseline
    distances = Distances(baseline, group.fleet.angle, settings)
    if distances.peers < 2:
        return
    wander, to_majority = quantile(distances.wander, default=0.0), distances.to_majority
    usual = max(quantile(to_majority), wander)
    # A few nodes say little about how sound ones differ: they may agree closely by chance.
    by_chance = max(settings.chance ** (-1 / (distances.peers - 1)), settings.sure_distance)
    least = settings.calibration * baseline.spread / distances.peers
    if group.fleet.predicted is not None:
        least = min(least, by_chance * usual)
    noise = baseline.usual_noise * np.sqrt(1 + 2 * settings.learning_rounds / len(group.sample))
    least = max(least, settings.off / 2 * noise, 2 * quantile(group.profile.resolution))
    if group.fleet.predicted is None:
        least = max(least, settings.close * baseline.spread)
        nearest = distances.nearest
        far = nearest / np.where(
            distances.in_one_place, max(quantile(nearest), wander), distances.usual
        )
    else:
        nearest, far = to_majority, to_majority / usual
    differs = (far > settings.suspect_distance) & (nearest > least)
    differs |= (to_majority > settings.sure_distance * usual) & (to_majority > least)
    follows = (baseline.gain > settings.follows[0]) & (baseline.gain < settings.follows[1])
    if (group.capacity != 1).any():
        differs &= ~follows
    # So does one that follows the signal far less than its close peers do, or far more.
    gains = np.abs(np.log(baseline.gain.clip(min=np.finfo(float).tiny)))
    odd = max(
        np.log(settings.group_amplitude), settings.suspect_distance * among_several(gains, settings)
    )
    differs |= (gains > odd) & (distances.usual <= distances.closeness)
    sure = (far > settings.sure_distance) & (nearest > least) & distances.in_one_place
    sure &= (
        np.abs(baseline.gain) > settings.follows[0]
    )  # one that hardly moves may measure something else
    if group.fleet.predicted is None:
        # A height or a depth explains a modest offset, unless most others agree beyond chance.
        modest = (nearest <= baseline.spread) & (gains <= np.log(settings.larger))
        sure &= ~modest | (far > by_chance) & (usual <= distances.closeness)
    for node in np.flatnonzero(differs & baseline.known & ~group.installed).tolist():
        yield Span(node, 0, group.usable.shape[1], sure=bool(sure[node]), from_start=True)
