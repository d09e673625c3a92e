"""Runs a method on trials, a pack at a time, and scores it against least squares."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from truefuse.common.arrays import Floats, Ints
from truefuse.common.limits import require_memory
from truefuse.engine.economy import kept_by_senders, without_unread
from truefuse.engine.machine import LANES, Machine, Program
from truefuse.engine.round import Channel, Round
from truefuse.engine.stream import replay
from truefuse.engine.tables import Stage, Table, Write
from truefuse.engine.topology import Topology
from truefuse.maths import Value, is_finite, position, where
from truefuse.methods import Method, MethodSpec, make_method
from truefuse.simulation.arena.search.readings import DEVIATION, Streams, streams
from truefuse.simulation.arena.search.trial import Ring, Trial

DIVERGED = 1e12  # deviations; stands for any error beyond it, or one that is not a number
YARDSTICK_FACTOR = 3  # allows for a method that is told neither the liars nor the best memory
_MEMORIES = np.array([2, 5, 10, 20, 50, 150, 500, np.inf])  # rounds
_CHECKS = 25  # rounds at which the yardstick is solved for
_STEPS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.8)  # over the regressors' mean square length
_SLOTS = 100


class Outcome(NamedTuple):
    """Root mean square errors over the last third of a trial, in noise deviations.

    `error` is that of the honest nodes. `yardstick` is that of least squares on all their
    readings, at its best fixed memory, and `alone` that of the worst of them on its own readings.
    `start` is that of a node that never leaves its first estimate. `outnumbered` says that
    some node hears no honest majority among the nodes that have seen a coefficient.
    """

    trial: Trial
    error: float
    yardstick: float
    alone: float
    start: float
    outnumbered: bool

    @property
    def score(self) -> float:
        """The error over one deviation, or over what the readings allow if that is more.

        Under attack they allow the worst honest node's error alone, and else three yardsticks.
        Otherwise the worst trial would be one in which the data decide nothing.
        """
        allowed = self.alone if self.trial.lie else YARDSTICK_FACTOR * self.yardstick
        return self.error / max(1, allowed) if self.error < DIVERGED else DIVERGED


class _Forging(Channel):
    """Links that carry a node's `forged` φ where it is finite; added to the victim's if `leads`."""

    def __init__(self, forged: Table, leads: Table) -> None:
        self._forged, self._leads = forged, leads

    def estimates(self, round: Round) -> tuple[list[Value], list[Stage]]:
        phi, *fields = (table.across() for table in round.outbox)
        forged, carried = self._forged.across(), Table("link", phi.shape)
        told = forged + where(self._leads.here(), round.phi.here(), 0)
        sent = where(is_finite(forged) & (position() > 0), told, phi)
        return [carried.here(), *fields], [[Write(carried, sent)]]


class TrialRunner:
    """A method, compiled for one ring."""

    def __init__(self, method: Method, ring: Ring) -> None:
        size = 8 * 6 * LANES * ring.rounds * ring.nodes * ring.dim
        require_memory(size, f"trials of {ring.rounds:,} rounds in {ring.dim} dimensions")
        self._u, self._forged, self._x = (Table("node", (ring.dim,), True) for _ in range(3))
        self._y, self._leads = Table("node", per_round=True), Table("network")
        topology = Topology.from_edges(ring.nodes, ring.edges)
        round = Round(method, topology, self._u, self._y, _Forging(self._forged, self._leads))
        stages = [*round.stages, [Write(self._x, round.x.here())]]
        memories = round.memories.values()
        stages = kept_by_senders(without_unread(stages, memories), memories)
        self._machine = Machine(Program(topology, stages, LANES, _SLOTS))

    def estimates(self, fed: Sequence[Streams]) -> Floats:
        """Every node's estimate, (trials, rounds, nodes, dim), for at most a pack of trials."""
        machine = self._machine
        machine.clear()
        estimates = np.empty((len(fed), *fed[0].u.shape))
        machine[self._leads][:, : len(fed)] = [one.leads for one in fed]
        for first in range(0, estimates.shape[1], _SLOTS):
            count = min(_SLOTS, estimates.shape[1] - first)
            part = slice(first, first + count)
            for lane, one in enumerate(fed):
                for table, array in (self._u, one.u), (self._y, one.y), (self._forged, one.forged):
                    machine[table][:count, ..., lane] = array[part]
            machine.run(first, count)
            estimates[:, part] = np.moveaxis(machine[self._x][:count, ..., : len(fed)], -1, 0)
        return estimates

    def score(self, trials: Sequence[Trial]) -> list[Outcome]:
        """The outcomes of at most a pack of trials."""
        fed, outcomes = [streams(trial) for trial in trials], []
        for trial, one, x in zip(trials, fed, self.estimates(fed), strict=True):
            tail = trial.ring.scored
            error = _deviations(x[tail, one.honest] - one.truth[tail, None])
            rivals = yardstick(one, tail), worst_alone(one, tail), _deviations(one.truth[tail])
            outcomes.append(Outcome(trial, error, *rivals, _outnumbered(one, trial.ring)))
        return outcomes


