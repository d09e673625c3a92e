import json
import logging
import math

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

from truefuse import TruefuseError, equal_speed, simulate, theory
from truefuse.methods import make_method
from truefuse.simulation.equal_speed.search import StepTrial, chosen, next_steps
from truefuse.simulation.equal_speed.tuning import has_settled
from truefuse.simulation.paper.answer import _against_best_rival
from truefuse.simulation.paper.claims import equal_speed_gap

SMALL = {"network": {"kind": "ring", "nodes": 8}, "runs": 32, "rounds": 400, "steady": 100}


def step_in_theory(setting, level, within):
    """The smallest step whose exact curve is at the level after `within` rounds."""
    world = (setting.graph, setting.regressor_variance, setting.noise_variance, setting.truth)

    def above(step):
        return 10 * np.log10(theory.transient_msd(*world, within, step=step)[-1].mean()) - level

    return brentq(above, 1e-4, next(s for s in np.geomspace(1e-3, 1, 40) if above(s) < 0))


@pytest.mark.parametrize(
    ("changes", "given", "level", "within"),
    [
        ({}, 0.05, -25, 150),
        ({"seed": 2, "truth": {"dim": 5}}, 1e-4, -20, 60),
        ({"seed": 3, "network": {"nodes": 30}}, 5.0, -33, 120),  # given a step that diverges
        ({"seed": 4, "regressors": {"variance": 50}}, 0.05, -40, 200),
        ({"seed": 5, "noise": {"variance": 0.3}}, 0.3, -15, 100),  # its floor is above the level
    ],
)
def test_the_tuned_step_of_dlms_agrees_with_theory(changes, given, level, within):
    method = {"name": "dlms", "step": given}
    found = equal_speed(SMALL | changes, level=level, within=within, method=method)
    assert found["dlms"].outcome == "tuned"
    expected = step_in_theory(found.result.setting, level, within)
    assert found["dlms"].step == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("seed", range(20))
def test_the_search_takes_the_smaller_of_two_steps_with_the_same_time(seed):
    rng = np.random.default_rng(seed)
    fastest, within = 10 ** rng.uniform(-3, 0), int(rng.integers(130, 900))

    def trial(step):  # the time is least, 100 rounds, at `fastest`, and endless from twice that
        x = step / fastest
        time = 100 / (x * (2 - x)) if x < 2 else math.inf
        return StepTrial(step, time if time < 2000 else math.inf, abs(math.log(x)), math.log(x))

    root = math.sqrt(1 - 100 / within)
    for own in (fastest * (1 + 0.995 * root), 10 ** rng.uniform(-4, 1)):
        trials = [trial(own)]
        while steps := next_steps(trials, own, within):
            trials = sorted([*trials, *map(trial, steps)])
        outcome, kept = chosen(trials, within)
        assert (outcome, kept.step) == ("tuned", pytest.approx(fastest * (1 - root), rel=0.04))
        assert len(trials) < 25


def test_it_says_which_methods_cannot_keep_the_pace():
    methods = ["dlms", "nc-lms", "sa-dlms", "diffusion-rls"]
    found = equal_speed(SMALL, level=-28, within=45, method=methods, noise={"variance": 0.03})
    assert [m.outcome for m in found] == ["tuned", "too slow", "too slow", "no step"]
    assert "in 45 rounds" in found.remark(found["nc-lms"])
    assert found["nc-lms"].rounds > 45
    assert [found.above_best(m) is None for m in found] == [False, True, True, True]
    assert equal_speed_gap(found, "nc-lms", "dlms").low == math.inf  # although it ends lower


def test_a_rival_that_is_too_slow_does_not_give_way_to_a_worse_one():
    roles = {"au-dlms": "dlms", "sa-dlms": "nc-lms", "dlms": "sa-dlms", "nc-lms": "sa-dlms"}
    methods = [{"name": name, "label": label} for label, name in roles.items()]
    found = equal_speed(SMALL, level=-28, within=45, method=methods, noise={"variance": 0.03})
    assert [m.outcome for m in found] == ["tuned"] + ["too slow"] * 3
    lowest = min(found.methods[1:], key=lambda method: method.msd_db)
    rival, gap = _against_best_rival(found)
    assert (rival, gap.value) == (lowest.label, pytest.approx(found[0].msd_db - lowest.msd_db))


