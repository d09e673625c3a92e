"""Jobs, and the threads that run them. A cluster's workers run the same jobs."""

import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from threading import Event, Lock
from typing import Any, NamedTuple, Protocol, TypeVar

from truefuse.common.limits import memory_budget
from truefuse.simulation.run.experiment import Experiment
from truefuse.simulation.run.fingerprints import Stamp, stamp_of
from truefuse.simulation.run.running import Tally, run_packs
from truefuse.simulation.scenario.schema import Scenario

T = TypeVar("T")

BATCH_SECONDS = 3.0  # a job returns what it has after this long, so little is ever lost
_LARGE = 100_000  # links


class Batch(NamedTuple):
    stamp: Stamp
    packs: range
    tallies: list[Tally]  # one for each pack


@dataclass(eq=False)
class WorkerContext:
    """What the jobs in one process share. `scenario_at` gives a point's detached scenario."""

    scenario_at: Callable[[int], Scenario]
    threads: int
    stop: Event = field(default_factory=Event)
    _turn: Lock = field(default_factory=Lock)
    _latest: dict[int, tuple[Experiment, Stamp]] = field(default_factory=dict)

    @contextmanager
    def experiment(self, point: int) -> Iterator[tuple[Experiment, Stamp, int]]:
        """The point's experiment, its stamp, and the threads to run it on.

        Small ones run side by side, on a thread each. A large one has the process to itself.
        """
        with self._turn:
            self._check(0)
            if point not in self._latest:
                self._latest.clear()
                built = Experiment(self.scenario_at(point))
                self._latest[point] = built, stamp_of(built)
            experiment, stamp = self._latest[point]
            if self._is_large(experiment):
                yield experiment, stamp, self.threads
                return
        yield experiment, stamp, 1

    def run(self, experiment: Experiment, packs: range, threads: int) -> list[Tally]:
        """The first of the packs: as many as fit the time, and at least one."""
        tallies, deadline = [], time.monotonic() + BATCH_SECONDS
        with closing(run_packs(experiment, packs, threads, self._check)) as running:
            for tally in running:
                tallies.append(tally)
                if time.monotonic() > deadline:
                    break
        return tallies

    def _check(self, _: int) -> None:
        if self.stop.is_set():
            raise CancelledError

    def _is_large(self, experiment: Experiment) -> bool:
        program, scenario = experiment.program, experiment.scenario
        size = experiment.bytes_per_worker + 250 * len(scenario.method) * scenario.rounds
        links = len(program.topology.neighbours)
        return links >= _LARGE or 2 * size * self.threads > memory_budget()


def run_batch(context: WorkerContext, point: int, packs: range) -> Batch:
    with context.experiment(point) as (experiment, stamp, threads):
        tallies = context.run(experiment, packs, threads)
    return Batch(stamp, packs[: len(tallies)], tallies)


class Pool(Protocol):
    """Somewhere to run jobs. A job is a function of a `WorkerContext` and of its own arguments."""

    def slots(self) -> int:
        """How many jobs can run at once, at least 1."""

    def submit(self, job: Callable[..., T], *arguments: Any) -> Future[T]: ...

    def wait(self, futures: Collection[Future[T]]) -> set[Future[T]]:
        """Those that are done, after a short wait for one; there may be none."""


class Threads:
    def __init__(self, scenario_at: Callable[[int], Scenario], threads: int) -> None:
        self._context = WorkerContext(scenario_at, threads)
        self._executor = ThreadPoolExecutor(threads)

    def slots(self) -> int:
        return self._context.threads

    def submit(self, job: Callable[..., T], *arguments: Any) -> Future[T]:
        return self._executor.submit(job, self._context, *arguments)

    def wait(self, futures: Collection[Future[T]]) -> set[Future[T]]:
        return wait(futures, 0.25, FIRST_COMPLETED).done

    def close(self) -> None:
        self._context.stop.set()
        self._executor.shutdown(wait=False, cancel_futures=True)


def cut(packs: range, size: int) -> list[range]:
    return [packs[first : first + size] for first in range(0, len(packs), size)]
