"""Live nodes.

Real `truefuse node` processes exchange sealed messages over loopback, with `trust`, three
coefficients, one liar and a checkpoint every second. Ten nodes run 600 rounds at a period of 0.05
s, in a ring with four neighbours each and fully linked. A neighbour that is not heard in both
exchanges of a round, or a round that is skipped, counts as missed. For memory, three linked nodes
run 11,000 rounds at 0.01 s, and the largest growth in resident size over the last 10,000 is given.
"""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import networkx as nx
import psutil

from benchmarks.table import Row
from truefuse.live.addresses import free_addresses
from truefuse.live.provision import folders
from truefuse.live.provision.planning import plan
from truefuse.live.trial import samples
from truefuse.live.trial.processes import TrialRun


@contextmanager
def running(
    graph: nx.Graph, period: float, rounds: int
) -> Iterator[tuple[TrialRun, Iterator[None]]]:
    graph = nx.relabel_nodes(graph, "n{}".format)
    names, count = list(graph), len(graph)
    network, _ = plan("y ~ a + b", period, "trust", {}, None)
    addresses = dict(zip(names, free_addresses(count), strict=True))
    with tempfile.TemporaryDirectory() as folder:
        folders.create(Path(folder), graph, network, addresses)
        _, readings = samples.simulated(network.design.coefficients, count, seed=1)
        readings = samples.with_liars(readings, names, names[:1], 1.0)
        with TrialRun(Path(folder), period) as run:
            yield run, run.play(islice(readings, rounds))


def usage(
    graph: nx.Graph, period: float, first: int, last: int
) -> tuple[float, float, float, float]:
    """Deadlines missed (a share), cores used, and a node's size and growth in MB."""
    marks = []
    # It runs a little past the last mark, which must find the processes alive.
    rounds = last + round(1 / period)
    with running(graph, period, rounds) as (run, ticks):
        processes = [psutil.Process(member.process.pid) for member in run.members]
        for _ in ticks:
            if len(marks) < 2 and run.rounds_done >= (first, last)[len(marks)]:
                busy = sum(sum(process.cpu_times()[:2]) for process in processes)
                marks.append((time.monotonic(), busy, [p.memory_info().rss for p in processes]))
    missed = 1 - sum(member.heard for member in run.members) / (rounds * 2 * len(graph.edges))
    (began, idle, before), (ended, busy, after) = marks
    growth = max(new - old for old, new in zip(before, after, strict=True))
    return missed, (busy - idle) / (ended - began), max(after) / 1e6, growth / 1e6


def measure() -> list[Row]:
    rows = []
    for graph in (nx.circulant_graph(10, [1, 2]), nx.complete_graph(10)):
        missed, cores, size, _ = usage(graph, 0.05, 1, 580)
        case = f"10 nodes of {graph.degree[0]} neighbours, 20 rounds a second"
        measured = f"{missed:.2%} missed; {cores:.2f} cores in all; {size:.0f} MB a node"
        rows.append(Row(case, measured, "under 1% missed", missed < 0.01))
    growth = usage(nx.complete_graph(3), 0.01, 1000, 11000)[3]
    flat = Row("Growth over 10,000 rounds", f"{growth:.2f} MB", "flat (under 1 MB)", growth < 1)
    return [*rows, flat]
