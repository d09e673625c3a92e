"""The truth and the honest readings, which all the methods of a scenario share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from truefuse.engine.draws import Draws
from truefuse.engine.machine import Machine
from truefuse.engine.round import starting_estimates
from truefuse.engine.tables import Stage, Table, Write, index
from truefuse.maths import Operand, Value, as_value, cos_sin, exp, log, maximum, sqrt, stack, where
from truefuse.simulation.scenario.own_world import OwnWorld
from truefuse.simulation.scenario.schema import Noise, Scenario
from truefuse.simulation.scenario.setting import Setting

_IN_CACHE = 400_000  # bytes


def datum(number: float) -> Value:
    """A number as a kernel's data even if it is 0 or 1, so that no value of it compiles anew."""
    return as_value(np.array([number], dtype=np.float64))[0]


class World(ABC):
    """`stages` that fill the tables `u` and `y`, and what the `truth` then is."""

    truth: Value
    complete = True  # whether every node has a reading in every round
    bytes_per_run = 0  # that its feeder holds

    def __init__(self, scenario: Scenario, setting: Setting) -> None:
        self.seed, self.dim = scenario.seed, len(setting.truth)
        self.run = Table("network")  # each lane's run number
        self.u, self.y = Table("node", (self.dim,)), Table("node")
        self.stages: list[Stage] = []
        self.start = starting_estimates(scenario.start, setting.nodes, self.dim)

    @abstractmethod
    def feeder(self, machine: Machine, runs: range) -> Callable[[range], None]:
        """A function that puts in what these runs need for the rounds that are to run next."""

    def draws(self, place: Operand, round_: Operand | None = None) -> Draws:
        return Draws(self.seed, self.run.here(), place, round_)


class ArrayWorld(World):
    """A world of the user's own: the runs of a pack are drawn whole, and copied in by stretches."""

    complete = False

    def __init__(self, scenario: Scenario, setting: Setting, own: OwnWorld) -> None:
        super().__init__(scenario, setting)
        self._own, truth = own, Table("node", (self.dim,))
        kept = self.u, self.y, truth
        self._fed = [Table("node", table.shape, per_round=True) for table in kept]
        self.stages.append([Write(t, fed.here()) for t, fed in zip(kept, self._fed, strict=True)])
        self.truth = truth.here()
        self.bytes_per_run = 8 * scenario.rounds * setting.nodes * (2 * self.dim + 1)

    def feeder(self, machine: Machine, runs: range) -> Callable[[range], None]:
        drawn = [self._own.draw(run) for run in runs]

        def feed(rounds: range) -> None:
            # A few rounds at a time, so that they stay in the cache from one lane to the next.
            step = max(1, _IN_CACHE // machine[self._fed[0]][0].nbytes)
            for table, arrays in zip(self._fed, zip(*drawn, strict=True), strict=True):
                for slot in range(0, len(rounds), step):
                    part = rounds[slot : slot + step]
                    slots = machine[table][slot : slot + len(part)]
                    for lane, array in enumerate(arrays):
                        slots[..., lane] = array[part.start : part.stop]

        return feed


class StandardWorld(World):
    """Equation (1), y = uᵀx° + n."""

    def __init__(self, scenario: Scenario, setting: Setting) -> None:
        super().__init__(scenario, setting)
        self.truth = self._truth(scenario, setting)

        draws = self.draws(index("node"))
        normals = draws.normal("reading", self.dim + 1)
        deviation = Table.fixed("node", np.sqrt(setting.regressor_variance)).here()
        self._recording, self._recorded = setting.recorded, Table("node", (self.dim,), True)
        u, remembering = self._regressor(scenario, normals[: self.dim] * deviation)
        deviation = Table.fixed("node", np.sqrt(setting.noise_variance)).here()
        noise = _unit_noise(scenario.noise, normals[self.dim], draws) * deviation
        self.stages.append([Write(self.u, u), Write(self.y, u @ self.truth + noise), *remembering])

    def feeder(self, machine: Machine, runs: range) -> Callable[[range], None]:
        def feed(rounds: range) -> None:
            if self._recording:
                for lane, run in enumerate(runs):
                    rows = self._recording.rows_at(self.seed, run, np.array(rounds))
                    machine[self._recorded][: len(rounds), ..., lane] = rows

        return feed

    def _truth(self, scenario: Scenario, setting: Setting) -> Value:
        given, truth = scenario.truth, as_value(setting.truth)
        if setting.group is not None:
            truth = Table.fixed("node", setting.truths).here()
        if given.jump is not None:
            after = -truth if given.jump_to is None else np.array(given.jump_to)
            truth = where(index("round") >= datum(given.jump), after, truth)
        if given.drift:
            # Each node takes the same walk, so that no stage has to run once for the network.
            walk = Table("node", (self.dim,))
            step = datum(given.drift) * self.draws(0).normal("drift", self.dim)
            self.stages.append([Write(walk, walk.here() + step)])
            truth = truth + walk.here()
        return truth

    def _regressor(self, scenario: Scenario, white: Value) -> tuple[Value, Stage]:
        """The regressor, and the writes that keep what the next one needs."""
        if self._recording:
            return self._recorded.here(), []
        u, given = white, scenario.regressors
        delay_line = given.kind == "delay-line"
        last = self.u if given.mean is None else Table("node", (self.dim,))  # without the mean
        if rho := given.persistence if delay_line else given.correlation:
            # The Cholesky factor of ρ^|i−j|.
            lag = np.arange(self.dim)[:, None] - np.arange(self.dim)
            factor = np.tril(np.cumprod([1, *[rho] * self.dim], dtype=np.float64)[abs(lag)])
            factor[:, 1:] *= math.sqrt(1 - rho * rho)
            u = as_value(factor) @ u
        if (rho := given.persistence) or delay_line:
            later = rho * last.here() + math.sqrt(1 - rho * rho) * u
            if delay_line:  # its first round is a stretch of the same stationary signal
                later = stack(later[0], *(last.here()[tap] for tap in range(self.dim - 1)))
            u = where(index("round") > 0, later, u)
        if given.mean is None:
            return u, []
        return u + np.broadcast_to(given.mean, self.dim), [Write(last, u)]


def _unit_noise(noise: Noise, normal: Value, draws: Draws) -> Value:
    """Noise in units of the node's σn."""
    value = normal
    if noise.kind == "student":
        value = _student(draws.uniform("student", 2), noise.freedom)
    elif noise.kind == "stable":
        value = _stable(draws.uniform("stable", 2), noise.alpha)
    if noise.impulses:
        struck = draws.uniform("impulse") < datum(noise.impulses)
        value = value + where(struck, datum(noise.impulse_size) * draws.normal("impulse size"), 0)
    return value


def _student(uniform: Value, freedom: float) -> Value:
    """Student's t, by the polar form that becomes Box and Muller's as `freedom` grows."""
    square = datum(freedom) * (exp(datum(-2 / freedom) * log(uniform[0])) - 1)
    return sqrt(maximum(square, 0)) * cos_sin(uniform[1])[0]


def _stable(uniform: Value, alpha: float) -> Value:
    """Symmetric α-stable, from a uniform angle and an exponential; N(0, 1) at α = 2."""
    turns, waiting, a = (uniform[0] - 0.5) * 0.5, -log(uniform[1]), datum(alpha)
    cosine, rest = (maximum(cos_sin(part * turns)[0], 1e-17) for part in (1, 1 - a))
    size = exp(((1 - a) * log(rest / waiting) - log(cosine)) / a)
    return cos_sin(a * turns)[1] * size * math.sqrt(0.5)
