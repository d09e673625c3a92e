import json

import numpy as np
import pytest

from truefuse import TruefuseError
from truefuse.simulation import theory
from truefuse.simulation.paper.experiments import experiments, load_setting
from truefuse.simulation.paper.study import reproduce
from truefuse.simulation.scenario.setting import draw_setting


@pytest.fixture(scope="module")
def study():
    return reproduce(runs=16)


def verdict(study, words):
    (found,) = (claim for claim in study.claims if words in claim.claim)
    return found.verdict


def test_the_packaged_setting_is_the_papers():
    scenario = experiments(load_setting())["p-1"]
    setting = draw_setting(scenario)
    assert (scenario.runs, setting.nodes, len(setting.liars), len(setting.truth)) == (150, 30, 5, 3)
    assert scenario.method[3].options == {"step": 0.05, "weights": "uniform", "a": 0.09, "b": 3}


def test_every_experiment_has_the_same_network_and_liars():
    settings = [draw_setting(scenario) for scenario in experiments(load_setting()).values()]
    assert len({(s.layout.edges.tobytes(), s.liars.tobytes()) for s in settings}) == 1


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("only the captured nodes", "holds"),
        ("reaches every node", "holds"),
        ("only in part", "holds"),
        ("lowest MSD", "holds"),
        ("lowest EMSE", "holds"),
        ("still beats DLMS", "holds"),
        ("barely moves", "holds"),
        ("as well as the others", "holds"),
        ("better together", "fails"),
        ("bound (27)", "holds"),
        ("goes to zero", "fails"),
    ],
)
@pytest.mark.slow
def test_verdicts_in_the_packaged_setting(study, words, expected):
    assert verdict(study, words) == expected
    assert study.warnings == []


@pytest.mark.slow
def test_claims_that_compare_methods_have_a_verdict_at_equal_speed(study):
    again = [claim.at_equal_speed.verdict for claim in study.claims if claim.at_equal_speed]
    assert again == ["holds", "holds", "holds", "fails", "fails", "fails"]


@pytest.mark.slow
def test_the_answer_gives_the_measured_figures_and_names_the_contradiction(study):
    unattacked = study.at_equal_speed["no-attack"]
    assert [m.rounds for m in unattacked] == pytest.approx([unattacked.within] * 4, rel=0.05)
    behind = unattacked["au-dlms"].scored.msd_db - unattacked["dlms"].scored.msd_db
    assert f"{behind:.0f} dB worse than DLMS at equal speed" in study.answer[1]
    assert "contradicts the paper" in study.answer[1]
    assert "helps against lies of size 0.1 to 10" in study.answer[0]
    assert "size 0.06 to 10, none of the other three can" in study.answer[-1]


@pytest.mark.slow
def test_a_measured_figure_agrees_with_theory(study):
    setting = study.results["p-1"].setting
    world = (setting.graph, setting.regressor_variance, setting.noise_variance, 3)
    attacked = theory.steady_msd(*world, shift=setting.direction, probability=1.0 * setting.is_liar)
    least_rise = 10 * np.log10(attacked / theory.steady_msd(*world)).min()
    (test,) = study.summary()["claims"][1]["tests"]
    assert test["measured_db"] == pytest.approx(least_rise, abs=0.4)


@pytest.mark.slow
def test_a_stall_turns_the_claims_about_au_dlms_false():
    stalled = reproduce(runs=8, rounds=300, steady=100, truth={"norm": 1.0})
    for words in ("lowest MSD", "lowest EMSE", "still beats", "barely moves", "as well as", "best"):
        assert verdict(stalled, words) == "fails"
    assert verdict(stalled, "reaches every node") == "holds"
    (bound,) = (claim for claim in stalled.claims if "bound (27)" in claim.claim)
    assert bound.holds
    assert "slowly" in bound.remark
    assert stalled.warnings[0].startswith("au-dlms stalled")
    assert "helps against no size of lie" in stalled.answer[0]


@pytest.mark.slow
def test_a_diverged_rival_still_gives_valid_json():
    methods = [{"name": "nc-lms", "step": 3}, {"name": "dlms", "step": 3}]
    diverged = reproduce(runs=3, rounds=400, steady=100, method=methods)
    summary = json.loads(json.dumps(diverged.summary(), allow_nan=False))
    assert [claim["holds"] for claim in summary["claims"][:2]] == [False, False]
    assert any("dlms diverged" in warning for warning in summary["warnings"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"runs": 1}, "at least 2 runs"),
        ({"world": print, "truth": {}, "regressors": {}, "noise": {}}, "a world of your own"),
        ({"noise": {"kind": "stable", "alpha": 1.2}}, "finite variance"),
        ({"attack": []}, "one \\[\\[attack\\]\\], not 0"),
        ({"attack": "stuck"}, "has none"),
        ({"attack": {"nodes": 0}}, "some nodes but not all"),
        ({"method": {"name": "au-dlms", "aa": 1}}, "did you mean 'a'"),
    ],
)
def test_a_scenario_that_cannot_test_the_claims_is_refused(change, message):
    with pytest.raises(TruefuseError, match=message):
        reproduce(**change)
