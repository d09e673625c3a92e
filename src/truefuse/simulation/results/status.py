"""Whether a method's figures are an answer, and what to change if they are not."""

import dataclasses
import math

import numpy as np
from msgspec.structs import replace

from truefuse.common.arrays import Floats
from truefuse.engine.machine import LANES
from truefuse.methods import Method
from truefuse.simulation.results import stability
from truefuse.simulation.results.result import Status, decibels
from truefuse.simulation.run.experiment import Experiment
from truefuse.simulation.run.running import Tally, merge, run_packs
from truefuse.simulation.scenario.networks import components
from truefuse.simulation.scenario.own_world import OwnWorld
from truefuse.simulation.scenario.schema import Network, Scenario
from truefuse.simulation.scenario.setting import Setting

SHORTFALL = 0.2  # of the way from the start to x°, left at the end: stalled
USUAL_ROUNDS = 1500  # rounds, the standard setting's
UNSETTLED_DB = 3  # the fall within the steady window that gives a warning
FAR_WORSE = 10  # times the error of the starting estimate; misadjustment never costs 10 dB
_OVERFLOW = 1e150  # beyond it, the squares behind the confidence intervals overflow


def judge(experiment: Experiment, tally: Tally, diagnose: bool) -> list[tuple[Status, str]]:
    """The status of each method, and its advice.

    Under heavy tails the largest draw decides a mean, so what did not overflow is judged without.
    """
    real = experiment, tally
    control = _with_light_tails(experiment) if diagnose and experiment.heavy_tails else real
    return [
        _with_groups(*(real if _overflowed(tally, number) else control), number, diagnose)
        for number in range(len(experiment.methods))
    ]


def _overflowed(tally: Tally, number: int) -> bool:
    steady, last = tally.runs[number, :, 0], tally.curves[number, 0, 0, -1]
    return not ((steady < _OVERFLOW).all() and np.isfinite(last))


def _with_light_tails(experiment: Experiment) -> tuple[Experiment, Tally]:
    scenario, own = experiment.scenario, experiment.setting.own_world
    noise = replace(scenario.noise, kind="gaussian")
    own = own and dataclasses.replace(own, light_tails=True)
    setting = dataclasses.replace(experiment.setting, own_world=own)
    control = Experiment(replace(_one_pack(scenario), noise=noise), setting)
    return control, merge(run_packs(control, threads=1))


def _one_pack(scenario: Scenario) -> Scenario:
    return replace(scenario, runs=min(scenario.runs, LANES), radio=None, detection=None, trace=None)


def _with_groups(
    experiment: Experiment, tally: Tally, number: int, diagnose: bool
) -> tuple[Status, str]:
    status, advice = _judge(experiment, tally, number, diagnose)
    setting = experiment.setting
    if setting.group is not None and experiment.methods[number].method.traits.one_truth:
        flag = (
            "it assumes one truth, and takes a neighbour of another group for a liar; "
            f"{len(setting.outnumbered):,} of {setting.nodes:,} nodes "
            "lack a majority of their own group around them, so they and their neighbours may "
            "end far from their own truth"
        )
        advice = "; ".join(filter(None, [flag, advice]))
    return status, advice