def play(trial: Trial, method: MethodSpec = "trust", **options: Any) -> Floats:
    """Every node's estimate after every round of a trial, as `replay` gives them."""
    runner = TrialRunner(make_method(method, **options), trial.ring)
    return np.asarray(runner.estimates([streams(trial)])[0])


def score(trial: Trial, method: MethodSpec = "trust", **options: Any) -> Outcome:
    """A method's error in one trial, beside the yardstick's."""
    return TrialRunner(make_method(method, **options), trial.ring).score([trial])[0]


def best_dlms(trial: Trial) -> float:
    """The error of `dlms` at its best step, which is sought in proportion to the regressors."""
    fed = streams(trial)
    power = float(np.mean(np.sum(fed.u**2, axis=2))) or 1.0
    errors = [
        replay(fed.u, fed.y, nx.Graph(trial.ring.edges), "dlms", step=step / power)
        - fed.truth[:, None]
        for step in _STEPS
    ]
    return min(_deviations(error[trial.ring.scored]) for error in errors)


def yardstick(fed: Streams, tail: slice) -> float:
    """The error of exponentially weighted least squares on the honest readings, at its best."""
    heard = np.isfinite(fed.y[:, fed.honest])
    u, y = fed.u[:, fed.honest] * heard[..., None], np.nan_to_num(fed.y[:, fed.honest])
    return _least_squares(u, y, np.arange(len(u)), fed.truth, tail)


def worst_alone(fed: Streams, tail: slice) -> float:
    """The same for the worst honest node by itself, with a memory counted in its own readings."""

    def alone(node: int) -> float:
        times = np.flatnonzero(np.isfinite(fed.y[:, node]) & fed.u[:, node].any(axis=1))
        u, y = fed.u[times, node, None], fed.y[times, node, None]
        return _least_squares(u, y, times, fed.truth, tail)

    return max(map(alone, np.flatnonzero(fed.honest).tolist()))


def _outnumbered(fed: Streams, ring: Ring) -> bool:
    shown = (fed.u != 0) & np.isfinite(fed.y)[..., None]
    honest = shown[: ring.scored.start].any(axis=0) & fed.honest[:, None]
    lying = shown.any(axis=0) & ~fed.honest[:, None]
    hears = nx.to_numpy_array(nx.Graph(ring.edges), range(ring.nodes)) + np.eye(ring.nodes)
    return bool((hears @ lying >= np.maximum(hears @ honest, 1)).any())


def _least_squares(u: Floats, y: Floats, times: Ints, truth: Floats, tail: slice) -> float:
    """`u` and `y` hold the readings of the rounds `times`, and forgetting counts only those."""
    dim = u.shape[2]
    # The checks fall at irregular rounds, so that they keep step with no cycle or schedule.
    checks = np.random.default_rng(0).choice(np.arange(len(truth))[tail], _CHECKS, replace=False)
    age = np.searchsorted(times, checks, side="right")[:, None] - 1 - np.arange(len(times))
    by_age = (1 - 1 / _MEMORIES)[:, None] ** np.arange(len(times) + 1)
    by_age[by_age < 1e-100] = 0  # subnormal numbers would slow the product a hundredfold
    by_age[:, -1] = 0  # for readings yet to come
    moments = u.swapaxes(1, 2) @ np.concatenate([u, y[..., None]], axis=2)
    sums = np.tensordot(by_age[:, np.maximum(age, -1)], moments, 1)
    x = np.linalg.solve(sums[..., :dim] + 1e-9 * np.eye(dim), sums[..., dim:])[..., 0]
    return min(_deviations(errors) for errors in x - truth[checks])


def _deviations(errors: Floats) -> float:
    with np.errstate(all="ignore"):
        return float(np.fmin(np.sqrt((errors**2).sum(-1).mean()) / DEVIATION, DIVERGED))
