"""Long logs as people save them."""

import gzip
import json

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest
from log_files import LINES, SECONDS, TABLE, TEXT, assert_whole, dated, read
from sensor_logs import make_log
from spellings import SPELLINGS, each

import truefuse
from truefuse import TruefuseError
from truefuse.readings.tables import text


@pytest.mark.parametrize("name", SPELLINGS)
def test_text_as_people_save_it(saved, name):
    assert_whole(read(saved(SPELLINGS[name])))


@pytest.mark.parametrize("name", SPELLINGS)
def test_the_time_column_is_found(saved, name):
    assert read(saved(SPELLINGS[name]), time=None).how.time[0].lower().strip("'") == "t"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-32", "gb18030"])
def test_any_codec(saved, encoding):
    content = TABLE.assign(remark="it’s 5 €").to_csv(index=False).encode(encoding)
    assert_whole(read(saved(gzip.compress(content)), encoding=encoding))


@pytest.mark.parametrize("encoding", ["klingon", "zlib", "rot13", "a\0b"])
def test_what_is_no_codec_of_text(encoding):
    with pytest.raises(TruefuseError, match="unknown encoding"):
        read(TABLE, encoding=encoding)


def test_a_blank_among_aligned_columns_moves_no_other_cell(saved):
    table = TABLE.assign(a=TABLE.a.where(TABLE.index != 7), extra=1.5)
    log = read(saved(table.to_string(index=False, na_rep="")))
    assert log.ledger.skipped == {"no value in a": 1}
    np.testing.assert_array_equal(log.y, TABLE.y.drop(7))


@pytest.mark.parametrize(
    ("odd", "message"), [("1.2 MW", "'kW' and 'MW'"), (None, "'kW' and numbers with none")]
)
def test_mixed_units_stop(saved, odd, message):
    table = each("{} kW")
    table.loc[100:, "y"] = odd or TABLE.y[100:].astype(str)
    with pytest.raises(TruefuseError, match=f"data row 101: column 'y' mixes units: {message}"):
        read(saved(table.to_csv()))


def test_names_that_begin_with_a_number_are_still_categories(saved):
    table = TABLE.assign(room=["1A", "1B", "2A"] * 60, level=["10 kV", "20 kV"] * 90)
    log = read(saved(table.to_csv()), "y ~ room + C(level)", where="level <> '30 kV'")
    assert log.levels == {"room": ["1A", "1B", "2A"], "level": ["10 kV", "20 kV"]}
    assert len(read(saved(table.to_csv()), where="level = '10 kV'").y) == 90
    assert len(read(saved(table.to_csv()), where="level > 15").y) == 90


def test_json_lines_with_nesting_and_broken_lines(saved):
    rows = [
        json.dumps(
            {"t": str(row.t), "sensor": row.sensor, "m": {"y": row.y, "a": row.a}, "tags": []}
        )
        for row in TABLE.itertuples()
    ]
    log = read(saved("\n".join([*rows[:9], "oops", *rows[9:], rows[0][:20]])), "`m.y` ~ `m.a`")
    np.testing.assert_array_equal(log.y, TABLE.y)
    assert log.ledger.skipped == {"cut-off last line": 1, "not a JSON object": 1}


def test_parquet_names_stay_apart_and_durations_are_seconds(tmp_path):
    path, table = str(tmp_path / "log.parquet"), duckdb.from_df(TABLE)
    table.select("* REPLACE (encode(sensor) AS sensor)").write_parquet(path)
    assert_whole(read(path))
    long_id = "('1234567890123456789' || sensor[2])::DECIMAL(20, 0) AS sensor"
    table.select(f"* REPLACE ({long_id}, t - TIMESTAMP '2024-03-09' AS t)").write_parquet(path)
    log = read(path)
    assert log.names == [f"1234567890123456789{node}" for node in range(3)]
    assert log.times[1] == 9000


def test_durations_as_arrow_stores_them(tmp_path):
    schema = (  # as pyarrow writes a first column of microseconds
        "/////3AAAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAEAAAAUAAAAEAAUAAgA"
        "BgAHAAwAAAAQABAAAAAAAAESEAAAABgAAAAEAAAAAAAAAAEAAAB0AAYACAAGAAYAAAAAAAIA"
    )
    table = duckdb.from_df(TABLE.assign(t=((SECONDS - SECONDS[0]) * 1e6).astype(int)))
    table.query(
        "log", f"COPY log TO '{tmp_path}/log.parquet' (KV_METADATA {{'ARROW:schema': '{schema}'}})"
    )
    assert_whole(read(tmp_path / "log.parquet"), SECONDS - SECONDS[0])


