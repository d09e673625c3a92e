import json
import re

import pytest

from truefuse.methods import Method, combiners
from truefuse.simulation import theory
from truefuse.simulation.simulate import simulate


def run(method, **scenario):
    return simulate({"runs": 8, "method": method} | scenario)[0]


@pytest.mark.parametrize(
    "scenario",
    [{}, {"attack": "inject"}, {"attack": "constant"}, {"rounds": 100}, {"truth": {"norm": 3}}],
)
def test_a_narrow_penalty_stalls_and_the_advised_width_does_not(scenario):
    stalled = run("au-dlms", **scenario)
    assert stalled.status == "stalled" and stalled.msd_db > -1
    width = float(re.search(r"try a = ([\d.]+)$", stalled.advice)[1])
    assert run({"name": "au-dlms", "a": width}, truth=scenario.get("truth", {})).msd_db < -30


def test_a_stall_after_a_jump():
    method = run({"name": "au-dlms", "a": 0.6}, truth={"jump": 1200})
    assert method.status == "stalled" and "try a = 2" in method.advice


def test_a_tiny_step_stalls():
    method = run({"name": "dlms", "step": 1e-5})
    assert method.status == "stalled" and "larger step" in method.advice


@pytest.mark.parametrize(
    ("method", "scenario"),
    [
        ("dlms", {"attack": {"kind": "inject", "size": 1e4}}),
        ("dlms", {"attack": {"kind": "inject", "size": 1e6, "start": 1400}}),
        ("dlms", {"attack": {"kind": "gain", "size": -3}}),
        ("dlms", {"attack": "ipm"}),
        ({"name": "au-dlms", "a": 0.9}, {"attack": "constant"}),
        ("dlms", {"noise": {"variance": 1000}}),
        ("dlms", {"truth": {"norm": 0}}),
        ("sa-dlms", {"truth": {"norm": 1e-4}}),
        ("sa-dlms", {"noise": {"kind": "stable", "alpha": 0.8}}),
    ],
)
def test_a_defeat_or_a_noisy_world_is_neither_a_stall_nor_a_divergence(method, scenario):
    assert run(method, **scenario).status == "ok"


def astray(by=30.0):
    return Method(lambda node: 0 * node.x + by, combiners.alone())


@pytest.mark.parametrize(
    ("method", "scenario"),
    [
        ({"name": astray}, {}),
        ({"name": astray}, {"attack": "inject"}),
    ],
)
def test_ending_far_worse_than_standing_still_is_a_divergence(method, scenario):
    result = run(method, **scenario)
    assert (result.status, result.msd_db) == ("diverged", None)
    assert "worse than it began" in result.advice


def test_a_late_jump_to_zero_is_no_divergence():
    truth = {"norm": 30, "jump": 1490, "jump_to": [0, 0, 0]}
    assert run("dlms", truth=truth).status == "ok"


@pytest.mark.parametrize("rounds", [5, 40, 200])
def test_a_short_run_is_said_to_be_unsteady(rounds):
    method = run({"name": "au-dlms", "a": 0.9}, rounds=rounds, attack="inject")
    assert method.status == "ok" and "not yet steady" in method.advice


@pytest.mark.parametrize("name", ["nc-lms", "dlms"])
def test_the_mean_square_bound_parts_convergence_from_divergence(name):
    setting = simulate(runs=8, rounds=1, method=name).setting
    bound = theory.mean_square_bound(setting.graph, setting.regressor_variance, 3, name)
    below = run({"name": name, "step": 0.9 * bound})
    assert below.status == "ok" and below.msd_db < -5
    for factor in (1.3, 10):
        above = run({"name": name, "step": factor * bound})
        assert (above.status, above.msd_db, above.emse_db) == ("diverged", None, None)
        assert f"mean-square bound is {bound:.3g}" in above.advice and "(27)" in above.advice
        json.dumps(above.summary(), allow_nan=False)


@pytest.mark.parametrize(
    "method", [{"name": "au-dlms", "a": 0.9}, {"name": "sa-dlms"}, {"name": "oracle"}]
)
def test_a_huge_step_diverges_even_where_the_gain_is_bounded(method):
    result = run(method | {"step": 50})
    assert result.status == "diverged" and "too large" in result.advice and "(27)" in result.advice


def test_a_divergence_by_attack_does_not_blame_the_step():
    method = run("dlms", attack={"kind": "ipm", "size": 30}, rounds=40)
    assert method.status == "diverged" and "too large" not in method.advice


def test_an_error_of_zero_or_a_single_run_still_gives_valid_json():
    result = simulate(runs=1, rounds=20, method="dlms", noise={"variance": 0}, truth={"norm": 0})
    row = json.loads(json.dumps(result.summary(), allow_nan=False))["results"][0]
    assert (row["status"], row["msd_db"], row["msd_low_db"]) == ("ok", -400, None)


@pytest.mark.parametrize("flip_every", [150, 250, 400, 600])
def test_a_curve_that_only_oscillates_is_not_called_unsteady(flip_every):
    attack = {"kind": "drift", "flip_every": flip_every}
    for rounds in range(1300, 1900, 100):
        result = simulate(
            runs=8, rounds=rounds, attack=attack, method={"name": "dlms", "step": 0.005}
        )
        assert result[0].advice == ""


def test_a_printed_result_says_what_to_do_about_a_stall():
    result = simulate(runs=2, rounds=150, method="au-dlms")
    assert result[0].status == "stalled" and result[0].advice
    assert f"au-dlms: {result[0].advice}" in str(result)
