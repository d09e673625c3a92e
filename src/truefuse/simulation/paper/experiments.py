"""Every experiment, as an ordinary scenario: the setting with one thing changed."""

from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from truefuse.common.errors import TruefuseError
from truefuse.methods import make_method
from truefuse.simulation import theory
from truefuse.simulation.attacks import attack_options
from truefuse.simulation.scenario.loading import ScenarioSource, as_dict, load_scenario
from truefuse.simulation.scenario.schema import MethodEntry, Scenario
from truefuse.simulation.scenario.setting import Setting, draw_setting
from truefuse.simulation.scenario.tails import has_no_variance

SETTING = Path(__file__).with_name("paper.toml")
NC, DLMS, SA, AU = METHODS = ("nc-lms", "dlms", "sa-dlms", "au-dlms")
PROBABILITIES = (0.5, 0.6, 0.7, 0.8, 0.9)
WIDTHS = (0.03, 0.06, 0.09, 0.15, 0.3, 0.9, 3.0)
POWERS = (1, 2, 3, 5, 8)
DISTANCES = (0.1, 0.2, 0.3, 0.5, 1.0, 2.0)
SIZES = (0.003, 0.01, 0.03, 0.06, 0.1, 0.2, 0.5, 1.0, 3.0, 10.0)
NEAR_BOUND = 0.95  # of bound (27)
FAR = 1.0  # the starting distance at which the bound is tried again

# AU-DLMS without one of its two ideas, or without both: the gain and the combiner that remain.
PENALTY_ALONE, WEIGHTS_ALONE = "penalty alone", "weights alone"
ABLATIONS = {
    PENALTY_ALONE: ("gc", "average"),
    WEIGHTS_ALONE: ("linear", "inverse-error"),
    "neither": ("linear", "average"),
}

NO_ATTACK, ALWAYS, MIXED = "no-attack", "p-1", "p-mixed"
SOMETIMES = {p: f"p-{p:g}" for p in PROBABILITIES}
ATTACKED = (ALWAYS, MIXED, *SOMETIMES.values())
BY_DISTANCE = {distance: f"distance-{distance:g}" for distance in DISTANCES}
BY_SIZE = {size: f"size-{size:g}" for size in SIZES}


def pair_label(a: float, b: float) -> str:
    return f"a = {a:g}, b = {b:g}"


def width_label(a: float) -> str:
    return f"a = {a:g}"


def load_setting(source: ScenarioSource | None = None, **changes: Any) -> Scenario:
    """The scenario that the experiments start from, with the paper's four methods first."""
    scenario = load_scenario(as_dict(load_scenario(source or SETTING)) | changes)
    if scenario.runs < 2:
        raise TruefuseError("confidence intervals need at least 2 runs")
    if scenario.world:
        raise TruefuseError("the experiments vary x°, so they cannot take a world of your own")
    if has_no_variance(scenario.noise) or scenario.average == "median":
        raise TruefuseError(
            "the claims are about mean errors, which need noise of finite variance; "
            "to compare medians, use simulate --equal-speed"
        )
    if len(scenario.attack) != 1:
        raise TruefuseError(f"reproduce needs exactly one [[attack]], not {len(scenario.attack)}")
    if "size" not in attack_options(kind := scenario.attack[0].kind):
        raise TruefuseError(f"the experiments vary the attack's size, and {kind!r} has none")
    four = [
        next((entry for entry in scenario.method if entry.name == name), MethodEntry(name=name))
        for name in METHODS
    ]
    others = [entry for entry in scenario.method if not any(entry is kept for kept in four)]
    return replace(scenario, method=[*(replace(e, label=e.name) for e in four), *others])


def experiments(base: Scenario) -> dict[str, Scenario]:
    """The scenarios by name, from the result of `load_setting`."""
    setting = draw_setting(base)
    liars = len(setting.liars)
    if not 0 < liars < setting.nodes:
        raise TruefuseError(
            "the attack must capture some nodes but not all, since the claims compare them"
        )
    au = dict(make_method(AU, **base.method[METHODS.index(AU)].options).options)

    def variant(label: str, **options: Any) -> MethodEntry:
        return MethodEntry(name=AU, label=label, options=au | options)

    base = _attack(replace(base, steady=base.steady_rounds), probability=1.0)
    mixed = np.linspace(PROBABILITIES[0], PROBABILITIES[-1], liars).round(3).tolist()
    found = {NO_ATTACK: _attack(base, probability=0.0), ALWAYS: base}
    found[MIXED] = _attack(base, probability=mixed)
    found |= {name: _attack(base, probability=p) for p, name in SOMETIMES.items()}

    pairs = [variant(pair_label(a, b), a=a, b=b) for a in WIDTHS for b in POWERS]
    found["a-and-b"] = replace(base, method=pairs)
    widths = replace(base, method=[variant(width_label(a), a=a) for a in WIDTHS])
    found |= {name: _from(widths, setting, distance) for distance, name in BY_DISTANCE.items()}

    parts = [
        MethodEntry(
            name="diffusion",
            label=label,
            options=au | {"gain": gain, "combiner": combiner, "readings": "shared"},
        )
        for label, (gain, combiner) in ABLATIONS.items()
    ]
    found["ablation"] = replace(base, method=[variant(AU), *parts])
    everyone, options = replace(base, method=[*base.method, *parts]), base.attack[0].options
    found |= {n: _attack(everyone, options=options | {"size": s}) for s, n in BY_SIZE.items()}

    bound = theory.step_bound(setting.topology, setting.regressor_variance, au["weights"])
    found["bound"] = replace(base, method=[variant(AU, step=round(NEAR_BOUND * bound, 6))])
    within = replace(base, method=[variant(AU, step=min(au["step"], NEAR_BOUND * bound))])
    found["bound-far"] = _from(replace(within, rounds=4 * base.rounds), setting, FAR)
    found["long"] = replace(base, rounds=2 * base.rounds, method=[variant(AU)])
    halved = variant("half step", step=au["step"] / 2)
    found["longer"] = replace(base, rounds=4 * base.rounds, method=[variant(AU), halved])
    return {name: replace(scenario, title=name) for name, scenario in found.items()}


def _attack(scenario: Scenario, **changes: Any) -> Scenario:
    return replace(scenario, attack=[replace(scenario.attack[0], **changes)])


def _from(scenario: Scenario, setting: Setting, distance: float) -> Scenario:
    """Every method starts at zero, so the starting distance is ‖x°‖."""
    truth = replace(scenario.truth, value=None, dim=len(setting.truth), norm=distance)
    return replace(scenario, truth=truth)