def test_merged_cells_and_elapsed_hours_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append([])
    sheet.append([None, *TABLE.columns])
    for number, row in enumerate(TABLE.itertuples(index=False), 3):
        sheet.append([None, (row.t - TABLE.t[0]) / pd.Timedelta("1D"), *row[1:]])
        sheet.cell(number, 2).number_format = "[h]:mm"
    for first in range(3, 183, 3):
        sheet.merge_cells(f"B{first}:B{first + 2}")
    book.save(tmp_path / "log.xlsx")
    assert_whole(read(tmp_path / "log.xlsx"), SECONDS - SECONDS[0])


def test_read_rounds_takes_the_reading_options(saved):
    path = saved(EARLY)
    rounds = truefuse.read_rounds(path, "y ~ a", node="sensor", decimal=".", date_order="dmy")
    assert rounds.times[0] == SECONDS[0]
    with pytest.raises(TruefuseError, match="did you mean 'timezone'"):
        truefuse.read_rounds(path, "y ~ a", node="sensor", time_zone="UTC")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.assign(y=TABLE.y.where(TABLE.index % 3 == 0, "ERR")), {}, "text in y.*--missing"),
        (TABLE.assign(t=TABLE.t.where(TABLE.index % 3 == 0)), {}, "no value in t"),
        (TABLE, {"every": "1d"}, "repeated node and time.*own step is 150min"),
        (
            TABLE.assign(t=TABLE.t.dt.date),
            {},
            "repeated node and time.*check that --node and --time",
        ),
    ],
)
def test_losing_most_rows_stops(saved, table, options, message):
    with pytest.raises(
        TruefuseError, match=f"of the 180 rows with a reading would be lost.*{message}"
    ):
        read(saved(table.to_csv(index=False)), **options)


def test_rows_left_out_on_purpose_are_no_loss(saved):
    y = TABLE.y.astype(object).where(TABLE.index % 6 == 0, ["ERR", "", -9999] * 60)
    log = read(saved(TABLE.assign(y=y).to_csv()), missing="err", where="t > '2024-03-14'")
    assert 0 < len(log.y) < 10


def test_other_formats_and_many_files(saved, tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="about")
        TABLE[:100].to_excel(book, sheet_name="one", startrow=2, startcol=1)
        TABLE[100:].to_excel(book, sheet_name="two")
    duckdb.from_df(TABLE).write_parquet(str(tmp_path / "log.parquet"))
    # The first file alone could be month-first.
    saved(dated("%d/%m/%Y %H:%M", TABLE[:30]), "part1.csv")
    saved(dated("%d/%m/%Y %H:%M", TABLE[30:].iloc[:, ::-1]), "part2.csv")
    for source in ["log.xlsx", "log.parquet", "part*.csv"]:
        assert_whole(read(tmp_path / source))
    assert_whole(read(saved(TEXT.encode("utf-16")), encoding="utf-16"))
    assert_whole(read(TABLE.astype(str)))
    split = TABLE.assign(day=TABLE.t.dt.date, hour=TABLE.t.dt.time)
    assert_whole(read(saved(split.to_csv()), time=["day", "hour"]))


def test_a_file_read_in_many_pieces(saved, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 50_000)
    monkeypatch.setattr(text, "CHUNK", 10_000)
    table = make_log(rounds=700).astype({"y": object}).sort_values("sensor", ascending=False)
    table.loc[[5, 5000], "y"] = ["one", "two"]
    log = read(saved(table.to_csv()))
    expected = table.sort_index().drop(index=[5, 5000])
    assert log.y.tolist() == expected.y.tolist()
    assert [log.names[node] for node in log.node] == expected.sensor.tolist()