@pytest.mark.parametrize(
    "given", [{"level": -16}, {"level": -3}, {"level": -10, "within": 300, "steady": 20}]
)
def test_nothing_is_ranked_while_an_error_still_falls(given):
    scenario = SMALL | {"runs": 8, "method": ["dlms", "nc-lms"]}
    found = equal_speed(scenario, **given)
    assert (found["dlms"].outcome, found.best) == ("unsettled", None)
    assert [found.above_best(method) for method in found] == [None, None]
    assert f"keep `within` at {found.within}" in found.remark(found["dlms"])


def test_more_rounds_at_the_same_pace_give_the_floor_of_theory():
    found = equal_speed(SMALL, level=-16, within=150, rounds=900, steady=300, method="dlms")
    s = found.result.setting
    world = (s.graph, s.regressor_variance, s.noise_variance, s.truth)
    floor = theory.transient_msd(*world, 2000, step=found.best.step)[-1].mean()
    assert found.best.msd_db == pytest.approx(10 * np.log10(floor), abs=0.7)


def test_an_error_that_swings_has_settled():
    rounds = np.arange(1000)
    curve_db = np.maximum(-rounds / 2, -30 + 5 * np.cos(2 * np.pi * rounds / 400))
    assert has_settled(-20, 10 ** (curve_db / 10), 200)


def test_a_method_that_never_gets_there_has_its_best_step_whatever_step_it_was_given():
    attack = {"kind": "inject", "nodes": 2, "size": 2, "placement": "random"}
    methods = [{"name": "dlms", "step": step} for step in (0.1, 0.03, 1e-4)]
    found = equal_speed(SMALL, level=-30, method=methods, attack=attack)
    assert {(m.outcome, m.rounds) for m in found} == {("never reaches", None)}
    assert found.best is None
    assert np.ptp([m.scored.msd.db for m in found]) < 0.5


def test_it_says_when_a_later_attack_undoes_the_level():
    attack = {"kind": "inject", "nodes": 2, "start": 200, "placement": "random"}
    found = equal_speed(SMALL, level=-25, within=100, runs=8, method="dlms", attack=attack)
    assert found[0].outcome == "tuned"
    assert "does not stay" in found.remark(found[0])


def test_a_method_that_is_early_at_every_step_is_not_called_tuned():
    def hasty(step=0.05):
        return make_method("dlms", step=0.05 + step)

    assert equal_speed(SMALL, level=-20, method=hasty, runs=8)[0].outcome == "too fast"


def test_a_method_that_is_on_time_only_in_the_scored_runs_is_not_called_too_slow():
    scenario = {"seed": 7, "runs": 8, "rounds": 600, "network": {"kind": "ring", "nodes": 10}}
    (found,) = equal_speed(scenario, level=-30, within=100, method="sa-dlms")
    assert found.rounds <= 100 < min(trial.time for trial in found.trials)
    assert found.outcome == "erratic"


def test_a_users_method_keeps_to_its_own_limit_and_steps_by_node_to_their_proportions():
    def limited(step=0.001):
        if step > 0.01:
            raise ValueError("step is at most 0.01")
        return make_method("dlms", step=step)

    methods = [limited, {"name": "dlms", "step": [0.01, 0.03] * 4}]
    found = equal_speed(SMALL, level=-20, within=100, method=methods, runs=8)
    assert (found[0].outcome, found[1].outcome) == ("too slow", "tuned")
    assert 0.008 < found[0].step <= 0.01
    assert found[1].scored.options["step"][:2] == pytest.approx(found[1].step * np.r_[0.5, 1.5])


