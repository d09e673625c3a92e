"""Each reading beside what its peers predict of it."""

from typing import Any, NamedTuple

import numpy as np

from truefuse.common.arrays import Bools, Floats
from truefuse.common.threads import map_on_threads
from truefuse.diagnosis.fleet import PIECE_CELLS, Consensus, Fleet, consensus
from truefuse.diagnosis.learnt.baseline import GroupBaseline
from truefuse.diagnosis.learnt.peers import PEERS
from truefuse.diagnosis.thresholds import Thresholds

LARGEST = 1e30  # of a z-score, in single precision


class Calibrated(NamedTuple):
    """Arrays are (nodes, rounds)."""

    agreed: Consensus
    level: Floats  # of the signal; an angle has none, and so no gain
    line: Floats  # what each node reads when the typical one reads that
    deviations: Floats  # from it; NaN where no other node or formula can be compared


def calibrate(
    fleet: Fleet, offset: Floats, gain: Floats, voting: Bools, settings: Thresholds
) -> Calibrated:
    follows = (gain > settings.follows[0]) & (gain < settings.follows[1])
    voting = voting & follows[:, None]
    agreed = consensus(fleet.calibrated(offset, gain), voting)
    if fleet.alone:
        agreed = agreed._replace(shared=np.zeros(len(agreed.shared)))
    typical = agreed.typical
    line = offset[:, None] + gain[:, None] * typical
    deviations = fleet.less(fleet.readings, line)
    if fleet.predicted is None and not fleet.alone:
        deviations[agreed.voters - voting < 1] = np.nan
    level = np.broadcast_to(0.0, typical.shape) if fleet.angle else typical
    return Calibrated(agreed, level, line, deviations)


class Comparison(NamedTuple):
    """Arrays are (nodes, rounds)."""

    expected: Floats
    scores: Floats  # z-scores; NaN where nothing can be compared
    shared: Floats  # by round, as in `Consensus`


def compare(
    fleet: Fleet, baseline: GroupBaseline, voting: Bools, settings: Thresholds
) -> Comparison:
    nodes, rounds = fleet.readings.shape
    expected, shared = np.empty((nodes, rounds)), np.empty(rounds)
    scores: Any = np.empty((nodes, rounds), dtype=np.float32)
    step = max(PIECE_CELLS // nodes, 1)

    def fill(start: int) -> None:
        piece = slice(start, start + step)
        part = calibrate(
            fleet.at(piece), baseline.offset, baseline.gain, voting[:, piece], settings
        )
        level = part.level[:1] if fleet.predicted is None else part.level
        noise = baseline.noise_at(level, settings) * baseline.own_noise[:, None]
        predicted, inflation = _from_sound_peers(
            part.deviations, voting[:, piece], noise, baseline, settings
        )
        expected[:, piece], shared[piece] = part.line + predicted, part.agreed.shared
        scores[:, piece] = _scores(part.deviations, predicted, noise * inflation, settings)

    map_on_threads(fill, range(0, rounds, step))
    if fleet.angle:
        expected %= 360
    for limit, beyond in (baseline.profile.floor, np.fmax), (baseline.profile.ceiling, np.fmin):
        if np.isfinite(limit).any():
            beyond(expected, limit[:, None], out=expected, where=expected == expected)
    return Comparison(expected, scores, shared)


def _scores(deviations: Floats, predicted: Floats, noise: Floats, settings: Thresholds) -> Floats:
    shared = np.sqrt(np.fmax(deviations * predicted, 0))
    noise = np.maximum(noise, settings.weight_error * shared)
    return np.asarray(((deviations - predicted) / noise).clip(-LARGEST, LARGEST))


def _from_sound_peers(
    deviations: Floats, voting: Bools, noise: Floats, baseline: GroupBaseline, settings: Thresholds
) -> tuple[Floats, Floats]:
    """A wrong reading also biases its peers. So in each round the worst among its peers is set
    aside, again and again: Baarda's data snooping (Netherlands Geodetic Commission, 1968)."""
    peers, trusted = baseline.peers, voting & (deviations == deviations)
    predicted, inflation = peers.predict(deviations, trusted)
    scale = np.sqrt(peers.covariance[:, -1:, -1]) + baseline.usual_noise
    rounds = np.arange(deviations.shape[1])
    for _ in range(PEERS if (peers.index >= 0).any() else 0):
        own = deviations[:, rounds]
        scores = np.abs(
            _scores(own, predicted[:, rounds], (noise * inflation)[:, rounds], settings)
        )
        off = trusted[:, rounds] & (scores > max(settings.off, baseline.extreme / 2))
        some = off.any(axis=0) & (trusted[:, rounds].sum(axis=0) > 2)
        if not some.any():
            break
        # A node that is only biased by a peer still agrees with the median.
        strength = np.where(off, scores * np.abs(own) / scale, 0)[:, some]
        rounds = rounds[some]
        trusted[:, rounds] &= ~peers.strongest(strength)
        predicted[:, rounds], inflation[:, rounds] = peers.predict(own[:, some], trusted[:, rounds])
    return predicted, inflation
