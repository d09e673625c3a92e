"""The accuracy of `trust`.

These runs use the standard setting of [simulate](simulate.md). `trust` has the same options under
every attack. Each figure is a mean in dB over 20 seeds of 8 runs. Where a row covers many attacks,
it gives the worst of them, which is chosen on other seeds. The [glossary](glossary.md) explains the
oracle and the central bound.
"""

from functools import partial

import networkx as nx
import numpy as np

import truefuse
from benchmarks.table import Row
from truefuse.simulation.results.result import decibels

SEEDS = range(101, 121)
SCREENING, FINALISTS = range(131, 134), 2
SHORT = {"name": "trust", "memory": 20}


def attacks(kind, sizes, probabilities=(1,), **more):
    return [
        {"kind": kind, "size": s, "probability": p, **more} for s in sizes for p in probabilities
    ]


ON_READINGS = [
    *attacks("inject", [0.03, 0.06, 0.1, 0.2, 0.5, 3, 1e6], [0.1, 0.3, 1]),
    *attacks("noise", [0.3, 3], [0.2, 1]),
    *attacks("offset", [0.1, 1], [0.2, 1]),
    *attacks("gain", [-1, 0, 0.9, 2], [0.2, 1]),
    *attacks("leverage", [0.1, 0.5, 10, 1e6], [0.2, 1]),
    *attacks("leverage", [10, 100], distance=0.03),
    {"kind": "stuck", "probability": 0.2},
    {"kind": "stuck"},
]
ON_ESTIMATES = [
    *attacks("constant", [0.02, 0.04, 1]),
    *attacks("scatter", [0.02, 1]),
    *attacks("drift", [0.01, 0.015, 0.02, 0.025, 0.03, 0.05]),
    *attacks("drift", [0.02], flip_every=50),
    *attacks("drift", [0.02, 1], start=1100),
    *attacks("deceive", [0.002, 0.01, 0.02]),
    *attacks("dissensus", [0.5, 1, 2]),
    *attacks("alie", [1.5, 3, 5]),
    *attacks("ipm", [1]),
    *attacks("garbage", [1e300]),
]


def results(attack, methods, seeds=SEEDS, **scenario):
    scenario |= {"runs": 8, "attack": [attack] if attack else [], "method": methods}
    return [truefuse.simulate(scenario, seed=seed, diagnose=False) for seed in seeds]


def above_oracle(attack, seeds=SEEDS, **scenario):
    both = results(attack, [SHORT, {"name": "oracle"}], seeds, **scenario)
    return np.mean([result[0].msd.db - result[1].msd.db for result in both])


def above_bound(attack, seeds=SEEDS):
    gaps = []
    for result in results(attack, [{"name": "trust"}], seeds, rounds=2000):
        setting = result.setting
        tampered = setting.is_liar * (attack or {}).get("probability", 1)
        bound = truefuse.theory.central_bound(
            setting.regressor_variance,
            setting.noise_variance,
            3,
            2000,
            tampered * _on_readings(attack),
        )
        gaps.append(result[0].msd.curve_db[-1] - decibels(bound))
    return np.mean(gaps)


def after_jump(attack, jump=1000, seeds=SEEDS):
    """The MSD 150 rounds after the truth jumps."""
    found = results(attack, [{"name": "trust"}], seeds, rounds=jump + 150, truth={"jump": jump})
    return np.mean([result[0].msd.curve_db[-1] for result in found])


def with_impulses():
    shaken = results(None, [SHORT], noise={"impulses": 0.05})
    calm = results(None, [{"name": "oracle"}])
    return np.mean([a[0].msd.db - b[0].msd.db for a, b in zip(shaken, calm, strict=True)])


def change_of_units():
    """The largest change in steady MSD when each regressor and y get a factor of their own."""
    changes = []
    for seed, result in zip(SEEDS, results(ON_READINGS[0], [SHORT], rounds=3), strict=True):
        rng, setting = np.random.default_rng(seed), result.setting
        u = rng.normal(size=(1500, 30, 3))
        y = u @ setting.truth + rng.normal(size=(1500, 30)) * np.sqrt(setting.noise_variance)
        y += 3 * setting.is_liar * (u @ setting.direction)
        *of_u, of_y = 10 ** rng.uniform(-6, 6, 4)
        plain = truefuse.replay(u, y, setting.graph, memory=20)
        scaled = truefuse.replay(u * of_u, y * of_y, setting.graph, memory=20) * of_u / of_y
        before, after = (np.mean((x[-500:] - setting.truth) ** 2) for x in (plain, scaled))
        changes.append(abs(decibels(after / before)))
    return max(changes)


