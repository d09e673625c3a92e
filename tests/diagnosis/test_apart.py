"""Whether a node always stood apart, from distances that are written out."""

from types import SimpleNamespace as Stub

import numpy as np
import pytest
from diagnosis.profiles import plain_profile
from small_fleets import inspected

from truefuse.diagnosis.detectors import apart

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
FORMULA, SPREAD_OUT = {"formula": True}, {"others": 0.3, "usual": 1}
SIZES = SPREAD_OUT | {"capacity": 2}
THREE = {"nodes": 3, "others": 0.1}
# The first node's distance from the others, and what is found. The signal's deviation is 3.
CASES = {
    "within the wander": (1, {"wander": 0.5}, None),
    "within the wander, under a formula": (1, FORMULA | {"wander": 0.5}, None),
    "six times the usual distance from a formula": (0.06, FORMULA, None),
    "ten times": (0.1, FORMULA, "sure"),
    "as far as a few nodes may be by calibration": (0.5, {"nodes": 5}, None),
    "in a group that is spread out": (2, SPREAD_OUT, None),
    "among machines of several sizes": (20, SIZES, None),
    "among them, hardly following": (20, SIZES | {"gain": 0.1}, "suspect"),
    "among them, following far too much": (20, SIZES | {"gain": 5}, "suspect"),
    "moving against the others": (0.01, {"gain": -1}, "suspect"),
    "near, but with a large gain": (0.2, {"gain": 3}, "suspect"),
    "the same, where gains differ widely": (0.2, {"gain": 3, "gains": 2}, None),
    "only six times the usual distance": (0.6, {"others": 0.1, "gain": 1.3}, "suspect"),
    "a modest offset beside two": (2, THREE, "suspect"),
    "a large one": (4, THREE, "sure"),
    "a modest one with a gain": (2, THREE | {"gain": 1.3}, "sure"),
    "a modest one, where only neighbours agree": (2, {"majority": 1}, "suspect"),
    "without a calibration": (9, {"known": False}, None),
}


@pytest.mark.parametrize(("distance", "changes", "wanted"), CASES.values(), ids=CASES)
def test_a_node_at_a_distance(monkeypatch, distance, changes, wanted):
    get, nodes = changes.get, changes.get("nodes", 21)
    first, others, usual = np.arange(nodes) == 0, get("others", 0.01), get("usual", 0.1)
    distances = Stub(
        peers=nodes - 1,
        nearest=np.where(first, distance, others),
        to_majority=np.where(first, distance, get("majority", others)),
        wander=np.full(nodes, get("wander", 0)),
        usual=usual,
        closeness=0.3,
        in_one_place=np.full(nodes, usual <= 0.3),
    )
    monkeypatch.setattr(apart, "Distances", lambda *_: distances)
    readings = np.ones((nodes, 480))
    group = inspected(readings, predicted=readings if get("formula") else None)
    group.profile, group.capacity[0] = plain_profile(nodes), get("capacity", 1)
    gain = np.where(first, get("gain", 1), get("gains", 1))
    group.baseline = Stub(spread=3, usual_noise=0.01, gain=gain, known=get("known", True))
    found = [(s.node, "sure" if s.sure else "suspect") for s in apart.find_apart(group)]
    assert found == ([(0, wanted)] if wanted else [])
