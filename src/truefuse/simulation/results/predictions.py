"""The theory that applies to a simulation's result, to draw over its curves."""

from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.engine.round import starting_estimates
from truefuse.simulation import theory
from truefuse.simulation.attacks import ON_READINGS, attack_options
from truefuse.simulation.results.result import MethodResult, Result
from truefuse.simulation.results.stability import theory_applies, weights_of


class Prediction(NamedTuple):
    curve: Floats  # (rounds,)
    nodes: Floats  # (nodes,): means over the steady window


def predict(result: Result, method: MethodResult) -> dict[str, Prediction] | None:
    """Exact `"msd"` and `"emse"` of `nc-lms` or `dlms`, under no attack or a lasting `inject`."""
    scenario, setting, closed_form = result.scenario, result.setting, method.traits.theory
    attacks = scenario.attack
    if (
        not (
            closed_form
            and "step" in method.options
            and _is_plain(result)
            and theory_applies(scenario)
        )
        or method.status == "diverged"
    ):
        return None
    if len(attacks) > 1 or any(a.kind != "inject" or a.start or a.end for a in attacks):
        return None
    if closed_form == "dlms" and setting.nodes > theory.MOST_NODES:
        return None
    size = (attack_options("inject") | attacks[0].options)["size"] if attacks else 0
    if setting.nodes * scenario.rounds > theory.MOST_VALUES or not np.isfinite(size):
        return None
    noise = setting.noise_variance * (1 + scenario.noise.impulses * scenario.noise.impulse_size**2)
    start = starting_estimates(scenario.start, setting.nodes, len(setting.truth))
    msd = theory.transient_msd(
        setting.topology,
        setting.regressor_variance,
        noise,
        setting.truth,
        scenario.rounds,
        method.options["step"],
        closed_form,
        weights_of(method),
        size * setting.direction,
        _tampered_share(result),
        0 if scenario.faults.on == "readings" else scenario.faults.noise,
        start,
    )
    before = np.vstack([((start - setting.truth) ** 2).sum(axis=1), msd[:-1]])
    return {
        metric: Prediction(errors.mean(axis=1), errors[-scenario.steady_rounds :].mean(axis=0))
        for metric, errors in {"msd": msd, "emse": before * setting.regressor_variance}.items()
    }


def central_bound(result: Result) -> Floats | None:
    """For each round, the MSD of a centre that has every untampered reading so far."""
    scenario, setting = result.scenario, result.setting
    kept = (1 - _tampered_share(result)) * (1 - scenario.faults.missing * ~setting.is_liar)
    given = scenario.regressors
    coloured = given.correlation or given.mean or (given.persistence and given.kind != "gaussian")
    if not _is_plain(result) or coloured or given.file is not None or setting.group is not None:
        return None
    if not kept.any() or not setting.noise_variance.all():
        return None
    return theory.central_bound(
        setting.regressor_variance,
        setting.noise_variance,
        len(setting.truth),
        np.arange(1, scenario.rounds + 1),
        1 - kept,
    )


def _is_plain(result: Result) -> bool:
    truth = result.scenario.truth
    if result.scenario.world:
        return False
    return truth.jump is None and not truth.drift and result.scenario.noise.kind == "gaussian"


def _tampered_share(result: Result) -> Floats:
    """By node, under the built-in attacks on readings that last throughout."""
    kept, kinds = np.ones(result.setting.nodes), [recipe.__name__ for recipe in ON_READINGS]
    for attack, nodes in zip(result.scenario.attack, result.setting.captured, strict=True):
        if attack.kind in kinds and len(nodes) and not (attack.start or attack.end):
            kept[nodes] *= 1 - np.array(attack.probability)
    return 1 - kept
