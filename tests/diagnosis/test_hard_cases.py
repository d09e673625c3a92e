"""Simulated fleets with a known fault, or none, that are judged rightly only with all the rules.

A random search found each case: it goes wrong when a certain rule is removed. Many lie near the
limit of what can be detected. So if a change of the statistics fails a few of them, let
`python -m benchmarks check_real` decide whether the change is good.
"""

import numpy as np
import pytest
from fleets import NOISE, examine, half_hours, inverters, named, thermometers, wander

# Each trait changes sound readings `y`, of (nodes, rounds).
TRAITS = {
    "calibrated": lambda y, rng: y * rng.normal(1, 0.02, (len(y), 1)),
    "apart": lambda y, rng: y + rng.normal(0, 0.7, (len(y), 1)),
    "wandering": lambda y, rng: y + 0.15 * wander(rng, y.shape, 0.97),
    "paired": lambda y, rng: y + 0.4 * wander(rng, y.shape, 0.95)[np.arange(len(y)) // 2],
    "uneven": lambda y, rng: y + rng.exponential(0.06, (len(y), 1)) * rng.normal(size=y.shape),
    "spiky": lambda y, rng: y + 0.04 * rng.standard_t(1.5, y.shape),
    "stormy": lambda y, rng: y + rng.normal(0, 0.4, y.shape) * (wander(rng, y.shape[1], 0.98) > 1),
    "warming": lambda y, rng: y + np.linspace(0, 12, y.shape[1]),
    "signed": lambda y, rng: y - y.mean(),
    "coarse": lambda y, rng: np.round(2 * y) / 2,
    "lossy": lambda y, rng: np.where(rng.random(y.shape) < 0.2, np.nan, y),
    "thinning": lambda y, rng: np.vstack(
        [
            y[:-1],
            np.where(np.arange(y.shape[1]) < rng.uniform(0.1, 0.7) * y.shape[1], y[-1], np.nan),
        ]
    ),
}
SIGNALS = {
    "rooms": thermometers,
    "still": lambda nodes, rounds, seed: thermometers(nodes, rounds, seed, swing=0.1),
    "panels": lambda nodes, rounds, seed: inverters(nodes, rounds, seed) / 8,
}
# The error that a fault adds, in units of its size. `at` is the share of its time that has passed.
FAULTS = {
    "step": lambda y, at, rng: np.ones(y.shape),
    "drift": lambda y, at, rng: 2 * at,
    "gain": lambda y, at, rng: -y / np.nanmean(np.abs(y)),
    "noise": lambda y, at, rng: rng.normal(size=y.shape),
}


def judged(fleet, nodes, rounds, seed, fault=None, size=0, start=0, spoilt=1):
    """`fleet` is a signal, any traits, and `known` if a baseline or a `formula` is at hand."""
    signal, *traits = fleet.split()
    rng, learnt = np.random.default_rng(seed), 400 * ("known" in traits)
    y = SIGNALS[signal](nodes + 1, learnt + rounds, seed)
    y, spare, at_work = y[1:], y[0], y[1:] != 0
    for trait in filter(TRAITS.get, traits):
        y = TRAITS[trait](y, rng) * at_work
    if fault:
        late = np.s_[:spoilt, learnt + start :]
        error = FAULTS[fault](y[late], np.linspace(0, 1, rounds - start), rng)
        y[late] += size * NOISE * error * at_work[late]

    def part(columns, baseline=None):
        predicted = np.broadcast_to(spare, y.shape)[:, columns] if "formula" in traits else None
        return examine(y[:, columns], baseline, predicted=predicted, **half_hours(y[:, columns]))

    return part(np.s_[learnt:], part(np.s_[:learnt]).baseline if learnt else None)


def wrong_values(found):
    return {node for node in named(found) if found.verdicts[node].cause.fault.kind != "silent"}


# The fleet, its nodes, rounds and seed.
SOUND = [
    ("panels spiky", 12, 300, 61),
    ("panels stormy thinning", 12, 300, 46),
    ("panels wandering formula", 8, 300, 62),
    ("rooms calibrated uneven spiky known", 12, 120, 12),
    ("rooms spiky", 3, 600, 74),
    ("rooms uneven known", 8, 120, 78),
    ("rooms wandering paired uneven known", 8, 300, 80),
    ("still calibrated wandering coarse", 4, 600, 25),
    ("still paired warming lossy", 6, 300, 87),
    ("still signed known", 6, 600, 15),
    ("still spiky formula", 8, 600, 21),
    ("still wandering", 3, 600, 92),
    ("still wandering uneven", 2, 300, 53),
]
# The same; the fault, its size in deviations of the noise, and its start; how many nodes have it.
FAULTY = [
    ("panels spiky lossy", 8, 300, 6, "step", 5, 0, 1),
    ("panels uneven lossy", 3, 300, 43, "gain", 2, 90, 1),
    ("panels wandering spiky", 3, 300, 63, "gain", 8, 90, 1),
    ("rooms", 3, 600, 37, "step", 2, 300, 1),
    ("rooms", 5, 300, 72, "gain", 3, 90, 1),
    ("rooms apart", 3, 600, 37, "gain", 15, 180, 1),
    ("rooms calibrated", 3, 300, 41, "step", 3, 90, 1),
    ("rooms calibrated", 4, 600, 45, "noise", 8, 540, 1),
    ("rooms calibrated stormy lossy formula", 8, 120, 41, "step", 8, 60, 2),
    ("rooms calibrated wandering", 5, 300, 98, "step", 8, 270, 1),
    ("rooms coarse lossy formula", 12, 600, 87, "noise", 8, 420, 1),
    ("rooms known", 6, 600, 47, "step", 2, 0, 1),
    ("rooms signed", 5, 600, 12, "step", 8, 300, 2),
    ("rooms spiky warming", 3, 600, 40, "step", 30, 60, 1),
    ("rooms stormy coarse thinning", 3, 60, 70, "gain", 15, 18, 1),
    ("rooms uneven formula", 4, 120, 5, "gain", 15, 0, 1),
    ("rooms wandering uneven", 5, 120, 88, "step", 8, 0, 1),
    ("still apart lossy", 5, 300, 76, "gain", 5, 210, 1),
    ("still apart wandering signed known", 5, 300, 62, "step", 30, 270, 1),
    ("still calibrated uneven known", 6, 600, 54, "gain", 15, 420, 2),
    ("still coarse", 3, 600, 28, "drift", 2, 540, 1),
    ("still known", 4, 120, 85, "step", 2, 0, 1),
    ("still paired uneven", 4, 300, 7, "step", 15, 270, 1),
    ("still thinning", 2, 600, 18, "gain", 30, 180, 1),
]


@pytest.mark.parametrize("case", SOUND, ids=str)
def test_a_sound_fleet_has_no_episode(case):
    found = judged(*case)
    assert {episode.fault.kind for episode in found.episodes} <= {"silent"}
    assert not found.groups.any()


@pytest.mark.parametrize("case", FAULTY, ids=str)
def test_just_the_spoilt_nodes_are_faulty_and_since_the_right_time(case):
    *_, fault, _, start, spoilt = case
    found = judged(*case)
    assert wrong_values(found) == set(range(spoilt))
    for verdict in found.verdicts[:spoilt]:
        assert verdict.verdict == "faulty"
        assert verdict.since == pytest.approx(start, abs=40 if fault == "drift" else 8)
        assert (verdict.cause.fault.kind == "drift") == (fault == "drift")
