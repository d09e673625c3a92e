"""Running packs of runs on threads, and adding them up in an order that never changes."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event, local

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.common.limits import memory_budget, thread_count
from truefuse.engine.machine import LANES, Machine
from truefuse.simulation.run.experiment import Experiment
from truefuse.simulation.run.measures.base import CURVE, moments

# Called from any thread, with the number of rounds times runs just finished.
Advance = Callable[[int], object]

# From this many links a pack outgrows a core's cache, and threads do better to share one.
_LARGE = 200_000
_WORTH_SHARING = 20_000
_SUMS = ("curves", "nodes", "runs", "arrival")


@dataclass(eq=False)
class Tally:
    """Sums over some runs. The first two axes are the method, and MSD or EMSE."""

    curves: Floats  # (methods, 2, sum or sum of squares, rounds)
    nodes: Floats  # (methods, 2, sum or sum of squares, nodes): steady errors
    runs: Floats  # (methods, 2, scored or honest or captured nodes, runs): steady errors
    arrival: Floats  # (methods, 3): see Experiment
    # By "method's number/name": see Measure.
    measures: dict[str, Floats] = field(default_factory=dict)
    # (methods, 2, rounds, runs), if quantiles are wanted. It is neither merged nor saved.
    each_curve: Floats | None = None

    def arrays(self) -> dict[str, Floats]:
        sums = {name: getattr(self, name) for name in _SUMS}
        return sums | self.measures

    @classmethod
    def from_arrays(cls, arrays: dict[str, Floats]) -> "Tally":
        curves, nodes, runs, arrival = (arrays[name] for name in _SUMS)
        return cls(curves, nodes, runs, arrival, {k: v for k, v in arrays.items() if "/" in k})

    def measures_of(self, number: int) -> dict[str, Floats]:
        prefix = f"{number}/"
        return {k.removeprefix(prefix): v for k, v in self.measures.items() if k.startswith(prefix)}


def merge(tallies: Iterable[Tally]) -> Tally:
    """Give every pack's own tally, in order: sums of sums would round differently."""
    first = next(rest := iter(tallies))
    curves, nodes, arrival, runs = first.curves, first.nodes, first.arrival, [first.runs]
    measures = {name: [values] for name, values in first.measures.items()}
    for tally in rest:
        with np.errstate(all="ignore"):
            curves, nodes = curves + tally.curves, nodes + tally.nodes
            arrival = arrival + tally.arrival
        runs.append(tally.runs)
        for name, parts in measures.items():
            more = tally.measures[name]
            parts.append(parts.pop() + more if name.endswith(CURVE) else more)
    joined = {name: np.concatenate(parts, axis=-1) for name, parts in measures.items()}
    return Tally(curves, nodes, np.concatenate(runs, axis=-1), arrival, joined)


def run_packs(
    experiment: Experiment,
    packs: range | None = None,
    threads: int | None = None,
    advance: Advance | None = None,
) -> Generator[Tally, None, None]:
    """Each pack's tally, in order. It depends on the scenario and the pack's number alone."""
    packs = experiment.packs if packs is None else packs
    threads, program = thread_count(threads), experiment.program
    links = len(program.topology.neighbours)
    per_round = (300 if experiment.scenario.detection else 100) * len(experiment.methods)
    per_worker = experiment.bytes_per_worker + per_round * experiment.scenario.rounds
    workers = min(threads, len(packs), int(memory_budget() / 2 / per_worker))
    if links >= _LARGE or workers < 1:
        workers = 1
    sharing = threads // workers if links >= _WORTH_SHARING else 1
    own, stop = local(), Event()

    def report(done: int) -> None:
        if stop.is_set():
            raise CancelledError
        if advance:
            advance(done)

    def run(pack: int) -> Tally:
        if not hasattr(own, "machine"):
            own.machine = Machine(program)
        runs = range(experiment.scenario.runs)[pack * LANES : (pack + 1) * LANES]
        parts = [runs[n : n + program.lanes] for n in range(0, len(runs), program.lanes)]
        with np.errstate(all="ignore"):  # a diverged method overflows
            tallies = [_run_lanes(experiment, own.machine, part, sharing, report) for part in parts]
        whole = merge(tallies)
        if curves := [tally.each_curve for tally in tallies if tally.each_curve is not None]:
            whole.each_curve = np.concatenate(curves, axis=-1)
        return whole

    if workers == 1:
        yield from map(run, packs)
        return
    pool = ThreadPoolExecutor(workers)
    waiting: deque[Future[Tally]] = deque()
    try:
        for pack in packs:
            waiting.append(pool.submit(run, pack))
            if len(waiting) > 2 * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _run_lanes(
    experiment: Experiment, machine: Machine, runs: range, threads: int, report: Advance
) -> Tally:
    scenario, setting = experiment.scenario, experiment.setting
    meters = [meter for pair in experiment.meters for meter in pair]
    used, methods = len(runs), len(experiment.meters)
    experiment.begin(machine, runs)
    feed = experiment.world.feeder(machine, runs)
    measures = [(f"{n}/", one) for n, each in enumerate(experiment.measures) for one in each]
    pieces: dict[str, list[Floats]] = {}
    curves, scored = np.empty((len(meters), 2, scenario.rounds)), experiment.scored.sum()
    each_curve = np.empty((methods, 2, scenario.rounds, used)) if experiment.quantiles else None
    for rounds in experiment.chunks(runs):
        first, count = rounds.start, len(rounds)
        feed(rounds)
        machine.run(first, count, threads, experiment.each_round)
        for number, meter in enumerate(meters):
            sums = machine[meter.by_round]
            by_lane = _added(sums[:count, :, :used]) / scored
            curves[number, :, first : first + count] = moments(by_lane)
            if each_curve is not None:
                each_curve[divmod(number, 2)][first : first + count] = by_lane
            sums.fill(0)
        for prefix, measure in measures:
            for name, piece in measure.after(machine, rounds, runs).items():
                pieces.setdefault(prefix + name, []).append(piece)
        report(count * used)
    machine.run(scenario.rounds - 1, 1, threads, experiment.at_end)

    groups = [experiment.scored, ~setting.is_liar, setting.is_liar]
    nodes, by_run = np.empty((len(meters), 2, setting.nodes)), np.empty((len(meters), 3, used))
    for number, meter in enumerate(meters):
        steady = machine[meter.by_node][:, :used] / scenario.steady_rounds
        nodes[number] = moments(steady)
        by_run[number] = [steady[group].sum(axis=0) / group.sum() for group in groups]
    arrival = np.array([machine[t][..., :used].sum(axis=(0, 2)) for t in experiment.arrival])
    paired = [sums.reshape(methods, 2, *sums.shape[1:]) for sums in (curves, nodes, by_run)]
    found = {name: np.concatenate(parts) for name, parts in pieces.items()}
    for prefix, measure in measures:
        found |= {prefix + name: values for name, values in measure.at_end(machine, runs).items()}
    return Tally(paired[0], paired[1], paired[2], arrival, found, each_curve)


def _added(blocks: Floats) -> Floats:
    """The sum over blocks of nodes, first to last whatever the number of rounds in the chunk."""
    return blocks[:, 0] if blocks.shape[1] == 1 else np.cumsum(blocks, axis=1)[:, -1]