def _judge(experiment: Experiment, tally: Tally, number: int, diagnose: bool) -> tuple[Status, str]:
    """A method has diverged if its error overflows or keeps multiplying, if its step is unstable,
    or if it ends `FAR_WORSE` than the trivial error even without the attack. It has stalled if it
    ends `SHORTFALL` short of x° even without the attack, and is not on its way there.
    """
    scenario, setting, round = experiment.scenario, experiment.setting, experiment.rounds[number]
    method = round.method
    disturbed = scenario.attack or scenario.faults.noise or setting.group is not None
    distance = float(((setting.truths - experiment.world.start) ** 2).sum(axis=1).mean())
    curve = _curve(tally, number)
    overflowed = _overflowed(tally, number)
    if not diagnose:
        return "diverged" if overflowed else "ok", ""

    # The error of never moving, or of trusting one reading; a method that does worse has failed.
    trivial_error = tally.arrival[number, 1] / (scenario.runs * experiment.scored.sum())
    # A start near the truth must not make this test stricter.
    trivial_error += setting.truth @ setting.truth if scenario.start else 0
    noise, power = setting.noise_variance, setting.regressor_variance
    if own := setting.own_world:
        # Its truth may end near the start, and a node that senses nothing would excuse any error.
        trivial_error += own.largest_truth + own.dim * noise.mean() / power.mean()
    else:
        trivial_error += len(setting.truth) * (noise / power).max()
    failed = overflowed or curve[-scenario.steady_rounds :].mean() > trivial_error
    if overflowed or _explodes(curve, scenario, trivial_error):
        return "diverged", stability.advice(round, scenario, setting)
    if stability.is_too_large(round, scenario, setting, failed):
        return "diverged", stability.advice(round, scenario, setting)
    # Just after a jump, a sound method is still where the truth was.
    limit = FAR_WORSE * (
        trivial_error + (setting.truth @ setting.truth) * bool(scenario.truth.jump)
    )
    if (ending := curve[-scenario.steady_rounds :].mean()) > limit:
        if disturbed:  # the attack may be the cause, so check without it
            ending = _undisturbed(experiment, number).runs[0, 0, 0].mean()
        if not ending <= limit:
            return "diverged", (
                "with no attack it ends far worse than it began; "
                "suspect the method's arithmetic, its options, or the noise"
            )
    arrival = tally.arrival[number]
    short = _falls_short(tally, number, own)
    far = short or ("a" in method.options and arrival[2] > 0.5 * arrival[1])
    if far and not _under_way(curve, scenario, distance):
        # Liars and other groups also hold a method back, so it must stall without them too.
        alone, n = (_undisturbed(experiment, number), 0) if disturbed else (tally, number)
        if _falls_short(alone, n, own) and not _under_way(_curve(alone, n), scenario, distance):
            return "stalled", _stalled_advice(method, scenario, setting, alone.arrival[n], distance)
    elif short:
        return "ok", "not yet steady: it is still on its way to x°; give it more rounds"
    return "ok", _unsettled(curve, scenario)


def notes_on(experiment: Experiment) -> list[str]:
    """Which assumptions of the standard setting the network and its liars break."""
    notes, setting = [], experiment.setting
    if experiment.heavy_tails:
        guess = setting.own_world is not None
        notes.append(
            f"The noise {'seems to have' if guess else 'has'} no finite variance, so a mean error "
            "need not exist, and has no interval."
            + ' If the variance is finite, set average = "mean".'
            * guess
        )
    if len(outvoted := setting.outvoted):
        shown = ", ".join(str(setting.names[node]) for node in outvoted[:8])
        notes.append(
            f"No honest majority in {len(outvoted):,} of {setting.nodes:,} neighbourhoods "
            f"(around {shown}{', ...' if len(outvoted) > 8 else ''}): there, liars that agree "
            "with each other cannot be told from the truth."
        )
    edges, honest = setting.layout.edges, ~setting.is_liar
    directed = setting.layout.directed
    parts = components(setting.nodes, edges, directed).max() + 1
    if parts > 1:
        how = "that do not all hear each other" if directed else "that do not hear each other"
        notes.append(f"The network is in {parts:,} parts {how}.")
    among_honest = components(setting.nodes, edges[honest[edges].all(axis=1)], directed)
    if (cut := np.count_nonzero(np.bincount(among_honest[honest]))) > parts:
        notes.append(f"The liars cut the honest nodes into {cut:,} groups.")
    if setting.group is not None:
        notes.append(
            f"The nodes are in {setting.group.max() + 1:,} groups with different truths. "
            "Each node's error is measured from its own group's truth."
        )
    if setting.layout.weighted and not any(round.uses("matrix") for round in experiment.rounds):
        notes.append(
            "The graph's edge weights are not used. To combine by them, give a method a "
            "combination matrix as its weights."
        )
    return notes


def _explodes(curve: Floats, scenario: Scenario, trivial_error: float) -> bool:
    """Far above the trivial error, and growing tenfold each quarter since the last event."""
    since = max([scenario.truth.jump or 0, *(attack.start for attack in scenario.attack)])
    if len(curve) - since < 8:
        return False
    _, second, third, last = (np.median(part) for part in np.array_split(curve[since:], 4))
    return bool(last > 1e4 * trivial_error and last > 10 * third > 100 * second)


def _curve(tally: Tally, number: int) -> Floats:
    return np.asarray(tally.curves[number, 0, 0] / tally.runs.shape[-1])


