"""Speed and scale.

The time of one update is that of the whole `simulate` call, divided by nodes × rounds × runs. The
scenario is the standard setting, with 152 runs and an `inject` attack. The baseline is AU-DLMS in
NumPy, vectorised over runs and links. Another library is timed only if its MSD is within 1 dB of
ours. decent-bench needs Python 3.13, so `DECENT_BENCH_PYTHON` may name an interpreter that has it.

In the large networks, a node has 6 neighbours on average, and a tenth of the nodes lie. Their time
includes building the network. `check` is timed from the file to its findings.
"""

import json
import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import truefuse
from benchmarks.check import MAST, mast_speeds
from benchmarks.check_peers import stale
from benchmarks.fit import faster
from benchmarks.fleets import plain_fleet
from benchmarks.simulate import AU_DLMS, INJECT, peak_memory
from benchmarks.table import Row
from benchmarks.turns import in_turns, ratio, seconds, timed

PEERS_JOB = {
    "network": {"kind": "ring", "degree": 6},
    "truth": {"value": [3**-0.5] * 3},
    "regressors": {"variance": 1},
    "noise": {"variance": 0.15**2},
}
LONG_ENOUGH = 3_000_000  # updates, beside which setting up a small network costs little


def measure() -> Iterator[Row]:
    yield from _against_numpy()
    yield from _against_libraries()
    yield from _two_threads()
    yield from _large_networks()
    if MAST.exists():
        yield _against_pvanalytics()
    yield from _larger_fleets()


def _standard(method: object, runs: int = 152, **changes: object) -> dict:
    scenario = {"network": {"nodes": 30}, "attack": INJECT, "method": method}
    return scenario | {"runs": runs, "rounds": 1500} | changes


