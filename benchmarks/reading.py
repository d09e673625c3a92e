"""Reading wide files and many files.

The wide file has a time, one input and 100 sensors. Its rows time the whole `fit` command in a new
process. The 240 files hold a million rows in all, with one file for each node. That row times
`read_rounds` alone.
"""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import truefuse
from benchmarks.fit import FORMULA, longer, run_fit, simulated_log, ten_times
from benchmarks.table import Row
from benchmarks.turns import in_turns, timed

NODES = 100
FILES = 240


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return [*_wide(Path(folder)), _many_files(Path(folder))]


def _wide(folder: Path) -> list[Row]:
    rng, rounds = np.random.default_rng(0), 1_000_000 // NODES
    for million in range(10):
        x = rng.normal(10, 3, rounds)
        y = 5 + 2 * x[:, None] + rng.normal(0, 0.2, (rounds, NODES))
        times = pd.Timestamp("2024-01-01") + pd.to_timedelta(
            million * rounds + np.arange(rounds), "min"
        )
        table = pd.DataFrame(y, times).add_prefix("s").assign(x=x).round(3)
        table.to_csv(folder / "10.csv", mode="a", header=million == 0)
        if million == 0:
            shutil.copy(folder / "10.csv", folder / "1.csv")

    def fit_millions(millions: int) -> tuple[float, float]:
        path = folder / f"{millions}.csv"
        seconds, peak, result = run_fit(path, "--model", "value ~ x", "--columns", "s*")
        assert result["rows"]["used"] == millions * 1_000_000
        np.testing.assert_allclose(list(result["coefficients"].values()), [5, 2], atol=0.02)
        return seconds, peak

    return ten_times("10 million readings in 100 columns", fit_millions)


def _many_files(folder: Path) -> Row:
    log = simulated_log(1_000_080, FILES).round(4).sort_values("sensor", kind="stable")
    log.to_csv(folder / "one.csv", index=False)
    for name, own in log.groupby("sensor"):
        own.to_csv(folder / f"part-{name}.csv", index=False)
    read = partial(truefuse.read_rounds, node="sensor", time="t")
    paths = folder / "one.csv", folder / "part-*.csv"
    np.testing.assert_array_equal(*(read(path, FORMULA).y for path in paths))
    turns = in_turns(*(timed(read, path, FORMULA) for path in paths))
    return longer("The same rows in 240 files, against one", *turns, most=2)
