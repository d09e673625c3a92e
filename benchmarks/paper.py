"""The paper and the theory.

`truefuse reproduce --out` is timed as a whole process on two threads. The answer that it prints
must be the one in [the manual](paper.md). The theory of `nc-lms` and `dlms` is compared with 2,000
simulated runs of 300 rounds. The first figure is the largest difference in the network's MSD in any
round. The second is the largest difference in any node's steady MSD.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.table import Row
from truefuse.simulation import theory
from truefuse.simulation.results.result import decibels
from truefuse.simulation.simulate import simulate

MANUAL = Path(__file__).parents[1] / "docs" / "paper.md"
NETWORKS = {"standard": 30, "ring": 12, "grid": 20}


def measure() -> list[Row]:
    return [*_reproduce(), *(_theory(kind, nodes) for kind, nodes in NETWORKS.items())]


def _reproduce() -> list[Row]:
    command = [sys.executable, "-m", "truefuse", "reproduce", "--threads", "2"]
    subprocess.run([*command, "--runs", "8"], check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run([*command, "--out", folder], check=True, capture_output=True)
        seconds = time.perf_counter() - start
        answer = json.loads(Path(folder, "summary.json").read_bytes())["answer"]
    manual = " ".join(MANUAL.read_text(encoding="utf-8").split())
    quoted = sum(part in manual for part in answer)
    return [
        Row(
            "`reproduce`, 150 runs, with figures", f"{seconds:.0f} s", "under 120 s", seconds < 120
        ),
        Row(
            "Its answer in the manual",
            f"{quoted} of {len(answer)} parts",
            "all",
            quoted == len(answer),
        ),
    ]


def _theory(kind: str, nodes: int) -> Row:
    network = {"kind": kind, "nodes": nodes}
    result = simulate(runs=2000, rounds=300, network=network, method=["nc-lms", "dlms"])
    setting = result.setting
    world = (setting.graph, setting.regressor_variance, setting.noise_variance)
    along = at_end = 0.0
    for method in result:
        curve = theory.transient_msd(*world, setting.truth, 300, method=method.name).mean(axis=1)
        steady = theory.steady_msd(*world, 3, method=method.name)
        along = max(along, abs(decibels(curve) - method.msd.curve_db).max())
        at_end = max(at_end, abs(decibels(steady) - method.msd.nodes_db).max())
    case, measured = f"Theory, {kind} graph of {nodes} nodes", f"{along:.2f} dB; {at_end:.2f} dB"
    return Row(case, measured, "within 0.3 dB", max(along, at_end) < 0.3)
