"""`fit` on large logs.

The logs are simulated, with three Gaussian regressors and an intercept. One node in six lies in 70%
of its rows. A time counts only if the coefficients are within 0.02 of the truth and `fit` names
exactly the liars. Against statsmodels' `RLM` with Tukey's biweight, `fit` starts from a data frame
and also finds verdicts and intervals, while `RLM` is given a finished design matrix. The rows on
files time the whole command in a new process. The wind log is the full log of La Haute Borne.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import truefuse
from benchmarks.table import Row
from benchmarks.turns import in_turns, ratio, timed

TRUTH = np.array([5.0, 2.0, -1.0, 0.5])
FORMULA = "y ~ a + b + c"
WIND = Path(__file__).resolve().parents[2] / "shared" / "data" / "wind" / "scada.csv.gz"


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        # Files go first, as Linux counts this process's peak memory in that of its later children.
        return [*_from_files(Path(folder)), *_wind(Path(folder)), _many_nodes(), against_rlm()]


def simulated_log(rows: int, nodes: int, first_round: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(first_round)
    u, node = rng.normal(size=(rows, 3)), np.arange(rows) % nodes
    lies = (node % 6 == 0) & (rng.random(rows) < 0.7)
    y = TRUTH[0] + u @ TRUTH[1:] + 0.2 * rng.normal(size=rows) + 3 * lies * u[:, 0]
    return pd.DataFrame(u, columns=list("abc")).assign(
        y=y,
        sensor=np.array([f"s{i}" for i in range(nodes)], dtype=object)[node],
        t=first_round + np.arange(rows) // nodes,
    )


def require_right(coefficients: object, verdicts: dict[str, str] | None = None) -> None:
    np.testing.assert_allclose(list(coefficients), TRUTH, atol=0.02)
    for name, verdict in (verdicts or {}).items():
        assert verdict == ("ok" if int(name[1:]) % 6 else "faulty"), (name, verdict)


def fit_frame(log: pd.DataFrame) -> None:
    result = truefuse.fit(log, FORMULA, node="sensor", time="t")
    require_right(result.coefficients.values(), result.verdicts)


def longer(case: str, small: np.ndarray, large: np.ndarray, most: int) -> Row:
    times = f"{np.median(large):.1f} s against {np.median(small):.1f} s"
    measured = f"{ratio(large, small):.1f} times as long ({times})"
    return Row(case, measured, f"at most {most} times", ratio(large, small) <= most)


def faster(case: str, ours: np.ndarray, theirs: np.ndarray, target: int) -> Row:
    times = f"{np.median(ours):.2f} s against {np.median(theirs):.1f} s"
    measured = f"{ratio(theirs, ours):.1f} times as fast ({times})"
    return Row(case, measured, f"at least {target} times", ratio(theirs, ours) >= target)


def against_rlm() -> Row:
    import statsmodels.api as sm

    log = simulated_log(2_000_000, 30)
    y, u = log["y"].to_numpy(), sm.add_constant(log[list("abc")].to_numpy())

    def rlm() -> None:
        require_right(sm.RLM(y, u, M=sm.robust.norms.TukeyBiweight()).fit().params)

    fit_frame(log)  # compiles
    turns = in_turns(timed(fit_frame, log), timed(rlm))
    return faster("2 million rows of 30 nodes, against `RLM`", *turns, target=10)


def _many_nodes() -> Row:
    logs = [simulated_log(rows, 1000) for rows in (500_000, 4_000_000)]
    fit_frame(logs[0])  # compiles
    case = "1,000 nodes, no links file: 4 million rows against half a million"
    return longer(case, *in_turns(*(timed(fit_frame, log) for log in logs)), most=10)


def run_fit(*arguments: object) -> tuple[float, float, dict]:
    """Its seconds, its peak memory in GB, and its result."""
    command = [sys.executable, "-m", "truefuse", "fit", *map(str, arguments), "--json"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e9, json.loads(output)


def ten_times(case: str, fit_millions: Callable[[int], tuple[float, float]]) -> list[Row]:
    """From the seconds and the memory of a fit to one million readings, and to ten."""
    peaks = []

    def side(millions: int) -> float:
        seconds, peak = fit_millions(millions)
        peaks.append(peak)
        return seconds

    fit_millions(1)  # compiles
    turns = in_turns(partial(side, 1), partial(side, 10))
    return [
        Row(f"{case}: memory", f"{max(peaks):.2f} GB", "under 2 GB", max(peaks) < 2),
        longer(f"{case}, against 1 million", *turns, most=12),
    ]


def _from_files(folder: Path) -> list[Row]:
    import duckdb

    duckdb.execute("SET enable_progress_bar = false")
    for million in range(10):
        log = simulated_log(1_000_020, 30, first_round=million * 33_334).round(4)
        duckdb.from_df(log).write_csv(str(folder / "part.csv"), header=million == 0)
        with (folder / "10.csv").open("ab") as file:
            file.write((folder / "part.csv").read_bytes())
        if million == 0:
            shutil.copy(folder / "10.csv", folder / "1.csv")

    def fit_millions(millions: int) -> tuple[float, float]:
        seconds, peak, result = run_fit(
            folder / f"{millions}.csv", "--model", FORMULA, "--node", "sensor", "--time", "t"
        )
        verdicts = {entry["node"]: entry["verdict"] for entry in result["nodes"]}
        require_right(result["coefficients"].values(), verdicts)
        return seconds, peak

    return ten_times("10 million rows from CSV", fit_millions)


def _wind(folder: Path) -> list[Row]:
    if not WIND.exists():
        return []
    arguments = [
        WIND,
        "--node",
        "Wind_turbine_name",
        "--time",
        "Date_time",
        "--out",
        folder / "out",
    ]
    arguments += ["--model", "P_avg ~ Ws_avg + I(Ws_avg**2) + Ws_avg:Ot_avg"]
    arguments += ["--where", "Ws_avg BETWEEN 5 AND 11"]
    run_fit(*arguments)
    seconds, _, result = run_fit(*arguments)
    assert result["rows"]["read"] == 420_480
    return [
        Row("The wind log, from file to report", f"{seconds:.1f} s", "under 15 s", seconds < 15)
    ]
