"""Nodes that were far from their peers from the first row, and so have no sound past."""

from collections.abc import Iterator

import numpy as np

from truefuse.diagnosis.distances import Distances, among_several
from truefuse.diagnosis.findings import Span
from truefuse.diagnosis.statistics import quantile
from truefuse.diagnosis.survey import Survey


def find_apart(survey: Survey) -> Iterator[Span]:
    """A node that stays with its twin is at most suspect, unless a formula says what is right."""
    settings, baseline = survey.settings, survey.baseline
    distances = Distances(baseline, survey.fleet.angle, settings)
    if distances.peers < 2:
        return
    wander, to_majority = quantile(distances.wander, default=0.0), distances.to_majority
    usual = max(quantile(to_majority), wander)
    # A few nodes say little about how sound ones differ: they may agree closely by chance.
    luck = max(settings.chance ** (-1 / (distances.peers - 1)), settings.sure_distance)
    least = min(settings.calibration * baseline.spread / distances.peers, luck * usual)
    noise = baseline.usual_noise * np.sqrt(1 + 2 * settings.learning_rounds / len(survey.sample))
    least = max(least, settings.off / 2 * noise, 2 * quantile(survey.habits.resolution))
    if survey.fleet.predicted is None:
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
    if (survey.capacity != 1).any():
        differs &= ~follows
    # So does one that follows the signal far less than its peers do, or far more.
    gains = np.abs(np.log(np.maximum(baseline.gain, settings.chance)))
    differs |= gains > max(
        np.log(settings.group_swing), settings.suspect_distance * among_several(gains, settings)
    )
    sure = (far > settings.sure_distance) & (nearest > least) & distances.in_one_place
    sure &= baseline.gain > settings.follows[0]  # one that hardly moves may measure something else
    for node in np.flatnonzero(differs & baseline.known & ~survey.installed).tolist():
        yield Span(node, 0, survey.usable.shape[1], sure=bool(sure[node]), innate=True)
