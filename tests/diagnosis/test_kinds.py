"""Which kind of fault describes some wrong readings."""

import numpy as np
import pytest

from truefuse.diagnosis.kinds import _shift, describe
from truefuse.diagnosis.thresholds import DEFAULTS

AT = np.arange(200)
NOISE = np.random.default_rng(0).normal(0, 0.1, 200)
SIGNAL = 20 + 10 * np.sin(AT / 8)
STILL = 20 + 0.001 * SIGNAL
DAYLIGHT = 30 * np.maximum(np.sin(AT / 8), 0) + 0.01
FIFTH = AT % 5 == 0

# The expected readings, the readings, and the fault's kind, size and share of the rows.
CASES = {
    "zero in some rows": (SIGNAL, (SIGNAL + NOISE) * ~FIFTH, ("dead", 0, 0.2)),
    "held": (SIGNAL, np.full(200, 50), ("stuck", 50, 1)),
    "held, as all is within the noise": (20 + SIGNAL / 100, np.full(200, 21), ("offset", 0.8, 1)),
    "held, but far beyond any motion": (20 + SIGNAL / 20, np.full(200, 81), ("offset", 60, 1)),
    "two rows alike": (SIGNAL[[0, 4]], np.full(2, 60), ("offset", 40, 1)),
    "an offset in some rows": (SIGNAL, SIGNAL + NOISE + 3 * FIFTH, ("offset", 3, 0.2)),
    "an offset within the noise": (SIGNAL, SIGNAL + NOISE + 0.2, ("offset", 0.2, 1)),
    "a gain": (SIGNAL, 1.2 * SIGNAL + NOISE, ("gain", 0.2, 1)),
    "a gain of a signed signal": (SIGNAL - 20, 1.2 * (SIGNAL - 20) + NOISE, ("gain", 0.2, 1)),
    "a gain, mostly at night": (DAYLIGHT, 0.8 * DAYLIGHT + NOISE, ("gain", -0.2, 1)),
    "a gain of a level that hardly varies": (
        1000 + SIGNAL,
        1.1 * (1000 + SIGNAL),
        ("offset", 102, 1),
    ),
    "an offset from zero": (0 * SIGNAL, 2 + NOISE, ("offset", 2, 1)),
    "noise": (SIGNAL, SIGNAL + 10 * NOISE, ("noisy", 1, 1)),
    "spikes": (SIGNAL, SIGNAL + NOISE + 4 * FIFTH * (-1) ** AT, ("noisy", 4, 0.2)),
}


def described(expected, readings, angle=False):
    noise = np.full(len(expected), 0.1)
    with np.errstate(all="ignore"):
        return describe(readings * 1.0, readings - expected, noise, angle, DEFAULTS)


@pytest.mark.parametrize("case", CASES)
def test_the_kind_its_size_and_its_share_of_the_rows(case):
    expected, readings, (kind, size, share) = CASES[case]
    fault = described(expected, readings)
    assert fault.kind == kind
    assert (fault.size, fault.share) == pytest.approx((size, share), rel=0.15)


def test_an_angle_has_neither_a_zero_nor_a_gain():
    assert described(SIGNAL, 0 * SIGNAL, angle=True).kind == "stuck"
    assert described(SIGNAL, 1.2 * SIGNAL, angle=True).kind == "offset"
    assert described(STILL - 30, STILL, angle=True).expected == pytest.approx(350, abs=0.1)
    assert described(STILL - 30, STILL).expected == pytest.approx(-10, abs=0.1)


def test_a_misfit_takes_each_row_as_shifted_or_sound_and_bounds_a_spike():
    residuals, ones = np.array([5.0, 5, 5, 0, 0, -1000]), np.ones(6)
    assert _shift(residuals, ones, ones, np.arange(3), DEFAULTS) == (5, 0.5, DEFAULTS.largest)


def test_a_gain_is_measured_only_where_something_is_expected():
    expected, ones = np.array([10, 10, 10, 1, 1, 1]), np.ones(6)
    residuals = expected * np.array([0.5, 0.5, 0, 0.5, 0.5, 0.5])
    assert _shift(residuals, expected, ones, np.arange(2), DEFAULTS).share == pytest.approx(2 / 3)
    assert _shift(residuals, 0 * expected, ones, np.arange(2), DEFAULTS) == (0, 0, np.inf)
