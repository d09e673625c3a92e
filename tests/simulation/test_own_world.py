"""A world given as a NumPy function."""

import tracemalloc

import numpy as np
import pytest

from truefuse import TruefuseError, load_result, replay, save_result, simulate, sweep
from truefuse.simulation.results.predictions import central_bound, predict
from truefuse.simulation.results.result import decibels

TRUTH = np.array([0.6, 0, -0.8])
SMALL = {"runs": 8, "rounds": 300, "method": "dlms"}
IN_A_FILE = """
import numpy as np

CHANCE = {chance}

def rare(rng):
    return 1 + 5 * (rng.random() < CHANCE)

def world(rng, rounds, nodes, noise=0.1):
    u, truth = rng.standard_normal((rounds, nodes, 3)), np.ones((rounds, 3))
    return u, u.sum(axis=2) + rare(rng) * noise * rng.standard_normal((rounds, nodes)), truth
"""


def plain(rng, rounds, nodes, blur=0.0, deviation=0.1):
    u = rng.standard_normal((rounds, nodes, 3))
    y = u @ TRUTH + deviation * rng.standard_normal((rounds, nodes))
    return u + blur * rng.standard_normal(u.shape), y, np.tile(TRUTH, (rounds, 1))


def changed(**parts):
    def world(rng, rounds, nodes):
        drawn = dict(zip(("u", "y", "truth"), plain(rng, rounds, nodes), strict=True))
        return tuple(parts.get(name, np.array)(array) for name, array in drawn.items())

    return world


@pytest.mark.parametrize("blur", [0.3, 0.5, 1.0])
def test_noisy_regressors_leave_the_bias_of_least_squares_which_is_no_stall(blur):
    method = {"name": "dlms", "step": 0.01}
    found = simulate(world={"name": plain, "blur": blur}, runs=8, method=method)[0]
    assert found.msd_db == pytest.approx(20 * np.log10(blur**2 / (1 + blur**2)), abs=0.5)
    assert (found.status, found.advice) == ("ok", "")


@pytest.mark.parametrize("attack", [[], "inject"])
def test_a_coefficient_that_the_readings_hardly_show_is_no_stall(attack):
    def world(rng, rounds, nodes):
        u, y, truth = plain(rng, rounds, nodes)
        truth[:, 1] = 10
        return u * [1, 1e-6, 1], y, truth

    assert simulate(SMALL, world=world, attack=attack)[0].status == "ok"


@pytest.mark.parametrize("power", [0, 1e-12])
def test_a_node_that_senses_nothing_hides_no_divergence(power):
    def world(rng, rounds, nodes):
        u, y, truth = plain(rng, rounds, nodes)
        y[:, 0] -= u[:, 0] @ TRUTH
        u[:, 0] *= power
        return u, y, truth

    methods = [{"name": "nc-lms", "step": step} for step in (0.05, 0.6)]
    assert [m.status for m in simulate(SMALL, world=world, method=methods)] == ["ok", "diverged"]


@pytest.mark.parametrize("start", [0, 10])
def test_a_sensor_that_sticks_during_a_gap_still_lies(start):
    def with_gap(y):
        y[max(0, start - 2) : start + 2] = np.nan
        return y

    attack = {"kind": "stuck", "start": start}
    gap, whole = (simulate(SMALL, world=w, attack=attack)[0] for w in (changed(y=with_gap), plain))
    assert gap.msd_db == pytest.approx(whole.msd_db, abs=3)


@pytest.mark.parametrize("option", [[np.sqrt(2)], np.array([1j]), int])
def test_no_option_keeps_a_result_from_being_saved(option, tmp_path):
    def world(rng, rounds, nodes, option):
        return plain(rng, rounds, nodes)

    result = simulate(SMALL, world={"name": world, "option": option})
    save_result(result, tmp_path / "r.npz")
    assert load_result(tmp_path / "r.npz").summary() == result.summary()


def test_a_stall_and_a_divergence_are_still_told_but_with_no_bound():
    methods = [{"name": "dlms", "step": step} for step in (1e-5, 5)]
    slow, wild = simulate(SMALL, world={"name": plain, "blur": 0.5}, method=methods)
    assert (slow.status, wild.status) == ("stalled", "diverged")
    assert "bound" not in wild.advice


@pytest.mark.parametrize("attack", [[], "inject"])
def test_the_standard_world_as_a_function_gives_the_built_in_figures(attack):
    scenario = SMALL | {"runs": 48, "rounds": 900, "attack": attack}
    built_in = simulate(scenario, regressors={"variance": 1}, noise={"variance": 0.01})
    own = simulate(scenario, world=plain)
    assert own[0].msd_db == pytest.approx(built_in[0].msd_db, abs=0.3)
    assert own[0].emse_db == pytest.approx(built_in[0].emse_db, abs=0.3)
    assert predict(own, own[0]) is None
    assert central_bound(own) is None


def test_the_errors_are_those_of_a_replay_with_gaps_and_a_moving_truth_for_each_node(monkeypatch):
    monkeypatch.setattr("truefuse.simulation.run.experiment._MOST_SLOTS", 7)
    runs = []

    def world(rng, rounds, nodes):
        u, truth = rng.standard_normal((2, rounds, nodes, 3))
        y = np.where(rng.random((rounds, nodes)) < 0.3, np.nan, (u * truth).sum(axis=2))
        runs.append((u, y, truth))
        return runs[-1]

    result = simulate(SMALL, world=world, rounds=40, diagnose=False)
    graph = result.setting.graph
    errors = [((replay(u, y, graph, "dlms") - truth) ** 2).sum(axis=2) for u, y, truth in runs[1:]]
    np.testing.assert_allclose(result[0].msd.curve, np.mean(errors, axis=(0, 2)), rtol=1e-10)
    assert not result.summary()["one_truth"]