def power_curve(prepare):
    """The error of the predictions over that of pooled least squares, in dB, with no liar.

    `prepare` turns the wind speed and its cube into the regressors beside the intercept.
    """
    gaps = []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        inputs = rng.normal(8, 1.5, (1500, 7, 1)) ** [1, 3]
        power = inputs @ [30, 1] - 100
        y = power + 50 * rng.normal(size=power.shape)
        u = np.dstack([np.ones_like(y), prepare(inputs)])
        ours = truefuse.replay(u, y, nx.complete_graph(7))[-1, 0]
        pooled = np.linalg.lstsq(u.reshape(-1, 3), y.ravel())[0]
        errors = [np.mean((u @ x - power) ** 2) for x in (ours, pooled)]
        gaps.append(decibels(errors[0] / errors[1]))
    return np.mean(gaps)


PREPARATIONS = {
    "Default, round 1,500, seven nodes fit 1, v and v³ in raw units": lambda u: u,
    "The same, with v and v³ standardised": lambda u: (
        (u - u.mean(axis=(0, 1))) / u.std(axis=(0, 1))
    ),
}


def _on_readings(attack):
    return attack is not None and attack not in ON_ESTIMATES


def _worst(case, measure, among, limit, unit):
    if len(among) > FINALISTS:
        among = sorted(among, key=lambda attack: measure(attack, seeds=SCREENING))[-FINALISTS:]
    figure, attack = max(((measure(attack), attack) for attack in among), key=lambda pair: pair[0])
    shown = {
        k: v for k, v in (attack or {}).items() if k != "kind" and (k, v) != ("probability", 1)
    }
    details = (
        ", ".join([f"`{attack['kind']}`", *(f"{k} {v:g}" for k, v in shown.items())])
        if attack
        else ""
    )
    where = f" ({details})" if len(among) > 1 and attack else ""
    return Row(case, f"{figure:.2f} {unit}{where}", f"at most {limit:g}", figure <= limit)


def measure() -> list[Row]:
    gap = "dB above the oracle"
    lies = [
        *attacks("inject", [0.01, 0.02, 0.03, 0.1, 3]),
        *attacks("inject", [0.1, 3], [0.3, 0.7]),
    ]
    lies += [*attacks("leverage", [10]), *attacks("drift", [0.01]), *attacks("constant", [0.02, 1])]
    few = [
        *attacks("inject", [0.1, 3], [0.2, 1]),
        *attacks("drift", [0.02, 0.03]),
        ON_ESTIMATES[-1],
    ]
    return [
        _worst("`memory=20`, no attack", above_oracle, [None], 2, gap),
        _worst(
            f"`memory=20`, {len(ON_READINGS)} attacks on readings",
            above_oracle,
            ON_READINGS,
            2,
            gap,
        ),
        _worst(f"`memory=20`, {len(ON_ESTIMATES)} forgeries", above_oracle, ON_ESTIMATES, 3, gap),
        _worst(
            "`memory=20`, 5% impulses of 100 deviations",
            lambda _: with_impulses(),
            [None],
            3,
            f"{gap} without them",
        ),
        _worst(
            "`memory=20`, 30% of messages lost, under attack",
            partial(above_oracle, faults={"lost": 0.3}),
            few,
            3,
            gap,
        ),
        _worst(
            "Default, round 2,000, under attack",
            above_bound,
            lies,
            7,
            "dB above the central bound",
        ),
        _worst("Default, 150 rounds after x° jumps at round 1,000", after_jump, few, -25, "dB"),
        _worst("The same at round 10,000", lambda a: after_jump(a, 10_000), few[3:4], -25, "dB"),
        _worst(
            "Each regressor and y rescaled by 1e-6 to 1e6",
            lambda _: change_of_units(),
            [None],
            0.5,
            "dB change",
        ),
        *(
            Row(case, f"{power_curve(prepare):.1f} dB above pooled least squares", "", True)
            for case, prepare in PREPARATIONS.items()
        ),
    ]
