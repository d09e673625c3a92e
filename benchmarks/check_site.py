"""A whole site in one `check`.

The log is a CSV file of 50 devices with 20 quantities each, and 50,000 rows. One device freezes in
the last tenth. The command gets only the file's name, and is timed as a whole process. Against it
stands the sum of 20 calls of `truefuse.check`, each on a data frame of one quantity that is already
in memory. Each side runs once, after a run on a small log, which also leaves Python's modules
compiled, as an installation does. Memory is the peak of the command's process.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from scipy.signal import lfilter

import truefuse
from benchmarks.table import Row
from benchmarks.turns import seconds

DEVICES, FROZEN = 50, "unit07"
SMALL = 500  # rows
QUANTITIES = [
    f"{place}_{what}"
    for place in ("inlet", "outlet", "motor", "casing", "tank")
    for what in ("temperature", "pressure", "humidity", "voltage")
]


def quantity_frame(number: int, rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(number)
    signal = 20 + 10 * number + lfilter([0.3], [1, -0.995], rng.normal(size=rows))
    y = signal[:, None] + rng.normal(0, 0.1, DEVICES) + rng.normal(0, 0.1, (rows, DEVICES))
    names = [f"unit{device:02}_{QUANTITIES[number]}" for device in range(DEVICES)]
    y[-rows // 10 :, 7] = y[-rows // 10, 7]
    times = pd.date_range("2025-01-01", periods=rows, freq="10min", name="time")
    return pd.DataFrame(y.round(2), times, names)


def write_site(path: Path, rows: int) -> None:
    frames = [quantity_frame(number, rows) for number in range(len(QUANTITIES))]
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.from_df(pd.concat(frames, axis=1).reset_index()).write_csv(str(path))


def measure(rows: int = 50_000) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, as a child's peak of memory starts from its parent's.
        write = f"from {__spec__.name} import *; write_site(Path({folder!r}, 'site.csv'), {rows})"
        subprocess.run([sys.executable, "-c", write], check=True)
        quantity_frame(0, SMALL).to_csv(Path(folder, "small.csv"))
        compiled = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/compiled"}
        where = {"stdout": subprocess.PIPE, "cwd": folder, "env": os.environ | compiled}
        command = [sys.executable, "-m", "truefuse", "check", "--json"]
        subprocess.run([*command, "small.csv"], check=False, **where)
        start = time.perf_counter()
        with subprocess.Popen([*command, "site.csv"], **where) as process:
            found = json.load(process.stdout)
            peak = os.wait4(process.pid, 0)[2].ru_maxrss * 1024
        whole = time.perf_counter() - start
    truefuse.check(quantity_frame(0, SMALL).reset_index(), columns="unit*")
    apart = sum(
        seconds(truefuse.check, quantity_frame(number, rows).reset_index(), columns="unit*")
        for number in range(len(QUANTITIES))
    )
    faulty = [device["device"] for device in found["devices"] if device["verdict"] == "faulty"]
    yield Row(
        "What it finds",
        f"{len(found['quantities'])} quantities, {len(found['nodes']):,} sensors; "
        f"faulty: {', '.join(faulty)}",
        f"20 and 1,000; {FROZEN}",
        (len(found["quantities"]), len(found["nodes"]), faulty) == (20, 1000, [FROZEN]),
    )
    measured = f"{whole / apart:.2f} times: {whole:.0f} s against {apart:.0f} s"
    yield Row("Time", measured, "at most 1.5 times", whole <= 1.5 * apart)
    yield Row("Memory", f"{peak / 1e9:.1f} GB", "under 4 GB", peak < 4e9)
