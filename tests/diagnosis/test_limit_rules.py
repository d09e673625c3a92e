"""When a reading outside the owner's limits begins and ends an excursion."""

import numpy as np
import pytest

from truefuse.diagnosis.detectors.limits import find_excursions
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.owner import Limits, Owner
from truefuse.diagnosis.thresholds import DEFAULTS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize(
    ("readings", "wanted"),
    [
        ([9, 9, 9, 9, 0, 0], [([0, 1, 2, 3], True)]),
        ([9] * 4 + [0] * 5 + [9], [([0, 1, 2, 3], False)]),
    ],
    ids=["back for two rows", "a spike after it has ended"],
)
def test_an_excursion_ends_at_its_last_reading_that_was_held_outside(readings, wanted):
    fleet, paused = Fleet(np.array([readings]) * 1.0), np.zeros((1, len(readings)), dtype=bool)
    found = find_excursions(fleet, Owner(limits=Limits(high=5)), paused, DEFAULTS)
    assert [(e.rounds.tolist(), e.ongoing) for e in found] == wanted