def test_steps_are_tuned_on_other_draws_than_are_scored():
    scenario = SMALL | {"runs": 8, "method": "dlms"}
    (found,) = equal_speed(scenario, level=-20)
    again = simulate(scenario, method={"name": "dlms", "step": found.step})
    assert found.scored.msd_db == again[0].msd_db
    assert found.scored.msd_db not in [trial.msd_db for trial in found.trials]


def test_a_world_of_your_own_is_tuned_on_other_draws_too():
    def world(rng, rounds, nodes):
        u, truth = rng.normal(size=(rounds, nodes, 2)), np.array([0.6, 0.8])
        return u, u @ truth + 0.1 * rng.normal(size=(rounds, nodes)), np.tile(truth, (rounds, 1))

    (found,) = equal_speed(SMALL, level=-20, within=100, runs=8, method="dlms", world=world)
    assert found.rounds == pytest.approx(100, rel=0.1)
    assert found.scored.msd_db not in [trial.msd_db for trial in found.trials]


def test_under_heavy_tails_it_tunes_and_ranks_by_the_median():
    noise = {"kind": "stable", "alpha": 1.2, "variance": 1e-4}
    methods = [{"name": "dlms", "label": r"$\mu$", "maths": True}, "sa-dlms"]
    found = equal_speed(SMALL, level=-20, within=100, method=methods, noise=noise)
    for method in found:
        assert method.scored.msd.quantiles[0.5][120] < 10**-2
        assert (method.outcome, method.msd_db) == ("tuned", method.scored.msd.median_db)
    assert found.best is min(found, key=lambda method: method.scored.msd.median_db)
    assert found[0].scored.msd.db > found[0].msd_db + 3  # the mean would have misled
    assert found.summary()["results"][0]["above_best_high_db"] is None


def test_no_step_compiles_a_kernel_anew(caplog):
    equal_speed(SMALL, level=-20, within=100, runs=8, method="dlms")
    with caplog.at_level(logging.INFO, "truefuse"):
        equal_speed(SMALL, level=-23, within=77, runs=8, method={"name": "dlms", "step": 0.0123})
    assert "compiling" not in caplog.text


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"level": math.nan}, "an MSD in dB"),
        ({"level": "low"}, "an MSD in dB"),
        ({"level": 30}, "starts below 30 dB"),
        ({"within": 0}, "from 1 to 300"),
        ({"within": 301}, "more rounds"),
        ({"method": "trust"}, "nothing to tune"),
    ],
)
def test_bad_input_is_refused(given, message):
    with pytest.raises(TruefuseError, match=message):
        equal_speed(SMALL, **{"level": -20, "method": "dlms"} | given)


@pytest.mark.slow
def test_the_command_writes_the_figure_and_its_tables(cli, tmp_path):
    scenario, out = tmp_path / "s.toml", tmp_path / "out"
    scenario.write_text(
        "runs = 8\nrounds = 300\n"
        'method = [{name = "dlms", label = "<b>$x^{"}, "nc-lms", "diffusion-rls"]'
    )
    done = cli("simulate", scenario, "--equal-speed", -32, "--within", 90, "--out", out)
    assert done.returncode == 0, done.stderr
    assert "diffusion-rls: it has no option `step`" in done.stdout
    assert (out / "equal-speed.png").read_bytes().startswith(b"\x89PNG")
    assert (out / "equal-speed.pdf").read_bytes().startswith(b"%PDF")
    assert "<b>" not in (out / "index.html").read_text()
    rows = json.loads((out / "equal-speed.json").read_text())["results"]
    assert pd.read_csv(out / "equal-speed.csv")["outcome"].tolist() == [r["outcome"] for r in rows]
    assert f"& {rows[0]['step']:g} &" in (out / "equal-speed.tex").read_text()
    assert pd.read_csv(out / "equal-speed-steps.csv")["rounds"].count() > 3
    assert simulate(out / "resolved-scenario.toml")[0].msd_db == rows[0]["msd_db"]
    refused = cli("simulate", scenario, "--within", 90)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
