"""A newcomer's untidy files and wrong options get a plain message, and never a wrong verdict."""

import json

import numpy as np
import pandas as pd
import pytest

import truefuse
from truefuse import TruefuseError


@pytest.fixture
def wide():
    times = pd.date_range("2025-03-13", periods=60, freq="10min", name="Time")
    readings = (
        4 + np.sin(np.arange(60) / 9)[:, None] + np.random.default_rng(0).normal(0, 0.05, (60, 4))
    )
    return pd.DataFrame(readings.round(3), times, [f"F{number}" for number in range(4)])


@pytest.fixture
def long(wide):
    return wide.rename_axis(columns="Unit").stack().rename("Temp").reset_index()


def test_a_wide_tables_readings_are_called_value_only_in_files(wide, tmp_path, cli):
    untidy = wide.astype(object)
    untidy.iloc[5, 0], untidy.iloc[9, 1], untidy.iloc[20:23, 2] = None, "ERR", -9999
    untidy.to_csv(tmp_path / "log.csv")
    said = cli("check", tmp_path / "log.csv", "--out", tmp_path / "out").stdout
    page = (tmp_path / "out/index.html").read_text("utf-8")
    assert "Used 235 of 240 readings" in said and "skipped 1: no value\n" in said
    assert "Skipped: code -9999<" in page
    assert " in value" not in said + page
    stored = json.loads((tmp_path / "out/result.json").read_bytes())["rows"]["skipped"]
    assert stored == {"no value in value": 1, "text in value": 1, "code -9999 in value": 3}


def test_a_row_of_data_is_not_taken_for_the_header(wide, long, tmp_path):
    wide.to_csv(tmp_path / "wide.csv", header=False)
    long.to_csv(tmp_path / "long.csv", header=False, index=False)
    for name in "wide.csv", "long.csv":
        with pytest.raises(TruefuseError, match="has no header"):
            truefuse.check(tmp_path / name)


def test_a_header_may_hold_numbers_or_the_date_of_the_export(wide, tmp_path):
    wide.set_axis([1, 2, 3, 4], axis=1).to_csv(tmp_path / "numbered.csv")
    wide.rename_axis("2025-03-14").to_csv(tmp_path / "dated.csv")
    for name in "numbered.csv", "dated.csv":
        assert list(truefuse.check(tmp_path / name).nodes.verdict) == ["ok"] * 4


def test_swapped_node_and_value_blame_no_sensor(long):
    with pytest.raises(TruefuseError, match="--value 'Unit' selects text and no numbers"):
        truefuse.check(long, node="Temp", value="Unit")


def test_text_where_the_baseline_had_numbers_is_an_outage(long):
    first = truefuse.check(long, node="Unit", value="Temp")
    later = long.assign(Time=long.Time + pd.Timedelta("1D"), Temp="unavailable")
    outages = truefuse.check(later, baseline=first, value="Temp").outages
    assert list(outages.kind) == ["silent"] and outages.ongoing.all()


def test_a_date_without_quotes_in_where(long):
    with pytest.raises(TruefuseError, match="put a date in single quotes"):
        truefuse.check(long, where="Time > 2025-03-13")


def test_a_log_given_as_the_baseline_is_not_called_damaged(wide, tmp_path):
    wide.to_csv(log := tmp_path / "log.csv")
    with pytest.raises(TruefuseError, match="is not a baseline"):
        truefuse.check(log, baseline=log)
