"""What outlives a read: its description, and the cleaned log."""

import io

import msgspec
import numpy as np
import pandas as pd
import pytest
from log_files import LINES, TABLE, TEXT, WIDE, dated, read, readings

from truefuse import TruefuseError
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.cleaned import cleaned_csv
from truefuse.readings.reading import read_log


def reopened(how):
    return msgspec.json.decode(msgspec.json.encode(how.saved()), type=ReadOptions)


def test_a_saved_description_reads_next_weeks_export(saved):
    spelling = "%d/%m/%Y %H:%M"
    for folder, table in {"old": TABLE, "new": TABLE[:30]}.items():
        path = saved(dated(spelling, table.drop(columns="a")), f"{folder}/log.csv")
        weather = saved(dated(spelling, table[["t", "sensor", "a"]]), f"{folder}/weather.csv")
        if folder == "old":
            how = reopened(read(path, time=None, join=weather, where="b < 9").how)
    # By itself, the new file could be month-first.
    log = read_log(path, "y ~ a", how.restored(path))
    np.testing.assert_array_equal(log.u[:, 1], TABLE.a[:30])
    assert how.restored(path, columns="s*", join=[]).node is None
    weather.unlink()
    with pytest.raises(TruefuseError, match="not in its folder; give --join"):
        how.restored(path)


def test_a_saved_join_cannot_lead_elsewhere(saved):
    secret, path = saved(TEXT, "secret.csv"), saved(TEXT, "in/log.csv")
    for name in str(secret), "../secret.csv", "*", 7:
        with pytest.raises(TruefuseError, match="give --join"):
            ReadOptions(join=(name,)).restored(path)


@pytest.mark.parametrize(
    "where",
    [
        "a BETWEEN 5 AND 11 AND NOT (b IS NULL) AND sensor IN ('s0', 's1') OR -a > abs(b) * 2.5",
        "t >= TIMESTAMP '2024-03-10' AND t < '2024-03-12'::DATE + INTERVAL 1 DAY AND hour(t) > 3",
        "lower(sensor) LIKE 's%' AND CASE WHEN a > 1 THEN true ELSE coalesce(b, 0)::INT = 1 END",
        "extract(month FROM t) = 3 AND a::DECIMAL(9, 2) <> 1e3",
    ],
)
def test_a_saved_condition_may_compare_and_compute(where):
    assert len(read_log(TABLE, "y ~ a", ReadOptions(node="sensor", where=where).restored(TABLE)).y)


@pytest.mark.parametrize(
    "where",
    [
        "length(repeat('x', 1000000000)) > a",
        "len(range(100000000000)) > a",
        "current_setting('home_directory') > ''",
        "a IN (SELECT 1 FROM read_csv('secret.csv'))",
        "true)::INTEGER, 0) FROM range(10000000000) ORDER BY coalesce((true",
        "true)::INTEGER, 0); COPY log TO 'out.csv'; SELECT coalesce((true",
        "NULL::DOUBLE[99999][99999] IS NULL",
        "sensor LIKE '%_%_%_%_%_%_%_%x'",
        "a > 1" + " OR a > 1" * 2000,
        "NOT " * 900 + "true",
    ],
    ids=range(10),
)
def test_a_saved_condition_may_do_nothing_else(where):
    with pytest.raises(TruefuseError, match="--where"):
        ReadOptions(where=where).restored(TABLE)
    assert ReadOptions(where=where).restored(TABLE, where="a > 0").where == "a > 0"


def second_round_replaced(log):
    replaced = np.full((len(log.times), len(log.names)), np.nan)
    replaced[1, 1:] = 0.5, -2
    return cleaned_csv(log, replaced).decode()


def test_a_cleaned_long_log_keeps_every_other_cell(saved):
    lines = [line.replace(",", ";").replace(".", ",") for line in [LINES[0], *LINES[:0:-1]]]
    log = read(saved("Title\n\n" + "".join(lines[:50]) + "\n" + "".join(lines[50:]) + "2024;s"))
    for at, new in (-5, "0,5"), (-6, "-2"):
        lines[at] = f"{lines[at].rpartition(';')[0]};{new}\n"
    assert second_round_replaced(log) == "".join(lines)


def test_a_cleaned_wide_log_fills_empty_cells_and_codes(saved):
    table = WIDE.assign(remark="=1+1", unit="a,b")
    table.iloc[1:4, 1:3] = np.nan, -9999
    text = second_round_replaced(readings(saved(table.rename_axis(None).to_csv()), columns="s?"))
    table.iloc[1, 1:3] = 0.5, -2
    found = pd.read_csv(io.StringIO(text), index_col=0, parse_dates=True)
    assert text.startswith(",s0,s1,s2,remark,unit\n")
    pd.testing.assert_frame_equal(
        found,
        table.assign(remark="'=1+1").rename_axis(None),
        check_index_type=False,
        check_freq=False,
    )


def test_cleaned_files_of_nodes_become_one_table_that_reads_back(saved):
    table = TABLE.assign(y=TABLE.y.map("{} kW".format))
    paths = [
        saved(own[["t", "y", "a"][:: 1 if name == "s0" else -1]].to_csv(index=False), f"{name}.csv")
        for name, own in table.groupby("sensor")
    ]
    log = readings(paths, node_from_file=True, value="y")
    again = readings(saved(second_round_replaced(log)), node="node", value="y")
    log.values[1, 1:] = 0.5, -2
    np.testing.assert_array_equal(again.values, log.values)


def test_a_frame_can_be_cleaned_but_not_a_file_that_changed(saved):
    assert "2024-03-09 02:30:00,s1," in second_round_replaced(read(TABLE))
    log = read(saved(TEXT))
    saved(TEXT + LINES[1])
    with pytest.raises(TruefuseError, match="has changed"):
        second_round_replaced(log)


def test_the_ledger_places_skipped_rows_too():
    log = read(TABLE.drop(index=4), where="NOT (sensor = 's2' AND t < '2024-03-09 01:00')")
    grid = log.ledger.grid(log.names, log.times)
    assert grid[:2].tolist() == [[0, 1, 2], [3, -1, 4]]
    assert np.flatnonzero(log.ledger.excluded).tolist() == [2]
