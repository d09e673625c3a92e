import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from simulation_probe import record

from truefuse import TruefuseError, replay
from truefuse.simulation.results.concluding import conclude
from truefuse.simulation.run import running
from truefuse.simulation.run.experiment import Experiment
from truefuse.simulation.scenario.loading import load_scenario
from truefuse.simulation.simulate import simulate

SUITED = {"name": "au-dlms", "a": 0.9, "label": "suited"}
INJECT = {"kind": "inject", "probability": 0.7}


def digits(result):
    return [
        array.tobytes()
        for method in result
        for figures in (method.msd, method.emse)
        for array in vars(figures).values()
        if isinstance(array, np.ndarray)
    ]


@pytest.mark.parametrize(
    "method",
    [
        {"name": "nc-lms"},
        {"name": "dlms", "weights": "metropolis"},
        {"name": "sa-dlms"},
        {"name": "au-dlms", "a": 0.9},
        {"name": "trust"},
    ],
    ids=lambda m: m["name"],
)
def test_packed_runs_equal_replay_on_the_same_data(method):
    experiment, seen = record(rounds=25, method=method, attack=INJECT)
    options = {key: value for key, value in method.items() if key != "name"}
    for run in (0, 3, 7):
        u, y = seen["sent_u"][run], seen["sent_y"][run]
        expected = replay(u, y, experiment.setting.graph, method["name"], **options)
        np.testing.assert_allclose(seen["x0"][run], expected, rtol=0, atol=1e-12)


def test_metrics_are_equations_37_and_38():
    scenario = {"rounds": 30, "steady": 10, "runs": 8, "method": "dlms"}
    scenario["attack"] = [{"kind": "leverage", "size": 2}, {"kind": "constant", "nodes": 2}]
    experiment, seen = record(**scenario)
    setting, result = experiment.setting, simulate(scenario)
    error = seen["x0"] - setting.truth
    before = np.concatenate([np.zeros_like(error[:, :1]) - setting.truth, error[:, :-1]], axis=1)
    scored = ~np.isin(np.arange(30), setting.captured[1])
    expected = {"msd": (error**2).sum(-1), "emse": (seen["u"] * before).sum(-1) ** 2}
    for metric, values in expected.items():
        figures, steady = getattr(result[0], metric), values[:, -10:].mean(axis=1)
        by_round = values[..., scored].mean(axis=2)
        np.testing.assert_allclose(figures.curve, by_round.mean(axis=0))
        np.testing.assert_allclose(figures.curve_error, by_round.std(axis=0, ddof=1) / 8**0.5)
        np.testing.assert_allclose(figures.nodes, steady.mean(axis=0))
        np.testing.assert_allclose(figures.nodes_error, steady.std(axis=0, ddof=1) / 8**0.5)
        np.testing.assert_allclose(figures.runs, steady[:, scored].mean(axis=1))
        np.testing.assert_allclose(figures.captured_runs, steady[:, setting.liars].mean(axis=1))
        assert figures.db == pytest.approx(10 * np.log10(steady[:, scored].mean()))


def test_the_oracle_leaves_out_exactly_the_tampered_readings():
    experiment, seen = record(rounds=25, method="oracle", attack=INJECT)
    graph, x = experiment.setting.graph, np.zeros((30, 3))
    near = [[v, *graph[v]] for v in range(30)]
    for u, y, sent, got in zip(*(seen[key][2] for key in ("u", "y", "sent_y", "x0")), strict=True):
        phi = [
            x[v]
            + 0.05 * np.mean([u[j] * (y[j] - u[j] @ x[v]) for j in near[v] if y[j] == sent[j]], 0)
            for v in range(30)
        ]
        x = np.array([np.mean([phi[j] for j in near[v]], axis=0) for v in range(30)])
        np.testing.assert_allclose(got, x, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("attack", "expected"),
    [
        ([], [-37.8, -37.4, -26.7, -0.1, -38.6]),
        (INJECT, [-37.1, -8.0, -24.8, -0.1, -38.5]),
        ({"kind": "inject", "size": 0.2}, [-36.7, -28.1, -24.8, -0.1, -29.8]),
    ],
)
def test_the_standard_setting_matches_an_independent_implementation(attack, expected):
    methods = ["oracle", "dlms", "sa-dlms", "au-dlms", SUITED]
    results = [
        simulate(seed=seed, runs=8, attack=attack, method=methods, diagnose=False)
        for seed in range(1, 21)
    ]
    measured = np.mean([[method.msd_db for method in result] for result in results], axis=0)
    np.testing.assert_allclose(measured, expected, atol=1.5)


