"""Each rule has a case that is judged rightly with it, and wrongly without it."""

from dataclasses import replace

import numpy as np
import pytest
from fleets import DAY, faults, half_hours, home, inverters, named, thermometers, wander

from truefuse.diagnosis.detectors.tolerance import find_out_of_tolerance
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.diagnosis.whole import DETECTORS, diagnose

AT, RNG = np.arange(1200), np.random.default_rng


def second(change, fleet=thermometers, **more):
    y = fleet()
    y[1] = change(y[1])
    return Fleet(y, **more)


def dated(y):
    return Fleet(y, **half_hours(y))


def impossible():
    mask = np.outer(np.arange(5) == 1, AT > 900)
    return second(lambda y: y, predicted=thermometers(1).repeat(5, axis=0), impossible=mask)


DETECTED = {
    "find_impossible": impossible,
    "find_dead": lambda: Fleet(
        inverters() * ((np.arange(6) > 3)[:, None] | (np.arange(1440) < 960))
    ),
    "find_stuck": lambda: second(
        lambda y: np.where(AT > 1180, y[1180], y), lambda: thermometers(swing=0)
    ),
    "find_frozen": lambda: second(
        lambda y: np.where(AT > 1190, y[1190], y),
        lambda: thermometers(swing=0).round(1),
        frozen=np.outer(np.arange(5) == 1, AT >= 1190),
    ),
    "find_silent": lambda: second(lambda y: np.where(AT > 900, np.nan, y)),
    "find_noisy": lambda: second(lambda y: y + RNG(1).normal(0, 0.4, 1200)),
    "find_changes": lambda: second(lambda y: y + 0.25 * (AT > 600)),
    "find_departures": lambda: second(lambda y: y + 2 * (AT > 1190)),
    "find_apart": lambda: second(lambda y: y + 3),
}


@pytest.mark.parametrize(
    "detector", [d for d in DETECTORS if d is not find_out_of_tolerance], ids=lambda d: d.__name__
)
def test_a_detector(detector):
    fleet, others = DETECTED[detector.__name__](), [d for d in DETECTORS if d is not detector]
    assert 1 in faults(diagnose(fleet))
    assert 1 not in faults(diagnose(fleet, detectors=others))


def a_warmer_room():
    y = home(10 * DAY)[:5]
    y[1, 6 * DAY :] += 1.2
    return dated(y)


def a_shared_shadow():
    y, shadow = thermometers(7, 4000), 0.2 * wander(RNG(0), 4000, 0.95)
    shadow[3990:] = 4
    y[:2] -= shadow
    return Fleet(y)


def heavy_tails():
    rng = RNG(0)
    y = thermometers(6) + 0.1 * np.repeat(rng.standard_t(1.5, (6, 300)), 4, axis=1)
    y[1, -5:] += 2
    return Fleet(y)


def the_morning_sun():
    y = thermometers(rounds=300, swing=0, offsets=0.02)
    y[1, 200:] += np.linspace(0, 1.5, 100)
    return Fleet(y, times=120.0 * np.arange(300), dated=True)


def modules_that_part():
    y = thermometers(60)
    y[:6, 600:] += np.linspace(0.19, 0.24, 6)[:, None]
    return Fleet(y)


def a_panel_that_faces_east():
    return second(lambda y: y * (1 + 0.3 * np.cos(2 * np.pi * np.arange(1440) / DAY)), inverters)


def test_three_that_differ_by_chance_are_not_even_suspect():
    fleet = Fleet(thermometers(3, offsets=0) + np.array([[0], [0.03], [0.6]]))
    assert not named(diagnose(fleet))
    assert named(diagnose(fleet, settings=replace(DEFAULTS, calibration=0))) == {2}


SOUND = [
    (a_warmer_room, {"place": 0}),
    (a_shared_shadow, {"weight_error": 0}),
    (heavy_tails, {"tail_decades": 0}),
    (the_morning_sun, {"early": 0}),
    (modules_that_part, {"several": 1e9}),
    (a_panel_that_faces_east, {"white": 0}),
]


@pytest.mark.parametrize(("case", "without"), SOUND, ids=[case.__name__ for case, _ in SOUND])
def test_a_rule_that_spares_a_sound_node(case, without):
    assert not faults(diagnose(case()))
    assert faults(diagnose(case(), settings=replace(DEFAULTS, **without)))


def a_step_among_wide_calibrations():
    return second(lambda y: y + 0.5 * (AT > 600), lambda: thermometers(offsets=0.8))


def a_fault_that_pauses_at_the_end():
    return second(lambda y: y + 3 * ((AT > 900) & (AT < 1170) & (AT % 40 < 6)))


WRONG = [
    (a_step_among_wide_calibrations, {"cycle": np.nan}),
    (a_fault_that_pauses_at_the_end, {"recurring": 1}),
]


@pytest.mark.parametrize(("case", "without"), WRONG, ids=[case.__name__ for case, _ in WRONG])
def test_a_rule_that_finds_a_fault(case, without):
    assert list(faults(diagnose(case()))) == [1]
    assert not faults(diagnose(case(), settings=replace(DEFAULTS, **without)))


def test_since_is_the_start_of_the_trouble():
    on_and_off = (AT >= 400) & ((AT >= 900) | (AT % 100 < 60))
    assert diagnose(second(lambda y: np.where(on_and_off, 0, y))).verdicts[1].since == 400
    long_ago = (AT >= 900) | (AT // 10 == 30)
    assert diagnose(second(lambda y: np.where(long_ago, 0, y))).verdicts[1].since == 900


@pytest.mark.parametrize("start", [150, 400])
def test_a_fault_over_most_of_the_log_is_dated_from_its_start(start):
    offset = second(lambda y: y + (start <= AT))
    gain = second(lambda y: y * np.where(np.arange(1440) >= start // DAY * DAY, 0.85, 1), inverters)
    assert diagnose(offset).verdicts[1].since == start
    assert diagnose(gain).verdicts[1].since == pytest.approx(start // DAY * DAY, abs=3)


def test_a_drift_is_described_by_how_far_it_went():
    course = np.interp(AT, [300, 1000, 1150, 1200], [0, 4, 4, 1])
    assert diagnose(second(lambda y: y + course)).verdicts[1].cause.fault[:2] == (
        "drift",
        pytest.approx(4, abs=0.3),
    )
