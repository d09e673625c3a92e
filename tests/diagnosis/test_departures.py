"""Episodes in a series of z-scores."""

from types import SimpleNamespace as Stub

import numpy as np
import pytest
from small_fleets import AT, NAN, add, inspected, put

from truefuse.diagnosis.detectors.departures import (
    _block_means,
    _clusters,
    _intervals,
    _shared_scatter,
    find_departures,
)
from truefuse.diagnosis.findings import Span
from truefuse.diagnosis.thresholds import DEFAULTS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
MILD = 96, 224, 2
# The parts of the series that are not zero, the z-score that is off, and the episodes.
INTERVALS = {
    "from the first row": ([(0, 128, 2)], 3, [(0, 128)]),
    "after a shift that was too short": ([(0, 64, 2), MILD], 3, [(96, 224)]),
    "with a spike the other way": ([MILD, (120, 121, -100)], 3, [(96, 224)]),
    "after a spike": ([MILD, (70, 71, 100)], 3, [(96, 224)]),
    "far below what is off": ([MILD], 6, [(96, 224)]),
    "the mild end of a gross one": ([(96, 224, 10), (224, 250, 2)], 3, [(96, 250)]),
}


@pytest.mark.parametrize(("parts", "off", "wanted"), INTERVALS.values(), ids=INTERVALS)
def test_a_mild_shift(parts, off, wanted):
    series = np.zeros(320)
    for start, stop, value in parts:
        series[start:stop] = value
    assert _intervals(series, off, 1.5, DEFAULTS) == wanted


def test_a_mild_shift_that_never_lasts_is_no_episode():
    assert _intervals(np.tile([3.0] * 7 + [-30], 16), 40, 1.5, DEFAULTS) == []


def test_two_spikes_and_two_rows_that_are_barely_off_are_no_episode():
    assert _clusters(np.array([3.1, 3.1, 20, 20]), DEFAULTS) == []


def test_an_absurd_round_has_a_bounded_effect_on_the_means_and_the_scatter():
    series = np.where(AT[:32] == 16, -1e9, 0)
    assert _block_means(series, DEFAULTS) == [-DEFAULTS.off / 32]
    assert _shared_scatter(Stub(settings=DEFAULTS), np.tile(series, (3, 1))).max() < 15


def test_missing_rows_do_not_part_an_episode():
    spans = find_departures(inspected(put(NAN, 102, 122, into=add(3, 100, 124))))
    assert [span[:3] for span in spans] == [(0, 100, 124)]


def test_a_lasting_fault_that_may_be_a_rivals_is_not_searched_twice():
    readings, doubt = add(9, 400, 420), Span(0, 300, 480, sure=False, lasting=True, rival=1)
    assert [span[:3] for span in find_departures(inspected(readings, [doubt]))] == [(0, 400, 420)]
