"""What `check` reads, `watch` reads alike, or refuses with the cause."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from log_files import LINES, SECONDS, TABLE, TEXT, WIDE, dated, readings
from spellings import DATE_SPELLINGS, DAYS, ELAPSED, SPELLINGS, around
from watching import watched

from truefuse import TruefuseError
from truefuse.common.notices import Notices
from truefuse.readings.streams import sources
from truefuse.readings.streams.records import RecordReader
from truefuse.readings.streams.selection import Selection

LONG = {"node": "sensor", "value": "y"}
ALL = {"columns": ("s*",)}
SHARED = Path(__file__).resolve().parents[3] / "shared"
# What needs the whole file at hand, or a row of several lines.
REFUSED = {"gzip": "unpacked text"}
UNREAD = {"cells with line breaks": "quotation mark is left open", "a JSON array": "JSON"}


def assert_alike(path, **options):
    log, run = readings(path, **options), watched(path.read_bytes(), **options)
    assert sorted(run.rounds.columns) == sorted(log.names)
    heard = run.rounds[log.names].dropna(how="all")
    np.testing.assert_array_equal(heard.index, log.times)
    np.testing.assert_array_equal(heard, log.values)
    return run


@pytest.fixture(params=["at once", "in small batches"])
def batches(request, monkeypatch):
    """As a recording comes; or as a live stream does, after a head that shows how it is written."""
    if request.param != "at once":
        take = sources.Input._records

        def then_few(self, *given):
            monkeypatch.setattr(sources, "_BATCH", 1500)
            return take(self, *given)

        monkeypatch.setattr(sources, "_BATCH", 30_000)
        monkeypatch.setattr(sources.Input, "_records", then_few)


@pytest.mark.parametrize("name", sorted(SPELLINGS.keys() - REFUSED.keys() - UNREAD.keys()))
def test_text_as_people_save_it(saved, name):
    content = SPELLINGS[name]
    if name == "letter case":  # It is newest first, which no stream is.
        content = LINES[0].upper() + "".join(LINES[1:])
    assert_alike(saved(content), **LONG)


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_no_stream_is_refused(name):
    with pytest.raises(TruefuseError, match=REFUSED[name]):
        watched(SPELLINGS[name], **LONG)


@pytest.mark.parametrize("name", UNREAD)
def test_what_gives_no_reading_is_refused(cli, name):
    done = cli("watch", "--node", "sensor", "--value", "y", input=SPELLINGS[name])
    assert done.returncode == 1 and UNREAD[name] in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("spelling", DATE_SPELLINGS)
def test_spellings_of_dates(saved, spelling):
    order = {"date_order": "ymd"} if spelling.startswith("%y") else {}
    assert_alike(saved(dated(spelling)), **LONG, **order)


AUTUMN = around("2023-10-28 00:00", "Europe/Paris", "30min")
SPRING = around("2023-03-25 12:00", "Europe/London")
CODED = TABLE.assign(y=TABLE.y.mask(TABLE.index.isin(range(30, 170, 9)), -9999))
CASES = {
    "units": (WIDE.map("{}°C".format).to_csv(), ALL),
    "thousands set off by spaces": (
        (WIDE + 9000)
        .map("{:,.2f}".format)
        .replace([",", r"\."], ["\xa0", ","], regex=True)
        .to_csv(sep=";"),
        ALL,
    ),
    "bars": (WIDE.to_csv(sep="|"), ALL),
    "a time called Zeit": (WIDE.rename_axis("Zeit").to_csv(sep=";", decimal=","), ALL),
    "a time under any name": (WIDE.rename_axis("gemessen am").to_csv(), ALL),
    "a time under none": (WIDE.rename_axis(None).to_csv(), ALL),
    "numbers under none": (WIDE.set_axis(SECONDS[::3].to_numpy()).to_csv(), ALL),
    "Unix times": (WIDE.set_axis(SECONDS[::3]).rename_axis("Date/Time").to_csv(), ALL),
    "all but a column of text": (WIDE.assign(site="barn").to_csv(), {"columns": ("*",)}),
    "a fixed offset": (TEXT, LONG | {"timezone": "UTC-5"}),
    "the hour that comes twice": (
        TABLE.assign(t=AUTUMN.dt.tz_localize(None)).to_csv(),
        LONG | {"timezone": "Europe/Paris"},
    ),
    "zone names": (TABLE.assign(t=SPRING.dt.strftime("%d/%m/%Y %H:%M %Z")).to_csv(), LONG),
    "day first": (dated("%d/%m/%Y %H:%M"), LONG),
    "day and hour": (
        TABLE.assign(t=TABLE.t.dt.date, Uhrzeit=TABLE.t.dt.time).to_csv(),
        LONG,
    ),
    "day numbers": (TABLE.assign(t=DAYS.round(6)).to_csv(), LONG),
    "packed digits": (dated("%Y%m%d%H%M"), LONG),
    "elapsed": (TABLE.assign(t=ELAPSED).to_csv(), LONG),
    "milliseconds": (TABLE.assign(t=(SECONDS * 1e3).astype(int)).to_csv(), LONG),
    "nanoseconds": (TABLE.assign(t=SECONDS.astype(int) * 10**9).to_csv(), LONG),
    "thousands": (TABLE.assign(y=TABLE.y.map("{:,.0f}".format)).to_csv(), LONG | {"decimal": "."}),
    "a code": (CODED.to_csv(), LONG),
    "declared codes": (
        CODED.replace(-9999, -1.5).to_csv(sep=";", decimal=","),
        LONG | {"missing": ("-1,50",)},
    ),
    "no reading": (CODED.replace(-9999, "N/A").to_csv(), LONG),
    "utf-16": (TEXT.encode("utf-16"), LONG | {"encoding": "utf-16"}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_what_only_many_rows_show(saved, batches, name):
    content, options = CASES[name]
    assert not assert_alike(saved(content), **options).counts["bad"]


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (dated("%d/%m/%Y %H:%M", TABLE[:60]), "give --date-order dmy"),
        (TABLE.assign(y=TABLE.y.map("{:,.0f}".format))[["t", "sensor", "y"]].to_csv(), "--decimal"),
        (TABLE.assign(y=["12 °C", "55 °F"] * 90).to_csv(), "mixes units"),
        (dated("%Y-%m-%d %H:%M IST"), "--timezone"),
        (TABLE.rename(columns={"t": "sent"}).assign(got=TABLE.t).to_csv(), "--time 'sent' or"),
        (TABLE.rename(columns={"a": "y"}).to_csv(), "2 columns are called 'y'"),
        (TABLE.rename(columns={"y": "z"}).to_csv(), "'y'"),
        (TEXT.replace("s0", "é").encode("latin-1"), "--encoding"),
        (LINES[0], "no rows"),
    ],
    ids=range(9),
)
def test_both_refuse_what_is_in_doubt(saved, content, why):
    with pytest.raises(TruefuseError, match=why):
        readings(saved(content), **LONG)
    with pytest.raises(TruefuseError, match=why):
        watched(content, **LONG)


def test_a_time_that_cannot_be_read_is_not_replaced_by_that_of_arrival():
    run = watched(WIDE.rename_axis("Zeit").to_csv(date_format="Tag %j um %H"))
    assert run.rounds.empty and "give --time-format" in run.said
    rows = WIDE.reset_index().to_json(orient="records", lines=True, date_format="iso")
    run = watched(rows + '{"s0": 1, "s1": 2, "s2": 3}\n')
    assert len(run.rounds) == len(WIDE) and "it has no 't'" in run.said


def test_a_name_typed_in_two_ways_is_one_sensor(saved):
    typed = TABLE.assign(sensor=TABLE.sensor.mask(TABLE.index % 15 == 0, "S0."))
    assert "never report together" in assert_alike(saved(typed.to_csv()), **LONG).said


def test_a_log_that_is_newest_first_is_refused():
    for text, options in (WIDE[::-1].to_csv(), ALL), (TABLE[::-1].to_csv(), LONG):
        with pytest.raises(TruefuseError, match="newest first"):
            watched(text, **options)


@pytest.mark.parametrize("name", ["_time", "@timestamp", "timeUTC", "time_utc", "date.time"])
def test_names_over_unix_times(saved, name):
    assert_alike(saved(WIDE.set_axis(SECONDS[::3]).rename_axis(name).to_csv()), **ALL)


def test_a_day_that_never_changes_is_no_time():
    table = WIDE.assign(calibrated="2020-01-01")
    assert len(watched(table.to_csv(index=False)).rounds) == len(WIDE)


def test_one_odd_cell_below_the_top_costs_only_itself(monkeypatch):
    monkeypatch.setattr(sources, "_BATCH", 20_000)
    table = TABLE.assign(t=TABLE.t.astype(str), y=TABLE.y.map("{} kW".format))
    table.loc[170, "t"] += " xq"
    table.loc[175, "y"] = "1 MW"
    run = watched(table.to_csv(), **LONG)
    assert run.counts["bad"] == 2 and run.rounds.count().sum() == len(TABLE) - 2
    table.loc[150:, "y"] = "1 MW"
    with pytest.raises(TruefuseError, match="mixes units"):
        watched(table.to_csv(), **LONG)


def test_a_round_of_nulls_is_judged_too():
    table = WIDE.copy()
    table[20:40] = np.nan
    for text in table.to_csv(), table.reset_index().to_json(orient="records", lines=True):
        assert watched(text).rounds.isna().all(axis=1).sum() == 20


def test_a_code_that_begins_late_is_found_at_its_second_time(monkeypatch):
    monkeypatch.setattr(sources, "_BATCH", 700)
    table = WIDE.assign(s1=WIDE.s1.mask(np.arange(60) >= 40, -9999))
    run = watched(table.to_csv())
    assert (run.rounds.s1 == -9999).sum() <= 1 and "-9999 is taken as a code" in run.said


def test_a_header_that_comes_slowly_is_waited_for(monkeypatch):
    monkeypatch.setattr(sources, "_HEAD_SECONDS", -1)
    source = sources.Input(io.BytesIO(), RecordReader(Selection()), Notices(lambda _: None))
    lines = [
        "Export",
        "Site;North",
        "Zeit;a;b",
        "15.03.2024 10:20;1,5;2",
        "15.03.2024 10:30;1,234;2",
    ]
    read = []
    for line in lines:
        source._queue("", f"{line}\n".encode())
        read.append([(record.time, record.values["a"]) for record, _ in source.batch()])
    assert read == [[], [], [], [(1_710_498_000, 1.5)], [(1_710_498_600, 1.234)]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", sorted(SHARED.glob("cases/logs/*/log.*")), ids=lambda path: path.parent.name
)
def test_an_export(path):
    given = json.loads((path.parent / "case.json").read_text(encoding="utf-8"))["args"]
    options = {"node": "site", "value": "y"}
    if "--encoding" in given:
        options["encoding"] = given[given.index("--encoding") + 1]
    assert_alike(path, **options)
