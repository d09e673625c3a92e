"""Medians, quantiles, and noise that has no variance."""

import numpy as np
import pytest
from scipy import stats

from truefuse import load_result, save_result, simulate, sweep
from truefuse.report.simulate.summary import summary_latex
from truefuse.report.sweep import curve_figure
from truefuse.report.swept.text import sweep_table
from truefuse.simulation.results.intervals import median_interval
from truefuse.simulation.scenario.tails import shows_no_variance

SMALL = {"runs": 16, "rounds": 300, "method": "dlms"}
STABLE = {"kind": "stable", "alpha": 1.2}


def cauchy(rng, rounds, nodes):
    u = rng.standard_normal((rounds, nodes, 3))
    return u, u.sum(axis=2) + 0.1 * rng.standard_cauchy((rounds, nodes)), np.ones((rounds, 3))


@pytest.mark.parametrize(
    ("count", "ranks"), [(5, None), (6, (1, 6)), (32, (10, 23)), (100, (40, 61))]
)
def test_the_interval_of_a_median_is_the_textbooks(count, ranks):
    assert median_interval(np.arange(count, 0.0, -1)) == ranks


@pytest.mark.parametrize(
    ("given", "has_mean"),
    [
        ({"noise": STABLE}, False),
        ({"noise": {"kind": "student", "freedom": 2}}, False),
        ({"world": cauchy}, False),
        ({"world": cauchy, "average": "mean"}, True),
        ({"noise": {"kind": "student", "freedom": 3}}, True),
        ({"noise": {"kind": "stable", "alpha": 2}}, True),
    ],
)
def test_a_mean_that_does_not_exist_has_no_interval_and_the_median_leads(given, has_mean, tmp_path):
    save_result(fresh := simulate(SMALL | given), tmp_path / "r.npz")
    for result in (fresh, load_result(tmp_path / "r.npz")):
        for table in (result.table(), result.curves(), result.nodes()):
            assert table.msd_low_db.notna().any() == has_mean
        assert ("msd_q50_db" in result.curves()) != has_mean
        assert (b"Median MSD" in summary_latex(result)) != has_mean


@pytest.mark.parametrize(
    "given",
    [{"noise": STABLE | {"alpha": 1}}, {"noise": STABLE | {"alpha": 0.8}}, {"world": cauchy}],
)
def test_the_status_under_heavy_tails_does_not_change_with_the_seed(given):
    methods = [{"name": "dlms", "step": step} for step in (0.05, 1e-5, 3)]
    for seed in range(6):
        result = simulate(SMALL | given, seed=seed, method=methods)
        assert [method.status for method in result] == ["ok", "stalled", "diverged"]


def test_quantile_curves_are_those_of_the_runs():
    result = simulate(SMALL, rounds=30, quantiles=[0.1], trace={"runs": list(range(16))})
    rows = result.estimates()
    rows["error"] = sum((rows[f"x{k}"] - rows[f"truth{k}"]) ** 2 for k in (1, 2, 3))
    by_round = rows.groupby(["round", "run"]).error.mean().groupby("round")
    for level in (0.1, 0.5):
        np.testing.assert_allclose(result[0].msd.quantiles[level], by_round.quantile(level))
    assert not result.leads_with_median


def test_if_one_point_of_a_sweep_has_no_mean_all_show_medians(tmp_path):
    result = sweep(SMALL | {"noise": STABLE}, {"noise.alpha": [1.2, 2]}, work=tmp_path, threads=1)
    medians = [simulate(result.scenario(point))[0].msd.median_db for point in (0, 1)]
    assert curve_figure(result).axes[0].lines[0].get_ydata().tolist() == medians
    assert [row[1].split()[0] for row in sweep_table(result, 2).rows] == [
        f"{m:.1f}" for m in medians
    ]


@pytest.mark.parametrize("seed", range(5))
def test_tails_are_told_from_samples(seed):
    rng, size = np.random.default_rng(seed), 45_000
    normal = rng.standard_normal(size)
    impulsive = normal * np.where(rng.random(size) < 0.01, 100, 1)
    assert not any(map(shows_no_variance, [normal, impulsive, rng.standard_t(4, size)]))
    assert shows_no_variance(stats.levy_stable(1.2, 0).rvs(size, random_state=rng))