def _falls_short(tally: Tally, number: int, own: OwnWorld | None) -> bool:
    """Most of the final error lies along x°, on the side of the start.

    In a user's world the readings may not lead all the way. It is no stall to predict them, or to
    end at the share of x° that they show.
    """
    if own and tally.runs[number, 1, 0].mean() < SHORTFALL**2 * own.signal:
        return False
    along, square_truth, square_error = tally.arrival[number]
    shortfall = 1 - along / square_truth if square_truth else 0
    short = 1 - shortfall < (1 - SHORTFALL) * (own.reach if own else 1)
    return bool(short and shortfall**2 * square_truth > 0.5 * square_error)


def _under_way(curve: Floats, scenario: Scenario, distance: float) -> bool:
    """Whether the run is short, and its rate so far would bring it to x° in `USUAL_ROUNDS`."""
    jump = scenario.truth.jump
    first = distance if jump is None else curve[jump]
    elapsed = len(curve) - (jump or 0)
    if elapsed >= USUAL_ROUNDS or not first:
        return False
    return bool((1 - math.sqrt(curve[-1] / first)) / elapsed * USUAL_ROUNDS > 1 - SHORTFALL)


def _undisturbed(experiment: Experiment, number: int) -> Tally:
    """A pack of runs of one method, with no attack, no noise on the links, and one truth."""
    scenario, entry = experiment.scenario, experiment.scenario.method[number]
    control = replace(_one_pack(scenario), attack=[], method=[entry])
    control = replace(control, faults=replace(scenario.faults, noise=0))
    own = experiment.setting.own_world
    own = own and dataclasses.replace(own, one_truth=True)
    setting: Setting | None = dataclasses.replace(
        experiment.setting, group=None, group_truths=None, own_world=own
    )
    by_node = [scenario.regressors.variances, scenario.noise.variances, *entry.options.values()]
    by_node += [scenario.start]
    simple = experiment.setting.group is None and not (experiment.setting.recorded or own)
    if experiment.setting.nodes > 1000 and simple and not any(isinstance(n, list) for n in by_node):
        control, setting = replace(control, network=Network()), None  # as telling, and far cheaper
    return merge(run_packs(Experiment(control, setting), threads=1))


def _stalled_advice(
    method: Method, scenario: Scenario, setting: Setting, arrival: Floats, distance: float
) -> str:
    truth, (along, square_truth, _) = setting.truth, arrival
    if scenario.truth.jump is not None:
        after = -truth if scenario.truth.jump_to is None else np.array(scenario.truth.jump_to)
        distance = max(distance, float((after - truth) @ (after - truth)))
    error = math.sqrt(distance * setting.regressor_variance.mean() + setting.noise_variance.mean())
    if own := setting.own_world:  # whose regressors need not be white
        error = min(error, math.sqrt(own.signal + setting.noise_variance.mean()))
    left = (
        f"it is still {1 - along / square_truth:.0%} short of x° after {scenario.rounds:,} rounds"
    )
    width = method.options.get("a")
    widthless = method.options.get("gain") in ("linear", "sign", "least-power")
    if isinstance(width, int | float) and not widthless and width < 0.8 * error:
        return (
            f"{left}: errors of about {error:.2g} are far beyond a = {width:g}, so the penalty "
            f"discards them; try a = {error:.2g}"
        )
    remedies = {"step": " or a larger step", "memory": " or a shorter memory"}
    return f"{left}; give it more rounds" + "".join(remedies.get(key, "") for key in method.options)


def _unsettled(curve: Floats, scenario: Scenario) -> str:
    """A fall within the steady window, to a new low: a curve that oscillates was as low before."""
    window, quarter = curve[-scenario.steady_rounds :], scenario.steady_rounds // 4
    if not quarter:
        return ""
    first, *_, last = decibels([np.median(part) for part in np.array_split(window, 4)])
    events = [scenario.truth.jump, *(n for a in scenario.attack for n in (a.start, a.end))]
    since = max(n or 0 for n in events if (n or 0) < len(curve))
    earlier = curve[since : len(curve) - 3 * quarter]
    starts = range(0, len(earlier) - quarter + 1, -(-quarter // 4))
    lowest = decibels(min((np.median(earlier[n : n + quarter]) for n in starts), default=np.inf))
    if first - last > UNSETTLED_DB and lowest - last > UNSETTLED_DB / 2:
        return f"not yet steady: the MSD falls {first - last:.0f} dB within the steady window"
    return ""