def _large(method: object, runs: int, nodes: int, rounds: int) -> dict:
    attack = INJECT | {"nodes": nodes // 10, "placement": "random"}
    return _standard(method, runs, network={"nodes": nodes}, attack=attack, rounds=rounds)


def _ours(scenario: dict, threads: int = 1) -> Callable[[], float]:
    """A side that gives the nanoseconds of an update."""
    truefuse.simulate(scenario, rounds=1, diagnose=False)  # compiles
    updates = scenario["network"]["nodes"] * scenario["runs"] * scenario["rounds"]
    return lambda: seconds(truefuse.simulate, scenario, threads) / updates * 1e9


def _peer(name: str, python: str = sys.executable, **job: object) -> Callable[[], float]:
    """The same for a peer; it gives NaN if the peer is not installed."""
    command = [python, Path(__file__).with_name("peers.py"), name]
    expected = truefuse.simulate(PEERS_JOB | job)[0].msd_db

    def side() -> float:
        one_core = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        done = subprocess.run(command, capture_output=True, text=True, env=one_core)
        if "ModuleNotFoundError" in done.stderr:
            return np.nan
        done.check_returncode()
        nanoseconds, msd = json.loads(done.stdout)
        if abs(gap := 10 * np.log10(msd) - expected) > 1:
            raise RuntimeError(f"the MSD of {name} is {gap:+.1f} dB from ours")
        return nanoseconds

    return side


def _against_numpy() -> Iterator[Row]:
    base, au_dlms = in_turns(
        _peer("numpy", method=AU_DLMS, rounds=300, steady=20), _ours(_standard(AU_DLMS))
    )
    yield Row("NumPy baseline, one core", f"{np.median(base):.0f} ns", "", True)
    measured = f"{np.median(au_dlms):.1f} ns, {ratio(base, au_dlms):.1f} times as fast"
    yield Row("`au-dlms`, one core", measured, "", True)


def _against_libraries() -> Iterator[Row]:
    for name, python, method, batch in [
        ("padasip", sys.executable, "nc-lms", 1),
        ("decent-bench", os.environ.get("DECENT_BENCH_PYTHON", sys.executable), "dlms", 2),
    ]:
        theirs, ours = in_turns(
            _peer(name, python, method=method, noise={"variance": 0.15**2 / batch}),
            _ours(_standard(method, attack=[])),
        )
        times = f"{np.median(ours):.1f} ns against {np.median(theirs):,.0f}"
        measured = f"{times}: {ratio(theirs, ours):,.0f} times as fast"
        measured = "not installed" if np.isnan(theirs).any() else measured
        yield Row(f"`{method}` against {name}, one core", measured, "", True)


def _two_threads() -> Iterator[Row]:
    for case, scenario in [
        ("152 runs", _standard(AU_DLMS)),
        ("640 runs", _standard(AU_DLMS, 640)),
        ("one run of 100,000 nodes, 200 rounds", _large(AU_DLMS, 1, 100_000, 200)),
    ]:
        gain = ratio(*in_turns(_ours(scenario, 1), _ours(scenario, 2)))
        measured = f"{gain:.2f} times one"
        yield Row(f"`au-dlms`, two threads, {case}", measured, "1.7 times", gain >= 1.7)


def _large_networks() -> Iterator[Row]:
    for nodes, runs, rounds, gigabytes in [(100_000, 8, 25, 2), (1_000_000, 1, 25, 4)]:
        large = _large(AU_DLMS, runs, nodes, rounds)
        small = _standard(AU_DLMS, runs, rounds=LONG_ENOUGH // (30 * runs))
        slower = ratio(*in_turns(_ours(large), _ours(small)))
        peak = peak_memory(large | {"rounds": 3}) / 1e9
        yield Row(
            f"`au-dlms`, one core, {nodes:,} nodes, {runs} × {rounds} rounds",
            f"{peak:.2f} GB; an update takes {slower:.1f} times that of 30 nodes",
            f"under {gigabytes} GB; 3 times",
            peak < gigabytes and slower <= 3,
        )
    peak = peak_memory(_large("trust", 8, 100_000, 3)) / 1e9
    yield Row("`trust`, 100,000 nodes, 8 runs", f"{peak:.2f} GB", "under 2 GB", peak < 2)
    hub = {"links": [[0, spoke] for spoke in range(1, 20_001)]}
    scenario = {"network": hub, "rounds": 3, "runs": 8, "method": "trust"}
    peak = _reserved(partial(truefuse.simulate, scenario, diagnose=False)) / 1e9
    measured = f"{peak:.2f} GB reserved"
    yield Row("`trust`, a hub of 20,000 links, 8 runs", measured, "under 1 GB", peak < 1)


def _reserved(work: Callable[[], object]) -> int:
    """The most bytes that it holds at once, even if they are never touched."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _against_pvanalytics() -> Row:
    turns = in_turns(
        timed(lambda: truefuse.check(MAST, columns="Spd??m?").to_dict()),
        timed(lambda: stale(mast_speeds())),
    )
    case = "`check` on the mast's speeds, against pandas and pvanalytics' `stale_values_diff`"
    return faster(case, *turns, target=3)


def _larger_fleets() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        sizes = (30, 10_000), (30, 100_000), (300, 10_000)
        checks = [_check_of_a_fleet(Path(folder), *size) for size in sizes]
        times, peaks = in_turns(*map(timed, checks)), list(map(_reserved, checks))
    for what, time, peak in zip(("rows", "nodes"), times[1:], peaks[1:], strict=True):
        longer, larger = ratio(time, times[0]), peak / peaks[0]
        yield Row(
            f"`check`, ten times the {what} of 30 nodes × 10,000 rounds",
            f"{longer:.1f} times the time ({np.median(time):.1f} s), "
            f"and {larger:.1f} times the memory ({peak / 1e6:.0f} MB)",
            "at most 12 times, each",
            max(longer, larger) <= 12,
        )


def _check_of_a_fleet(folder: Path, nodes: int, rounds: int) -> Callable[[], None]:
    readings, path = plain_fleet(0, nodes, rounds), folder / f"{nodes}-{rounds}.csv"
    readings[::10, rounds // 2 :] += 2
    pd.DataFrame(readings.T).add_prefix("T").round(2).to_csv(path, index_label="time")

    def check() -> None:
        result = truefuse.check(path, columns="T[0-9]*", time="time")
        assert len(result.faulty) == nodes // 10 and result.to_dict()

    return check