def test_intervals_cover_the_exact_msd_as_often_as_they_claim():
    # A lone LMS filter settles at M μ σn² / (2 − (M + 2) μ σu²).
    exact = 10 * np.log10(3 * 0.05 * 0.02 / (2 - 5 * 0.05))
    scenario = {"runs": 8, "rounds": 400, "method": "nc-lms", "network": {"kind": "ring"}}
    scenario |= {"noise": {"variance": 0.02}, "regressors": {"variance": 1}}
    intervals = [simulate(scenario, seed=seed)[0].msd.interval_db for seed in range(200)]
    assert 180 <= sum(low < exact < high for low, high in intervals) <= 198


def test_digits_do_not_depend_on_threads_or_on_how_packs_are_shared_out():
    scenario = load_scenario(
        {"runs": 45, "rounds": 90, "attack": INJECT, "method": [SUITED, "dlms"]}
    )
    expected = digits(simulate(scenario, threads=1))
    for threads in (2, 5):
        assert digits(simulate(scenario, threads=threads)) == expected
    parts = [running.run_packs(Experiment(scenario), packs) for packs in (range(2), range(2, 6))]
    assert digits(conclude(Experiment(scenario), [*parts[0], *parts[1]])) == expected


def test_threads_share_a_single_run_of_a_large_network_without_changing_digits():
    scenario = {"runs": 1, "rounds": 12, "network": {"nodes": 4000}, "method": "dlms"}
    scenario["attack"] = {"kind": "scatter", "nodes": 300, "placement": "random"}
    assert digits(simulate(scenario, threads=3)) == digits(simulate(scenario, threads=1))


def test_a_run_is_the_same_whatever_runs_and_methods_are_beside_it():
    many = simulate(runs=20, rounds=60, attack=INJECT, method=["sa-dlms", "dlms"])["dlms"]
    few = simulate(runs=2, rounds=60, attack=INJECT, method="dlms")["dlms"]
    np.testing.assert_allclose(few.msd.runs, many.msd.runs[:2], rtol=1e-14)
    assert len(set(many.msd.runs)) == 20


def test_memory_does_not_grow_with_runs_times_rounds():
    def peak(runs):
        tracemalloc.start()
        simulate(runs=runs, rounds=4000, method="nc-lms", network={"nodes": 4}, threads=2)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(8)
    assert peak(800) < peak(80) + 1e6  # a number for each run and round would be 23 MB more


def test_an_interruption_stops_every_thread():
    done = []

    def advance(amount):
        done.append(amount)
        if len(done) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate(runs=8000, rounds=3000, method="nc-lms", threads=2, advance=advance)
    assert sum(done) < 8000 * 3000 / 20


def test_by_default_it_runs_trust_and_the_oracle_and_reports_all_its_work():
    done = []
    result = simulate(runs=11, rounds=50, advance=done.append)
    assert [method.label for method in result] == ["trust", "oracle"]
    assert sum(done) == 11 * 50
    with pytest.raises(TruefuseError, match="did you mean 'oracle'"):
        result["orcale"]


def test_users_files_are_found_beside_the_scenario_and_an_edit_takes_effect(tmp_path):
    source = (
        "from truefuse.methods import Method, adapters, combiners, gains\n"
        "def mine(step=0.05):\n"
        "    return Method(adapters.own_reading(step, gains.{}()), combiners.average())\n"
    )
    scenario = tmp_path / "scenario.toml"
    scenario.write_text('runs = 8\nrounds = 40\n[[method]]\nname = "own.py:mine"\nstep = 0.1')
    for gain, twin in [("linear", "dlms"), ("sign", "sa-dlms")]:
        (tmp_path / "own.py").write_text(source.format(gain))
        result = simulate(scenario)
        assert result[0].name == "own.py:mine"
        assert digits(result) == digits(simulate(scenario, method={"name": twin, "step": 0.1}))


def test_a_rival_can_be_told_the_true_number_of_liars():
    rival = {"name": "diffusion", "combiner": "trimmed-mean", "liars": "true"}
    result = simulate(runs=8, rounds=600, attack={"kind": "constant", "size": 1e6}, method=rival)
    graph, liars = result.setting.graph, set(result.setting.liars)
    assert result[0].options["liars"] == [len(liars & set(graph[v])) for v in range(30)]
    assert result[0].msd_db < -10


def test_simulating_imports_no_table_or_drawing_library():
    code = (
        "import sys; from truefuse.simulation.simulate import simulate\n"
        "simulate(runs=8, rounds=9, method='dlms', attack='inject').summary()\n"
        "assert not {'pandas', 'matplotlib', 'networkx'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
