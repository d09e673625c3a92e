"""Compiled stages with their memory, ready to run round after round."""

import ctypes
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from math import prod

import numpy as np

from truefuse.common.arrays import Floats, Ints
from truefuse.engine.native.cache import load_rounds, load_sorter, load_stage
from truefuse.engine.native.kernel import Context
from truefuse.engine.native.plan import Plan
from truefuse.engine.native.rounds import COUNTERS
from truefuse.engine.native.sorting import networks, padded
from truefuse.engine.tables import Stage, Table
from truefuse.engine.topology import Topology
from truefuse.maths import Op

LANES = 8  # runs in a full pack
BLOCK = 512  # nodes; fixed, so that sums over blocks do not depend on the threads


class Program:
    """Stages compiled for a topology. Any number of machines, on any threads, can share one.

    `slots` is the most rounds that one `run` may take, if any table is `per_round`.
    """

    def __init__(
        self, topology: Topology, stages: Sequence[Stage], lanes: int = 1, slots: int = 1
    ) -> None:
        self.topology, self.lanes, self.slots = topology, lanes, slots
        self.plans = [Plan(stage) for stage in stages]
        self.kernels = [load_stage(plan, lanes) for plan in self.plans]
        self.tables = list(dict.fromkeys(table for plan in self.plans for table in plan.tables))
        self.blocks = range(0, topology.receivers, BLOCK)
        sizes = np.diff(topology.starts)
        sorts = any(step.op is Op.ASCENDING for plan in self.plans for step in plan.steps)
        self.networks = networks(sizes if sorts else sizes[:1] * 0)
        self.sorter = load_sorter(lanes).address if sorts else 0
        self.scratch = (  # numbers for each thread: for one node, and for its links
            max(kernel.node_scratch for kernel in self.kernels) * lanes,
            max(kernel.link_scratch for kernel in self.kernels) * lanes * int(padded(sizes.max())),
        )

    def shape_of(self, table: Table) -> tuple[int, ...]:
        rows = {
            "node": self.topology.nodes,
            "link": len(self.topology.neighbours),
            "block": len(self.blocks),
            "network": 1,
        }[table.scope]
        slots, lanes = (self.slots,) * table.per_round, (self.lanes,) * table.per_lane
        return (*slots, rows, *table.shape, *lanes)

    @property
    def bytes_per_machine(self) -> int:
        tables = [prod(self.shape_of(table)) for table in self.tables if table.contents is None]
        return 8 * (sum(tables) + sum(self.scratch))


class Machine:
    """One copy of a program's tables. `machine[table]` is the array itself, to fill or to read."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._arrays: dict[Table, Floats] = {}
        self._held: list[object] = []  # what the kernels have addresses of
        self._alone = load_rounds(shared=False)
        self._pool: ThreadPoolExecutor | None = None  # kept: new threads are slow to spread out
        self._scratch = [self._new_scratch()]  # for each thread
        topology = program.topology
        wiring = [topology.starts, topology.neighbours, *program.networks]
        links = [self._hold(np.ascontiguousarray(array, dtype=np.int64)) for array in wiring]
        blocks = np.arange(len(program.blocks))
        spans = blocks * BLOCK, np.minimum((blocks + 1) * BLOCK, topology.receivers)
        self._calls = np.empty((len(program.plans), len(blocks), 2), dtype=np.int64)
        for calls, plan, kernel in zip(self._calls, program.plans, program.kernels, strict=True):
            constants, tables = self._data_of(plan)
            words = [*Context._make([*spans, blocks, *links, program.sorter, constants]), *tables]
            contexts = np.empty((len(blocks), len(words)), dtype=np.int64)
            for column, word in zip(contexts.T, words, strict=True):
                column[:] = word
            calls[:, 0] = kernel.address
            calls[:, 1] = self._hold(contexts) + blocks * contexts.strides[0]

    def __getitem__(self, table: Table) -> Floats:
        if table not in self._arrays:
            shape = self._program.shape_of(table)
            if table.contents is not None and table.contents.shape != shape:
                raise ValueError(f"a table of {table.contents.shape} should be {shape}")
            self._arrays[table] = _aligned(shape) if table.contents is None else table.contents
        return self._arrays[table]

    def clear(self) -> None:
        """Back to the start, for another pack of runs."""
        for table, array in self._arrays.items():
            if table.contents is None:
                array.fill(0)

    def run(
        self, first_round: int, rounds: int, threads: int = 1, stages: slice = slice(None)
    ) -> None:
        """Run the stages in order, `rounds` times. Threads share the nodes of a large network."""
        if rounds > self._program.slots and any(t.per_round for t in self._program.tables):
            raise ValueError(f"{rounds} rounds do not fit {self._program.slots} slots")
        calls = self._calls[stages]
        job = (calls.ctypes.data, *calls.shape[:2], first_round, rounds)  # see `rounds.Job`
        if (threads := min(threads, calls.shape[1])) == 1:
            self._alone(*job, *self._scratch[0], 0, 0)
            return
        if len(self._scratch) < threads or not self._pool:
            self._scratch += [self._new_scratch() for _ in range(threads - len(self._scratch))]
            self._pool = ThreadPoolExecutor(threads - 1)
        loop, counters = load_rounds(shared=True), _aligned((COUNTERS,))

        def work(thread: int) -> None:
            loop(*job, *self._scratch[thread], counters.ctypes.data, _give_way())

        others = [self._pool.submit(work, thread) for thread in range(1, threads)]
        work(0)
        for other in others:
            other.result()

    def _new_scratch(self) -> tuple[int, int]:
        for_node, for_links = (self._hold(_aligned((size,))) for size in self._program.scratch)
        return for_node, for_links

    def _data_of(self, plan: Plan) -> tuple[int, list[int]]:
        tables = []
        for table in plan.tables:
            tables += [self[table].ctypes.data, self[table].strides[0] * table.per_round]
        return self._hold(np.array(plan.constants, dtype=np.float64)), tables

    def _hold(self, array: Floats | Ints) -> int:
        self._held.append(array)
        return array.ctypes.data


@cache
def _give_way() -> int | None:
    if sys.platform == "win32":
        return ctypes.cast(ctypes.windll.kernel32.SwitchToThread, ctypes.c_void_p).value
    return ctypes.cast(ctypes.CDLL(None).sched_yield, ctypes.c_void_p).value


def _aligned(shape: tuple[int, ...]) -> Floats:
    """Zeros on a cache line's boundary, so that no pack straddles two lines."""
    room = np.zeros(prod(shape) + LANES)
    skip = -room.ctypes.data // 8 % LANES
    return room[skip : skip + prod(shape)].reshape(shape)
