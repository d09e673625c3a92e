"""A scenario as one compiled program: the world, the attacks, each method, and its metrics."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from truefuse.common.arrays import Bools
from truefuse.common.errors import TruefuseError
from truefuse.common.limits import require_memory
from truefuse.engine.economy import economise, kept_by_senders, without_unread
from truefuse.engine.machine import LANES, Machine, Program
from truefuse.engine.round import Round
from truefuse.engine.tables import Stage, Table, Write, index
from truefuse.engine.view import Seed
from truefuse.engine.watching import with_watches
from truefuse.maths import Value, square_norm, stack, where
from truefuse.simulation.run.adversary import Adversary
from truefuse.simulation.run.measures.base import Measure
from truefuse.simulation.run.measures.detection import Alarms
from truefuse.simulation.run.measures.energy import Energy
from truefuse.simulation.run.measures.trace import Tracer
from truefuse.simulation.run.measures.traffic import Traffic
from truefuse.simulation.run.medium import HostileChannel, Medium
from truefuse.simulation.run.world import ArrayWorld, StandardWorld, datum
from truefuse.simulation.scenario.methods import build_methods
from truefuse.simulation.scenario.schema import Scenario
from truefuse.simulation.scenario.setting import Setting, draw_setting
from truefuse.simulation.scenario.tails import has_no_variance, leads_with_median

MOST_KEPT_RUNS = 2048  # whose curves give the quantiles
_QUARTILES = (0.25, 0.75)
_WORK_PER_CHUNK = 6_000_000  # links × dim² × methods × rounds: a fraction of a second
_MOST_SLOTS = 2048
_IN_CACHE = 4000  # links; beyond it, working a number out again is quicker than storing it
_HUGE = 300_000  # links; beyond it, half a pack at a time halves the memory


@dataclass(frozen=True, eq=False)
class Meter:
    """One metric's sums: over the scored nodes for each round, and over the steady rounds."""

    by_round: Table = field(default_factory=lambda: Table("block", per_round=True))
    by_node: Table = field(default_factory=lambda: Table("node"))

    def add(self, value: Value, scored: Value, steady: Value) -> Stage:
        return [
            Write(self.by_round, self.by_round.here() + where(scored, value, 0)),
            Write(self.by_node, self.by_node.here() + where(steady, value, 0)),
        ]


