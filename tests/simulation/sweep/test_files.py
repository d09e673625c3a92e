import io
import json
import math

import duckdb
import numpy as np
import pandas as pd
import pytest

from truefuse import TruefuseError
from truefuse.report.sweep import curve_figure, heat_figure, sweep_files
from truefuse.report.swept.text import print_sweep
from truefuse.simulation.sweep import sweep

LABEL = "=<b>$x_$[/red]"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    scenario = {"runs": 8, "rounds": 90, "network": {"kind": "ring", "nodes": 6}}
    scenario["method"] = [{"name": "dlms", "label": LABEL}, "nc-lms"]
    over = {"method.step": [0.1, 0.05, 5], "seed": [1, 2]}
    return sweep(scenario, over, work=tmp_path_factory.mktemp("work"), fresh=True)


def test_the_files_hold_one_table_and_text_stays_text(result, tmp_path, capsys):
    files, table = sweep_files(result), result.table()
    (tmp_path / "t.parquet").write_bytes(files["sweep.parquet"])
    parquet = duckdb.read_parquet(str(tmp_path / "t.parquet")).df()
    pd.testing.assert_frame_equal(parquet, table, check_dtype=False, check_exact=True)
    csv = pd.read_csv(
        io.BytesIO(files["sweep.csv"]), converters={"msd_db": lambda t: float(t or "nan")}
    )
    assert csv["msd_db"].equals(table["msd_db"]) and csv["label"][0] == f"'{LABEL}"
    assert json.loads(files["summary.json"])["results"][-1]["msd_db"] is None
    assert b"<b>" not in files["index.html"] and "emse-heat.pdf" in files
    print_sweep(result)
    assert LABEL in capsys.readouterr().out


def test_the_figures_show_the_tables_numbers(result):
    rows = result.table().query("label == 'nc-lms'")
    grid = rows.pivot(index="seed", columns="method.step", values="msd_db")
    drawn = heat_figure(result).axes[1].images[0].get_array().filled(np.nan)
    np.testing.assert_array_equal(drawn, grid)
    (axes,) = curve_figure(result, at={"seed": 2}).axes
    line = next(line for line in axes.lines if line.get_marker() == "v")
    np.testing.assert_array_equal(line.get_xydata(), grid.loc[2].reset_index())
    with pytest.raises(TruefuseError, match="did you mean 'seed'"):
        curve_figure(result, along="sead")


def test_infinity_and_text_as_values():
    scenario = {
        "runs": 8,
        "rounds": 30,
        "network": {"kind": "ring", "nodes": 6},
        "method": ["dlms"],
    }
    result = sweep(scenario, {"attack.size": [1, math.inf], "attack.nodes": [[0], [1, 4]]})
    summary = json.loads(json.dumps(result.summary(), allow_nan=False))
    assert summary["sweep"] == {"attack.size": [1, "inf"], "attack.nodes": ["[0]", "[1, 4]"]}
    assert curve_figure(result).axes and heat_figure(result).axes
