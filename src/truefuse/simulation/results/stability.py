"""A method's step against the theory's bounds."""

from truefuse.common.errors import TruefuseError
from truefuse.engine.round import Round
from truefuse.methods import Method
from truefuse.methods.weights import WeightSpec, weight_rule
from truefuse.simulation.results.result import MethodResult
from truefuse.simulation.scenario.schema import Scenario
from truefuse.simulation.scenario.setting import Setting


def theory_applies(scenario: Scenario) -> bool:
    """White regressors, one truth, links that deliver, and no attack that feeds estimates back."""
    regressors, faults = scenario.regressors, scenario.faults
    plain = ("inject", "noise", "offset", "gain", "stuck")
    coloured = regressors.correlation or regressors.persistence or regressors.kind != "gaussian"
    return not (
        coloured
        or scenario.world
        or regressors.mean
        or regressors.file is not None
        or any((faults.lost, faults.late, faults.sleep, faults.missing, faults.down, faults.bits))
        or scenario.network.sequence
        or scenario.truth.groups
        or scenario.truth.values
    ) and all(attack.kind in plain and attack.links is None for attack in scenario.attack)


def is_too_large(round: Round, scenario: Scenario, setting: Setting, failed: bool) -> bool:
    """Whether the step is the cause, even though the error has not overflowed.

    Just above the mean-square bound, rare runs carry the growth, and a sample may miss them.
    A method with a bounded gain never overflows, but has `failed` if it ends worse than it began.
    """
    step = _step(method := round.method)
    if scenario.world or step is None:  # the bounds are those of Gaussian regressors
        return False
    if step <= min(_safe_step(setting), 1 / setting.regressor_variance.max()):
        return False
    exact = _mean_square_bound(method, setting) if theory_applies(scenario) else None
    if exact is not None:
        return step >= exact
    return failed and step >= _bound_27(round, setting)


def advice(round: Round, scenario: Scenario, setting: Setting) -> str:
    """For a method that diverged: the largest stable step, or else the likely cause."""
    cause = "the attack or the noise" if scenario.attack else "the noise or the method itself"
    step = _step(method := round.method)
    if step is None and isinstance(method.options.get("step"), list):
        return f"the error grows without limit; lower the largest steps, or suspect {cause}"
    if step is None:
        return f"the error grows without limit, driven by {cause}"
    if scenario.world:
        return f"the error grows without limit at step = {step:g}; lower it, or suspect {cause}"
    largest = _bound_27(round, setting)
    bounds = f"the paper's bound (27) is {largest:.3g}"
    if (exact := _mean_square_bound(method, setting)) is not None:
        bounds, largest = f"the mean-square bound is {exact:.3g}, and {bounds}", exact
    elif method.traits.linear:
        largest = _safe_step(setting)
        bounds = f"{largest:.3g} is stable in mean square, and {bounds}"
    if step >= largest:
        return f"step = {step:g} is too large: {bounds}"
    if not theory_applies(scenario):
        bounds = f"with white regressors, perfect links and no attack, {bounds}"
    return f"the error grows without limit at step = {step:g} ({bounds}); suspect {cause}"


def _step(method: Method) -> float | None:
    step = method.options.get("step")
    return step if isinstance(step, int | float) else None


def _safe_step(setting: Setting) -> float:
    """The mean-square bound of a lone LMS filter; cooperation only raises it."""
    return float(2 / ((len(setting.truth) + 2) * setting.regressor_variance.max()))


def _bound_27(round: Round, setting: Setting) -> float:
    from truefuse.simulation import theory  # slow to import, and seldom needed

    shared = "readings" in round.used["adapt"]
    return theory.step_bound(
        setting.topology, setting.regressor_variance, weights_of(round.method), shared
    )


def _mean_square_bound(method: Method, setting: Setting) -> float | None:
    from truefuse.simulation import theory

    closed_form = method.traits.theory
    if closed_form is None or (closed_form == "dlms" and setting.nodes > theory.MOST_NODES):
        return None
    variance, dim = setting.regressor_variance, len(setting.truth)
    return theory.mean_square_bound(
        setting.topology, variance, dim, closed_form, weights_of(method)
    )


def weights_of(method: Method | MethodResult) -> WeightSpec:
    """The method's `weights`, if they are a rule's name or a combination matrix."""
    weights: WeightSpec = method.options.get("weights", "uniform")
    try:
        weight_rule(weights)
    except TruefuseError:  # a user's option of that name
        return "uniform"
    return weights