def test_every_skipped_row_has_a_reason(saved):
    extra = ["2024-04-01,s0,NA,1,1", "2024-04-02,s0,1,1,oops", "soon,s0,1,1,1", "2024-04-03,,1,1,1"]
    extra += ["2024-04-04,s0,1,1,1,9", "2024-04-05,s0,1,99,1", LINES[1].strip(), "2024-04-06,s0,1"]
    log = read(saved(TEXT + "\n".join(extra)), where="b < 50")
    assert len(log.y) == len(TABLE)
    assert log.ledger.skipped == dict.fromkeys(
        [
            *("no value in a", "text in y", "text in t", "no value in sensor"),
            *("more cells than the header", "excluded by --where", "repeated node and time"),
            "cut-off last line",
        ],
        1,
    )
    assert "'oops' (log.csv, data row 182)" in " ".join(log.notes)
    assert "cut off: log.csv, data row 188" in " ".join(log.notes)


WHOLE = TABLE.assign(y=TABLE.y.map("{:,.0f}".format), a=TABLE.a.astype(int), b=TABLE.b.astype(int))
EARLY = dated("%d/%m/%Y %H:%M", TABLE[:60])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (EARLY, "day-first or month-first throughout; give --date-order dmy"),
        (WHOLE.to_csv(), r"'\d,\d{3}' in column 'y'.*--decimal"),
        (gzip.compress(TEXT.encode())[:-200], "log.csv is damaged"),
        (b"PK\x03\x04junk", "log.csv is damaged"),
        ("".join([*LINES[:9], '1,"s0,1,1,1\n', *LINES[9:]]), "quotation mark is left open"),
        (TEXT.replace(".", ","), "more cells than the header"),
        (TEXT.replace("s0", "é").encode("latin-1"), "not UTF-8"),
        (TABLE.assign(y="high").to_csv(), "'y' holds no numbers"),
        (TABLE.assign(t="noon").to_csv(), "neither a number nor a date"),
        (TABLE.assign(t="2024-01-01" + " " * 5000 + "!").to_csv(), "neither a number nor a date"),
        (TABLE.assign(t=TABLE.t.dt.time).to_csv(), "pass midnight"),
        (TABLE.assign(a=["12 °C", "55 °F"] * 90).to_csv(), "'a' mixes units"),
        (LINES[0], "no rows under the header"),
    ],
    ids=range(13),
)
def test_bad_files_are_named(saved, content, message):
    with pytest.raises(TruefuseError, match=message):
        read(saved(content))


def test_options_settle_what_the_file_does_not(saved):
    assert read(saved(EARLY), date_order="dmy").times[0] == SECONDS[0]
    assert read(saved(EARLY), date_order="mdy").times[0] == pd.Timestamp("2024-09-03").timestamp()
    assert read(saved(WHOLE.to_csv()), decimal=".").y[0] == round(TABLE.y[0])
    assert read(saved(WHOLE.to_csv()), decimal=",").y[0] == round(TABLE.y[0]) / 1000
    with pytest.raises(TruefuseError, match="mdy cannot be right"):
        read(saved(SPELLINGS["day first"]), date_order="mdy")


def test_where_sees_numbers_times_and_text(saved):
    table = TABLE.assign(**{"the state": np.where(TABLE.b > 0, "run", "stop")})
    where = "A > 9.5 AND t >= '2024-03-10' AND sensor <> 's1' AND \"the state\" = 'run'"
    log = read(saved(table.to_csv(sep=";", decimal=",")), where=where)
    assert (
        log.y.tolist()
        == TABLE.query("a > 9.5 and t >= '2024-03-10' and sensor != 's1' and b > 0").y.tolist()
    )


def test_an_accent_is_the_same_however_it_is_stored():
    names = TABLE.sensor.where(TABLE.sensor != "s0", ["\u00e9", "e\u0301"] * 90)
    assert read(TABLE.assign(sensor=names)).names == ["s1", "s2", "\u00e9"]


def test_lookalike_names_are_one_node_unless_they_report_side_by_side():
    typed = TABLE.assign(sensor=TABLE.sensor.mask(TABLE.index % 15 == 0, "S0."))
    log = read(typed)
    assert_whole(log)
    assert "'s0' and 'S0.' never report together" in log.notes[0]
    both = TABLE.replace("s1", "S0")
    for table in both, both.assign(t=both.t + pd.to_timedelta([0, 75, 0] * 60, "min")):
        assert read(table).names == ["S0", "s0", "s2"]


def test_awkward_column_names():
    table = TABLE.rename(columns={"y": "PM2.5", "a": "scale", "b": "wind speed"})
    log = read(table, "`PM2.5` ~ scale + I(`wind speed` * 1)")
    np.testing.assert_array_equal(log.u[:, 1:], TABLE[["a", "b"]])
