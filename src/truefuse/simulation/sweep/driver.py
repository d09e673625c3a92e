"""Handing out a sweep's work, and saving each piece as it comes back."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future

import msgspec

from truefuse.common.errors import TruefuseError
from truefuse.engine.machine import LANES
from truefuse.simulation.cluster import other_build
from truefuse.simulation.results.concluding import conclude
from truefuse.simulation.run.experiment import Experiment
from truefuse.simulation.run.fingerprints import Stamp, stamp_of, this_build
from truefuse.simulation.run.running import Tally, merge
from truefuse.simulation.run.workers import Batch, Pool, WorkerContext, cut
from truefuse.simulation.sweep.grid import SweepGrid
from truefuse.simulation.sweep.keys import Keys
from truefuse.simulation.sweep.store import Finished, Row, Store

# Called with the points done, a share of each unfinished one included, and the points in all.
Progress = Callable[[float, int], object]
Job = tuple[int, range]  # a point, and packs of it; no packs means that it is ready to conclude


def work(context: WorkerContext, point: int, packs: range, total: Tally | None) -> Batch | Finished:
    """Run some packs. With all of them in hand, or their `total`, conclude the point too."""
    with context.experiment(point) as (experiment, stamp, threads):
        tallies = [total] if total else context.run(experiment, packs, threads)
        if not total and len(tallies) < len(experiment.packs):
            return Batch(stamp, packs[: len(tallies)], tallies)
        result = conclude(experiment, tallies)
    rows = [Row.of(method.summary()) for method in result]
    finished = Finished(stamp, rows, not len(result.setting.outvoted), list(result.notes))
    finished.leads_with_median = result.leads_with_median
    finished.medians = [method.medians() for method in result]
    finished.maths_labels = result.maths_labels
    # As it will be read again, so that a resumed sweep has the same table.
    return msgspec.json.decode(msgspec.json.encode(finished), type=Finished)


class Driver:
    """Building one checks every point's scenario."""

    def __init__(self, grid: SweepGrid, store: Store, progress: Progress) -> None:
        self.grid, self.store, self.progress = grid, store, progress
        self.finished: dict[str, Finished] = {}
        self._names = Keys()
        self.keys: list[str] = []
        self._packs: list[int] = []
        for point in range(len(grid)):
            scenario = grid.detached(point)
            self.keys.append(self._names.of(scenario))
            self._packs.append(-(-scenario.runs // LANES))
        grid.require_effect()
        self._wanted: dict[int, str] = {}  # points' arithmetic, where it had to be worked out
        self._gaps: dict[int, list[range]] = {}  # for each unfinished point, its packs to run
        self._left: dict[int, int] = {}
        self._stamps: dict[int, set[Stamp]] = {}  # of the batches that count
        self._done = 0.0

    def resume(self, sources: list[Store]) -> None:
        """Take what is still right from the stores; with none, start afresh."""
        seen = set()
        for point in self.grid.order():
            key = self.keys[point]
            if key in seen:  # as when one method of an axis does not take another axis's option
                self._done += 1
                continue
            seen.add(key)
            for source in sources:
                saved = source.finished(key)
                if saved and self._is_current(point, saved.stamp):
                    if source is not self.store:
                        self.store.save_finished(key, saved)
                    self.finished[key] = saved
                    self._done += 1
                    break
            else:
                if not sources:
                    self.store.drop_batches(key)
                self._find_gaps(point)
        self.progress(self._done, len(self.grid))

    @property
    def is_complete(self) -> bool:
        return not self._gaps

    def run(self, pool: Pool) -> None:
        queue = deque((point, gap) for point, gaps in self._gaps.items() for gap in gaps)
        running: dict[Future[Batch | Finished], Job] = {}
        while queue or running:
            slots = pool.slots()
            while queue and len(running) < 2 * slots:
                point, packs = queue.popleft()
                # With fewer jobs than workers, the points are shared out pack by pack.
                if len(packs) > 1 and (spare := slots - len(running) - len(queue)) > 1:
                    packs, *rest = cut(packs, -(-len(packs) // -(-spare // (len(queue) + 1))))
                    queue.extend((point, part) for part in rest)
                total = None if packs else merge(self._tallies(point))
                running[pool.submit(work, point, packs, total)] = point, packs
            # Failures last, so that whatever finished beside them is saved.
            for future in sorted(pool.wait(running), key=lambda done: bool(done.exception())):
                point, packs = running.pop(future)
                try:
                    outcome = future.result()
                except TruefuseError as error:
                    raise self.grid.error_at(point, error) from None
                queue.extendleft(reversed(self._save(point, packs, outcome)))
                self.progress(self._done, len(self.grid))

    def _save(self, point: int, asked: range, outcome: Batch | Finished) -> list[Job]:
        """Returns the jobs that follow from it."""
        key = self.keys[point]
        if outcome.stamp.build != this_build() and not self._is_current(point, outcome.stamp):
            raise other_build()
        if any(stamp.arithmetic != outcome.stamp.arithmetic for stamp in self._stamps[point]):
            raise self.grid.error_at(
                point,
                "a method, attack or world computes differently each time it is built; "
                "take random numbers only from its own generator or draws",
            )
        if isinstance(outcome, Finished):
            self.store.save_finished(key, outcome)
            self.finished[key] = outcome
            self._done += self._left[point] / self._packs[point]
            return []
        self.store.save_batch(key, outcome)
        done = len(outcome.packs)
        self._stamps[point].add(outcome.stamp)
        self._left[point] -= done
        self._done += done / self._packs[point]
        if not self._left[point]:
            return [(point, range(0))]
        rest = asked[done:]
        return [(point, part) for part in cut(rest, max(done, len(rest) // 64))]

    def _find_gaps(self, point: int) -> None:
        gaps, reached, count = [], 0, self._packs[point]
        self._stamps[point] = set()
        for stamp, packs, _ in self.store.batches(self.keys[point]):
            if self._is_current(point, stamp):
                self._stamps[point].add(stamp)
                gaps.append(range(reached, packs.start))
                reached = max(reached, packs.stop)
        self._gaps[point] = [gap for gap in (*gaps, range(reached, count)) if gap] or [range(0)]
        self._left[point] = sum(map(len, self._gaps[point]))
        self._done += 1 - self._left[point] / count

    def _tallies(self, point: int) -> Iterator[Tally]:
        """Every pack's, in order. Batches from different commands may overlap."""
        reached = 0
        for stamp, packs, tallies in self.store.batches(self.keys[point]):
            if stamp in self._stamps[point] and reached in packs:
                yield from tallies[reached - packs.start :]
                reached = packs.stop
        if reached != self._packs[point]:
            raise TruefuseError(
                f"work saved in {self.store.folder} was removed during the sweep, perhaps by "
                "another that finished it; run this one again"
            )

    def _is_current(self, point: int, stamp: Stamp) -> bool:
        if stamp.build == this_build() and self.keys[point] not in self._names.with_code:
            return True
        if point not in self._wanted:
            scenario = self.grid.detached(point)
            try:
                self._wanted[point] = stamp_of(Experiment(scenario)).arithmetic
            except TruefuseError as error:
                raise self.grid.error_at(point, error) from None
        return stamp.arithmetic == self._wanted[point]
