"""Noisy links, groups with different truths, worlds of your own, and heavy tails.

The first two are in the standard setting, over 20 seeds. With Gaussian noise on every estimate that
crosses a link, the figure is the largest gap between `dlms` and `theory.steady_msd`, with 24 runs
and both rules for the weights. Two groups have truths 1 apart, and 8 runs: a node *keeps* its truth
if its steady MSD under `trust` is below that of `nc-lms`, which cooperates with nobody.

Noisy regressors have deviations of 0.3, 0.5 and 1, and `dlms` a step of 0.01; least squares ends at
x° / (1 + σ²). The standard world as a function has 150 runs of `dlms`, `au-dlms` and `trust` on one
thread, and CPU times are the least of 3. The medians are of `dlms` under α-stable noise, α = 1.2.
"""

import time
from functools import partial

import numpy as np

from benchmarks.table import Row
from truefuse.simulation import theory
from truefuse.simulation.results.result import decibels
from truefuse.simulation.simulate import simulate

METHODS = [{"name": "dlms", "weights": weights} for weights in ("uniform", "metropolis")]
SEEDS = range(1, 21)


def measure() -> list[Row]:
    return [
        *(_noisy_links(variance) for variance in (1e-4, 1e-2, 1)),
        *_groups(),
        _bias(),
        *_as_function(),
        _medians(),
    ]


def _noisy_links(variance: float) -> Row:
    gap = 0.0
    for seed in SEEDS:
        result = simulate(seed=seed, runs=24, method=METHODS, faults={"noise": variance})
        setting = result.setting
        world = (setting.graph, setting.regressor_variance, setting.noise_variance)
        for method in result:
            exact = theory.steady_msd(*world, 3, link_noise=variance, **method.options)
            gap = max(gap, abs(method.msd.db - float(decibels(exact.mean()))))
    return Row(f"Link noise of variance {variance:g}", f"{gap:.2f} dB", "within 0.3 dB", gap < 0.3)


def _groups() -> list[Row]:
    names, errors, keeps, outnumbered = ["trust", "nc-lms", "dlms"], [], [], []
    for seed in SEEDS:
        result = simulate(seed=seed, runs=8, method=names, truth={"groups": 2})
        errors.append([method.msd.db for method in result])
        keeps.append(result["trust"].msd.nodes < result["nc-lms"].msd.nodes)
        outnumbered.append(result.setting.among([result.setting.outnumbered]))
    means = zip(names, np.mean(errors, axis=0), strict=True)
    kept, few = np.array(keeps), np.array(outnumbered)
    found = {"Two groups: steady MSD": "; ".join(f"`{name}` {db:.1f} dB" for name, db in means)}
    for what, nodes in [("the majority", kept[~few]), ("no majority", kept[few])]:
        found[f"Nodes whose group has {what} around them"] = (
            f"{nodes.sum()} of {len(nodes)} keep their truth"
        )
    return [Row(case, measured, "", True) for case, measured in found.items()]


def _bias() -> Row:
    def noisy_inputs(rng, rounds, nodes, noise):
        u, truth = rng.standard_normal((rounds, nodes, 3)), np.array([0.6, 0, -0.8])
        y = u @ truth + 0.1 * rng.standard_normal((rounds, nodes))
        return u + noise * rng.standard_normal(u.shape), y, np.tile(truth, (rounds, 1))

    gap, method = 0.0, {"name": "dlms", "step": 0.01}
    for seed, noise in zip(SEEDS, [0.3, 0.5, 1] * 4, strict=False):
        world = {"name": noisy_inputs, "noise": noise}
        found = simulate(seed=seed, runs=16, method=method, world=world)[0]
        gap = max(gap, abs(found.msd.db - float(decibels((noise**2 / (1 + noise**2)) ** 2))))
    return Row("Noisy regressors, from the bias", f"{gap:.2f} dB", "within 0.5 dB", gap < 0.5)


def _as_function() -> list[Row]:
    setting = simulate(runs=1, rounds=1, method="dlms").setting

    def standard(rng, rounds, nodes):
        u = rng.standard_normal((rounds, nodes, 3)) * np.sqrt(setting.regressor_variance)[:, None]
        noise = rng.standard_normal((rounds, nodes)) * np.sqrt(setting.noise_variance)
        return u, u @ setting.truth + noise, np.tile(setting.truth, (rounds, 1))

    def draw():
        for run in range(150):
            standard(np.random.default_rng(run), 1500, 30)

    gap, ratios = 0.0, {}
    for method in ("dlms", "au-dlms", "trust"):
        built_in = partial(simulate, method=method, threads=1)
        own = partial(built_in, world=standard)
        gap = max(gap, abs(own()[0].msd.db - built_in()[0].msd.db))
        ratios[method] = _seconds(own) / (_seconds(draw) + _seconds(built_in))
    times = "; ".join(f"`{method}` {ratio:.2f}" for method, ratio in ratios.items())
    return [
        Row("The standard world as a function", f"{gap:.2f} dB", "within 0.3 dB", gap < 0.3),
        Row(
            "Its time over drawing plus the built-in run",
            times,
            "at most 2",
            max(ratios.values()) <= 2,
        ),
    ]


def _seconds(work) -> float:
    def once() -> float:
        began = time.process_time()
        work()
        return time.process_time() - began

    return min(once() for _ in range(3))


def _medians() -> Row:
    covered, scenario = 0, {"method": "dlms", "noise": {"kind": "stable", "alpha": 1.2}}
    for seed in SEEDS:
        few, many = (simulate(scenario, seed=seed, runs=runs)[0].msd for runs in (32, 2048))
        low, high = few.median_interval_db
        covered += low <= many.median_db <= high
    case = "The median's interval from 32 runs covers that of 2,048"
    return Row(case, f"{covered} of 20 seeds", "at least 17", covered >= 17)
