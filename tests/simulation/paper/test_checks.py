import json
import math

import numpy as np
import pytest

from truefuse.simulation.paper.checks import Check, Claim
from truefuse.simulation.results.gaps import Gap, paired_gap


def check(*gaps, side="below"):
    return Check("It", side, 0, {f"case {n}": Gap(*gap) for n, gap in enumerate(gaps)})


def test_paired_intervals_cover_the_true_gap_as_often_as_they_claim():
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(1000):
        shared = rng.gamma(4, size=100)
        gap = paired_gap(2 * shared * rng.gamma(20, size=100), shared * rng.gamma(20, size=100))
        covered += gap.low < 10 * math.log10(2) < gap.high
    assert 925 <= covered <= 970


def test_pairing_removes_what_the_runs_share():
    runs = np.random.default_rng(1).exponential(size=50)
    assert paired_gap(10 * runs, runs) == pytest.approx((10, 10, 10))


@pytest.mark.parametrize(
    ("gaps", "verdict"),
    [
        ([(-2, -3, -1)], "holds"),
        ([(-1, -3, 1)], "undecided"),
        ([(2, 1, 3)], "fails"),
        ([(0, 0, 0)], "fails"),
        ([(-1, -1.5, -0.5), (-2, -5, 1)], "undecided"),
        ([(-2, -3, -1), (2, 1, 3)], "fails"),
    ],
)
def test_a_check_needs_every_interval_on_its_side(gaps, verdict):
    assert check(*gaps).verdict == verdict
    mirrored = [(-value, -high, -low) for value, low, high in gaps]
    assert check(*mirrored, side="above").verdict == verdict


def test_a_claim_is_as_weak_as_its_weakest_check():
    holds, undecided, fails = check((-2, -3, -1)), check((0, -1, 1)), check((2, 1, 3))
    assert Claim("", (holds, holds)).holds
    assert not Claim("", (holds, undecided)).holds
    assert Claim("", (undecided, fails, holds)).verdict == "fails"


def test_a_method_that_overflowed_loses_and_its_figures_are_null():
    fine, broken = np.array([1.0, 2.0]), np.array([math.nan, math.inf])
    assert check(paired_gap(fine, broken)).verdict == "holds"
    assert check(paired_gap(broken, fine)).verdict == "fails"
    assert check(paired_gap(broken, broken)).verdict == "fails"
    summary = json.dumps(check(paired_gap(fine, broken)).summary(), allow_nan=False)
    assert json.loads(summary)["measured_db"] is None