def test_truths_that_cancel_defeat_a_method_but_do_not_stall_it():
    def world(rng, rounds, nodes):
        u, _, truth = plain(rng, rounds, nodes)
        truth = truth[:, None] * np.resize([1, -1], nodes)[:, None]
        return u, (u * truth).sum(axis=2), truth

    result = simulate(SMALL, world=world)
    assert result[0].status == "ok"
    assert result.setting.group.tolist() == [0, 1] * 15


def test_attacks_faults_and_measures_meet_the_worlds_truth():
    scenario = SMALL | {"attack": "constant", "faults": {"lost": 0.2}, "radio": True, "trace": True}
    built_in, own = simulate(scenario, truth={"value": TRUTH}), simulate(scenario, world=plain)
    assert own[0].msd_db == pytest.approx(built_in[0].msd_db, abs=0.1)
    assert own[0].mean("joules") == built_in[0].mean("joules")
    assert (own.estimates().truth3 == TRUTH[2]).all()


@pytest.mark.slow
def test_a_cluster_gives_the_same_digits(tmp_path):
    (tmp_path / "mine.py").write_text(IN_A_FILE.format(chance=0.3))
    scenario = SMALL | {"world": f"{tmp_path}/mine.py:world", "runs": 20, "average": "median"}
    here, there = (simulate(scenario, 1, scheduler=where) for where in (None, "local"))
    assert here.curves().equals(there.curves())


def test_digits_depend_on_neither_threads_nor_further_runs():
    many, threaded = (simulate(SMALL, world=plain, runs=20, threads=n)[0].msd for n in (1, 3))
    np.testing.assert_array_equal(many.curve, threaded.curve)
    np.testing.assert_array_equal(simulate(SMALL, world=plain)[0].msd.runs, many.runs[:8])
    assert len({*many.runs, *simulate(SMALL, world=plain, seed=2)[0].msd.runs}) == 28


def test_an_option_stays_an_array_and_no_run_can_change_it_for_the_next():
    def world(rng, rounds, nodes, scale):
        scale *= 2
        return plain(rng, rounds, nodes, deviation=scale.sum())

    found = simulate(SMALL, world={"name": world, "scale": np.array([0.05])})
    assert found[0].msd_db == simulate(SMALL, world=plain)[0].msd_db


def test_memory_does_not_grow_with_the_runs():
    def peak(runs):
        tracemalloc.start()
        simulate(SMALL, world=plain, runs=runs, threads=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(8)
    assert peak(96) < 1.1 * peak(16)


@pytest.mark.parametrize(
    ("world", "message"),
    [
        (changed(u=lambda u: u[:, :, 0]), r"u of shape \(300, 30\), not .* \(300, 30, dim\)"),
        (changed(y=np.transpose), r"y of shape \(30, 300\)"),
        (changed(truth=lambda x: x[0]), r"truth of shape \(3,\)"),
        (changed(y=lambda y: y + 0j), "complex y"),
        (changed(y=lambda y: None), "no array of numbers"),
        (changed(u=lambda u: u * np.nan), r"u\[0, 0, 0\] not finite"),
        (changed(y=lambda y: y * np.nan), "no reading"),
        (changed(y=lambda y: y + np.random.default_rng().random()), "other numbers"),
        (lambda rng, rounds, nodes: plain(rng, rounds, nodes)[:2], "2 values"),
        (lambda rng, rounds, nodes: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_mistake_is_one_line_that_points_to_the_users_code(world, message):
    with pytest.raises(TruefuseError, match=rf"^\S*test_own_world.py, line \d+: .*{message}.*\Z"):
        simulate(SMALL, world=world)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"noise": {"variance": 1}}, "noise.variance has no effect with a world"),
        ({"truth": {"dim": 3}}, "truth.dim has no effect"),
        ({"world": {"name": plain, "blurr": 1}}, "world key 'blurr'.*blur"),
        ({"noise": 0.3}, r"^noise cannot be a top-level key .*; .* under \[world\]"),
        ({"blur": 0.3}, r"scenario key 'blur'.* under \[world\]"),
        ({"world": "moving"}, "file.py:function"),
        ({"world": {"blur": 1}}, "file.py:function"),
        ({"world": lambda rng: 0}, r"called with \(rng, rounds, nodes\)"),
    ],
)
def test_what_does_not_fit_a_world_is_refused(given, message):
    with pytest.raises(TruefuseError, match=message):
        simulate(SMALL | {"world": plain} | given)


def test_a_saved_result_opens_without_running_the_world(tmp_path):
    (file := tmp_path / "mine.py").write_text(IN_A_FILE.format(chance=0))
    scenario = "runs = 8\nrounds = 60\nmethod = 'dlms'\n[world]\nname = 'mine.py:world'\nnoise = 1"
    (tmp_path / "s.toml").write_text(scenario)
    results = [simulate(tmp_path / "s.toml"), simulate(SMALL, world=changed())]
    file.write_text("raise SystemExit")
    for result in results:
        save_result(result, tmp_path / "r.npz")
        assert load_result(tmp_path / "r.npz").summary() == result.summary()


def test_a_sweep_varies_an_option_and_notices_an_edit_that_the_first_run_does_not_meet(tmp_path):
    def run(chance):
        (tmp_path / "mine.py").write_text(IN_A_FILE.format(chance=chance))
        scenario = SMALL | {"world": f"{tmp_path}/mine.py:world"}
        return sweep(scenario, {"world.noise": [0.1, 1]}, work=tmp_path / "work", threads=1)

    first = run(0)
    assert np.diff(first.table().msd_db) == pytest.approx(decibels(100), abs=0.01)
    assert (run(0).reused, run(1e-9).reused) == (2, 0)
