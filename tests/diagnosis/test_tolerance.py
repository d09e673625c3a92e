"""What a tolerance lies around, and the noise that a node must exceed it by."""

from dataclasses import replace
from types import SimpleNamespace as Stub

import numpy as np
import pytest
from small_fleets import (
    AT,
    ROOMS,
    add,
    inspected,
    noise,
    put,
)

from truefuse.diagnosis.detectors.tolerance import _distances, find_out_of_tolerance, held_to
from truefuse.diagnosis.findings import Span
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.owner import Owner, Renewal, Tolerance

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
WITHIN_ONE = Owner(Tolerance(1))


def test_a_failed_reading_is_neither_held_to_a_tolerance_nor_a_reference():
    stuck = [Span(1, 0, 100, "stuck")]
    assert (np.isnan(held_to(inspected(ROOMS[:2], stuck), 0)) == (AT < 100)).all()
    residuals, *_ = _distances(inspected(ROOMS, stuck, owner=WITHIN_ONE), 1)
    assert (np.isnan(residuals) == (AT < 100)).all()


@pytest.mark.parametrize(
    ("formula", "given", "angle", "wanted"),
    [
        (True, False, False, -10),
        (True, False, True, 350),
        (True, True, False, -5),
        (False, False, False, -5),
    ],
)
def test_the_typical_offset_counts_unless_only_a_formula_is_known(formula, given, angle, wanted):
    group = Stub(
        fleet=Fleet(np.zeros((3, 1)), np.zeros((3, 1)) if formula else None, angle),
        baseline=Stub(offset=np.full(3, 5), gain=np.ones(3), known=np.ones(3, dtype=bool)),
        comparison=Stub(shared=np.array([-10])),
        given=given,
        installed=[False],
        renewed=[False],
    )
    assert held_to(group, 0) == [wanted]


def test_the_noise_is_that_of_the_residuals_and_never_zero():
    def noise_of(readings, **profile):
        group = inspected(readings, owner=WITHIN_ONE)
        group.profile = replace(group.profile, resolution=np.zeros(5), **profile)
        return _distances(group, 0)[2]

    assert noise_of(add(noise(1))) == pytest.approx(1, rel=0.2)
    assert noise_of(ROOMS[[0] * 5], high=1e9) == pytest.approx(1)
    assert noise_of(ROOMS[[0] * 5], high=0) > 0


def test_one_absurd_reading_does_not_end_a_breach():
    spans = find_out_of_tolerance(inspected(put(-1e4, 240, 241, into=add(2)), owner=WITHIN_ONE))
    assert [span[:3] for span in spans] == [(0, 0, 480)]


def test_a_renewed_node_is_not_out_of_tolerance_from_the_start():
    owner = Owner(Tolerance(1), renewals={0: Renewal(0, 7)})
    (span,) = find_out_of_tolerance(inspected(add(3, 0, 100), owner=owner))
    assert (span.start, span.from_start) == (0, False)