class Experiment:
    """Everything that the runs of a scenario share. Building it checks the whole scenario.

    The stages `at_end` run once, after the last round. For each method they fill `arrival`
    with the sums of xᵀx°, ‖x°‖² and ‖x − x°‖², which show whether it got there; x and x° are taken
    from the starting estimate.
    """

    def __init__(
        self, scenario: Scenario, setting: Setting | None = None, watching: bool = False
    ) -> None:
        methods = len(scenario.method)
        require_memory(250 * methods * scenario.rounds, f"the curves of {scenario.rounds:,} rounds")
        require_memory(200 * methods * scenario.runs, f"the figures of {scenario.runs:,} runs")
        self.scenario = scenario
        self.setting = setting = setting or draw_setting(scenario)
        self.methods = build_methods(scenario, setting)
        own = setting.own_world
        world = ArrayWorld(scenario, setting, own) if own else StandardWorld(scenario, setting)
        self.world = world
        # A world's tails are a guess from its first run, which its author may overrule.
        guessed = own and own.heavy_tails and scenario.average != "mean"
        self.heavy_tails = bool(guessed) or has_no_variance(scenario.noise)
        self.quantiles: list[float] = []  # of which curves are wanted
        if leads_with_median(scenario, not self.heavy_tails) or scenario.quantiles is not None:
            wanted_levels = _QUARTILES if scenario.quantiles is None else scenario.quantiles
            self.quantiles = sorted({0.5, *wanted_levels})
            curves = (2 * methods + 2) * min(scenario.runs, MOST_KEPT_RUNS)
            require_memory(8 * curves * scenario.rounds, "the quantiles")
        self.adversary = adversary = Adversary(scenario, setting, world)
        self.scored: Bools = ~adversary.is_forger
        if not self.scored.any():
            raise TruefuseError("every node forges its estimates, so there is none left to score")
        medium = Medium(scenario, setting, world)
        # Draws in one stage overlap in the processor; in stages of their own they would wait.
        *stages, sensing = world.stages
        stages += [sensing + adversary.schedules, *adversary.stages, *medium.stages]
        channels = {told: HostileChannel(medium, adversary, told) for told in (False, True)}
        seed = Seed(scenario.seed, world.run.here())

        scored = Table.fixed("node", self.scored).here()
        steady = index("round") >= datum(scenario.rounds - scenario.steady_rounds)
        self.meters = [(Meter(), Meter()) for _ in self.methods]  # MSD, EMSE
        self.arrival = [Table("block", (3,)) for _ in self.methods]
        self.rounds: list[Round] = []
        self.measures: list[list[Measure]] = []
        truth, truths = world.truth, Table("node", world.u.shape)
        stages += [[Write(truths, truth)]] if scenario.trace else []
        start = Table.fixed("node", world.start).here()
        closing = []
        for (_, method), (msd, emse), arrival in zip(
            self.methods, self.meters, self.arrival, strict=True
        ):
            channel = channels[method.traits.told]
            method = with_watches(method) if watching else method
            wanted = scenario.detection or scenario.trace
            trust = Table("link") if method.trust and wanted else None
            round = Round(method, setting.topology, channel.u, channel.y, channel, seed, trust)
            measures: list[Measure] = [Traffic(round, scenario, setting, medium)]
            if scenario.radio:
                measures.append(Energy(round, scenario, setting, medium, adversary, steady))
            if scenario.detection and trust:
                measures.append(Alarms(trust, scenario, setting, adversary, steady))
            if scenario.trace:
                tables = {"estimates": round.x, "truth": truths}
                tables |= {"trust": trust} if trust else {}
                measures.append(Tracer(tables, scenario, setting.topology))
            x = round.x.here()
            counting, *measuring = (stage for measure in measures for stage in measure.stages)
            stages += [
                emse.add((world.u.here() @ (x - truth)) ** 2, scored, steady),  # equation (38)
                *round.stages,
                msd.add(square_norm(x - truth), scored, steady) + counting,  # equation (37)
                *measuring,
            ]
            sums = stack(
                (x - start) @ (truth - start), square_norm(truth - start), square_norm(x - truth)
            )
            closing.append([Write(arrival, arrival.here() + where(scored, sums, 0))])
            self.rounds.append(round)
            self.measures.append(measures)
        kept = 8 * sum(one.size for measures in self.measures for one in measures)
        # They are gathered, joined, and copied once more to be saved.
        require_memory(3 * kept, "the trace" if scenario.trace else "the measures")

        if not watching:
            memories = [table for round in self.rounds for table in round.memories.values()]
            stages = kept_by_senders(without_unread(stages, memories), memories)
        link_count = len(setting.topology.neighbours)
        stages = economise(stages) if link_count <= _IN_CACHE else stages
        self.each_round, self.at_end = slice(len(stages)), slice(len(stages), None)
        work = link_count * max(world.dim, 3) ** 2 * methods
        slots = max(1, min(_WORK_PER_CHUNK // work, _MOST_SLOTS, scenario.rounds))
        lanes = 1 if scenario.runs <= 2 else LANES // 2 if link_count > _HUGE else LANES
        self.program = Program(setting.topology, stages + closing, lanes, slots)
        size = f"{setting.nodes:,} nodes in {world.dim} dimensions"
        require_memory(self.program.bytes_per_machine, f"the methods on {size}")
        # One run more, for the arrays that are being drawn.
        self.bytes_per_worker = self.program.bytes_per_machine + (lanes + 1) * world.bytes_per_run
        require_memory(self.bytes_per_worker, f"{scenario.rounds:,} rounds of a world of {size}")

    def begin(self, machine: Machine, runs: range) -> None:
        """Make a machine ready for the first round of these runs."""
        machine.clear()
        machine[self.world.run][0] = runs.start + np.arange(self.program.lanes)
        for round in self.rounds:
            machine[round.x][:] = self.world.start[..., None]

    def chunks(self, runs: range) -> Iterator[range]:
        """The stretches of rounds to run at a go: a traced run stops at each of its samples."""
        rounds, trace, slots = self.scenario.rounds, self.scenario.trace, self.program.slots
        every = trace.every if trace and any(run in runs for run in trace.runs) else rounds
        for sample in range(0, rounds, every):
            stop = min(sample + every, rounds)
            yield from (range(n, min(n + slots, stop)) for n in range(sample, stop, slots))

    @property
    def packs(self) -> range:
        """Pack p holds runs 8p to 8p + 7."""
        return range(-(-self.scenario.runs // LANES))
