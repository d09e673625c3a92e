import json

import pytest

from truefuse.report.arena.traffic import traffic_files
from truefuse.simulation.arena.traffic import error_against_traffic
from truefuse.simulation.simulate import simulate

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def found():
    return error_against_traffic(["nc-lms"], seeds=1, rounds=600)


def test_a_point_is_an_ordinary_simulation(found):
    point = found.within("inject", "probabilistic-diffusion", 0.1)
    method = {"name": point.method, **point.options}
    (again,) = simulate(runs=8, rounds=600, attack={"size": 0.3}, method=method)
    assert (point.msd_db, point.traffic) == pytest.approx((again.msd_db, again.traffic))


def test_a_rivals_curve_is_its_best_within_each_budget(found):
    tried = [p for p in found.points if (p.world, p.method) == ("fixed", "event-diffusion")]
    for budget in (0.03, 0.1, 1):
        best = min(point.msd_db for point in tried if point.traffic <= 1.1 * budget)
        assert found.within("fixed", "event-diffusion", budget).msd_db == best
    assert found.within("fixed", "partial-diffusion", 0.1) is None  # one entry of 7 numbers


def test_trust_withstands_liars_on_a_tenth_where_no_low_traffic_rival_does(found):
    ours = found.within("inject", "trust", 0.1)
    for rival in ("probabilistic", "event", "quantised"):
        assert ours.msd_db < found.within("inject", f"{rival}-diffusion", 1).msd_db - 10


def test_the_files_hold_a_users_method_that_sends_nothing(found):
    files = traffic_files(found)
    points = json.loads(files["traffic.json"])["points"]
    assert {point["traffic"] for point in points if point["method"] == "nc-lms"} == {0}
    assert b"inject & nc-lms" in files["traffic.tex"]
