"""Wide tables, a file for each node, and joins."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from log_files import SECONDS, TABLE, WIDE, assert_whole, read, readings, zipped

import truefuse
from truefuse import TruefuseError
from truefuse.readings.tables import text

BARE = TABLE.drop(columns=["a", "b"])
WEATHER = TABLE[::3][["t", "a"]].reset_index(drop=True)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    names=st.lists(
        st.from_regex(r"n[a-z0-9é ]{0,4}[a-z0-9]", fullmatch=True),
        min_size=2,
        max_size=5,
        unique=True,
    ),
    rounds=st.integers(8, 40),
    gaps=st.sampled_from([0, 0.3]),
    style=st.sampled_from(
        [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "date_format": "%d %b %Y %H:%M"}]
    ),
)
def test_every_shape_of_a_log_gives_the_same_rounds(seed, names, rounds, gaps, style):
    rng = np.random.default_rng(seed)
    times = pd.date_range("2024-03-09", periods=rounds, freq="10min", name="t")
    wide = pd.DataFrame(rng.normal(size=(rounds, len(names))).round(4), times, names)
    wide[1:] = wide[1:].mask(rng.random(wide[1:].shape) < gaps)
    x = pd.Series(rng.normal(size=rounds).round(4), times, name="x")
    long = wide.melt(var_name="unit", ignore_index=False).dropna().sample(frac=1, random_state=seed)
    each = {
        f"{name}.csv": own.drop(columns="unit").join(x).to_csv(**style)
        for name, own in long.groupby("unit")
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, content in each.items():
            (folder / file).write_text(content, encoding="utf-8")
        for file, table in {
            "long": long.join(x),
            "wide": wide.join(x),
            "bare": long,
            "x": x,
        }.items():
            table.to_csv(folder / f"_{file}", **style)
        (folder / "_zip").write_bytes(zipped(each))
        shapes = [
            ("_long", {"node": "unit"}),
            ("_wide", {"columns": "n*"}),
            ("*.csv", {"node_from_file": True}),
            ("_zip", {"node_from_file": True}),
            ("_bare", {"node": "unit", "join": folder / "_x"}),
        ]
        for file, options in shapes:
            found = truefuse.read_rounds(folder / file, "value ~ x", **options)
            expected = wide.dropna(how="all")[found.nodes]
            assert sorted(found.nodes) == sorted(names)
            np.testing.assert_array_equal(found.y, expected)
            np.testing.assert_array_equal(np.nanmax(found.u[:, :, 1], axis=1), x[expected.index])
            np.testing.assert_array_equal(pd.to_datetime(found.times, unit="s"), expected.index)


WIDE_FILES = {
    "plain": WIDE.to_csv(),
    "no name over the time": WIDE.rename_axis(None).to_csv(),
    "no cell over the time": WIDE.to_csv(index_label=False),
    "aligned": WIDE.rename_axis(None).to_string(),
    "under titles": "Site:,North\nsaved,2024-04-01\n\n" + WIDE.to_csv(),
    "JSON Lines": WIDE.reset_index().to_json(orient="records", lines=True, date_format="iso"),
}


@pytest.mark.parametrize("name", WIDE_FILES)
@pytest.mark.parametrize("columns", ["*", "S?", ["s2", "s[01]"]])
def test_wide_tables(saved, name, columns):
    log = readings(saved(WIDE_FILES[name]), columns=columns)
    np.testing.assert_array_equal(log.values, WIDE)
    np.testing.assert_array_equal(log.times, SECONDS[::3])
    assert (log.names, log.ledger.skipped) == (["s0", "s1", "s2"], {})


def test_wide_frames_and_numbered_or_bracketed_names(saved):
    np.testing.assert_array_equal(readings(WIDE.rename_axis(None), columns="*").values, WIDE)
    numbered = WIDE.set_axis([101, 102, 103], axis=1).rename_axis(None)
    assert readings(saved(numbered.to_csv()), columns="*").names == ["101", "102", "103"]
    assert len(readings(WIDE.add_suffix(" [kW]"), columns="s* [kW]").names) == 3


def test_very_many_columns_and_one_of_text(saved, monkeypatch):
    monkeypatch.setattr(text, "MOST_COLUMNS", 2)
    table = WIDE.assign(site="north", s1=WIDE.s1.map("{:,.2f}".format))
    log = readings([saved(table[:9].to_csv(), "a.csv"), saved(table[9:].to_csv())], columns="*")
    np.testing.assert_array_equal(log.values, WIDE)
    assert log.notes == ["Columns of text are not taken as nodes: site."]


def test_wide_files_may_hold_different_nodes(saved):
    paths = [saved(WIDE[["s0", "s1"]][:30].to_csv(), "a.csv"), saved(WIDE[30:].to_csv(), "b.csv")]
    log = readings(paths, columns="s*", where="node <> 's1'")
    assert log.names == ["s0", "s2"]
    np.testing.assert_array_equal(np.isnan(log.values).sum(axis=0), [0, 30])


def test_sensors_that_report_at_different_times_get_rounds(saved):
    late = TABLE.assign(t=TABLE.t + pd.to_timedelta([3, 20, 47] * 60, "min"))
    log = readings(
        saved(late.pivot_table(index="t", columns="sensor", values="y").to_csv()), columns="s*"
    )
    np.testing.assert_array_equal(log.values, WIDE)
    assert "rounds of 150min" in log.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "z?"}, r"no column matches 'z\?'; the nearest are .*'s0'"),
        ({"columns": ["s*", "wind*"]}, r"no column matches 'wind\*'"),
        ({"columns": "s*", "node": "t"}, "only one of"),
        ({"value": "s0"}, "say what the nodes are"),
        ({"value": "s0", "node_from_file": True}, "no file to name"),
    ],
)
def test_slips_in_the_shape(options, message):
    with pytest.raises(TruefuseError, match=message):
        readings(WIDE, **options)


def test_nodes_named_by_files_folders_or_sheets(saved, tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        for name, own in TABLE.groupby("sensor"):
            own = own.drop(columns="sensor")
            own.to_excel(book, sheet_name=name)
            saved(own.to_csv(), f"{name}/data.csv")
            saved(f"Serial {name}\n\n{own.to_csv()}", f"{name}.CSV.txt")
    for source in "log.xlsx", "*/data.csv", "*.txt":
        assert_whole(read(tmp_path / source, node=None, node_from_file=True))


@pytest.mark.parametrize("column", ["sensor", "unit"])
def test_a_join_by_node_where_the_nodes_are_the_same(saved, column):
    inputs = TABLE.drop(columns="y").rename(columns={"sensor": column, "t": "when"})[::-1]
    assert_whole(read(BARE, join=saved(inputs.to_csv())))


def test_joins_of_several_files_and_frames(saved):
    halves = [
        saved(TABLE[part][["t", "sensor", "a"]].to_csv(), f"{i}.csv")
        for i, part in enumerate([slice(90), slice(90, None)])
    ]
    assert_whole(
        read(BARE, join=[*halves, TABLE[["t", "sensor", "b"]].assign(t=SECONDS)], timezone="UTC")
    )


def test_a_slower_offset_clock_joins_as_pandas_would():
    weather = (
        WEATHER[::4].assign(t=WEATHER.t + pd.Timedelta("7min"), sensor="mast").drop(index=[20, 24])
    )
    log = read(BARE, "y ~ a", join=weather)
    step = pd.Timedelta("599min")
    expected = pd.merge_asof(BARE, weather[["t", "a"]], on="t", direction="nearest", tolerance=step)
    np.testing.assert_array_equal(log.u[:, 1], expected.a.dropna())
    assert log.ledger.skipped == {"no partner in the joined table": expected.a.isna().sum()}
    assert expected.a.isna().any()


def test_a_missing_row_of_the_same_clock_leaves_its_time_without_a_partner():
    assert sum(read(BARE, "y ~ a", join=WEATHER.drop(index=5)).ledger.skipped.values()) == 3


@pytest.mark.parametrize(
    ("weather", "message"),
    [
        (
            WEATHER.assign(t=WEATHER.t + pd.Timedelta("365D")),
            "no time in common: the log covers 2024-03-09 00:00 to .* 2025-03-09 00:00 to",
        ),
        (WEATHER[:10], "would be lost.*no partner in"),
        (TABLE[["t", "a"]], "several different rows"),
        (WEATHER.assign(t=WEATHER.t.dt.tz_localize("CET")), "have none; give their zone"),
        (WEATHER.assign(t=range(60)), "are dates, but those of the joined table are numbers"),
        (WEATHER.rename(columns={"a": "A1"}), "unknown column 'a'"),
    ],
)
def test_joins_that_cannot_be_right(weather, message):
    with pytest.raises(TruefuseError, match=message):
        read(BARE, "y ~ a", join=weather)


def test_a_model_predicts_a_wide_table():
    table = WIDE.assign(x=WIDE.mean(axis=1))
    model = truefuse.fit(table, "value ~ x", columns="s*").model
    found = model.predict(table[:2], columns="s*")
    assert found.node.tolist() == ["s0", "s1", "s2"] * 2
    np.testing.assert_allclose(found.predicted + found.residual, WIDE[:2].to_numpy().ravel())
