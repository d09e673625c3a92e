"""Times as loggers and spreadsheets write them, and zones."""

import re
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from log_files import SECONDS, TABLE, assert_whole, dated, read
from spellings import DATE_SPELLINGS, DAYS, ELAPSED, around

import truefuse
from truefuse import TruefuseError
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.clock import parse_every
from truefuse.report.fit.files import fit_files


def seconds(times):
    return (pd.Series(times) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


@pytest.mark.parametrize("spelling", DATE_SPELLINGS)
def test_spellings(saved, spelling):
    order = "ymd" if spelling.startswith("%y") else None
    log = read(saved(dated(spelling)), date_order=order)
    assert_whole(log)
    assert log.clock.dated


def test_packed_hours_form_rounds_and_a_counter_stays_one():
    hours = pd.date_range("2023-05-11 01:00", periods=60, freq="h").repeat(3)
    before = hours - pd.Timedelta("1h")
    for packed in (
        hours.strftime("%Y%m%d%H").astype(int),
        before.strftime("%Y%m%d%H").astype(int) + 1,
    ):
        assert_whole(read(TABLE.assign(t=packed), every="1h"), seconds(hours.tz_localize("UTC")))
    for first in 2_023_051_100, 20_230_500, 45_000:
        counter = first + TABLE.index // 3
        assert_whole(read(TABLE.assign(t=counter)), counter)


@pytest.mark.parametrize("decimals", [4, 5, 8, 12])
def test_a_spreadsheets_day_numbers(saved, decimals):
    assert_whole(read(saved(TABLE.assign(t=DAYS.round(decimals)).to_csv())))


def test_whole_day_numbers_need_a_sign_that_they_are_days():
    table = TABLE.assign(t=45_360 + TABLE.index // 3)
    days = SECONDS[0] + 86_400 * (TABLE.index // 3)
    assert_whole(read(table.rename(columns={"t": "Date"}), time="date"), days)
    assert_whole(read(table, every="1d"), days)
    tenths = 45_360 + TABLE.index // 3 / 10
    assert_whole(read(TABLE.assign(t=tenths)), tenths)


@pytest.mark.parametrize(
    "spell",
    [
        str,
        lambda t: str(t.to_pytimedelta()),
        lambda t: f"{t // pd.Timedelta('1h')}:{t.components.minutes:02}",
        lambda t: t.isoformat(),
        lambda t: f"{t.total_seconds():.0f} s",
    ],
)
def test_elapsed_times(saved, spell):
    log = read(saved(TABLE.assign(t=ELAPSED.map(spell)).to_csv()))
    assert_whole(log, SECONDS - SECONDS[0])
    assert not log.clock.dated


def test_elapsed_tenths_of_a_second(saved):
    table = TABLE.assign(t=pd.to_timedelta(TABLE.index // 3 * 100, "ms"))
    assert_whole(read(saved(table.to_csv())), TABLE.index // 3 / 10)


@pytest.mark.parametrize("zone", ["Europe/London", "Europe/Paris", "America/Los_Angeles"])
def test_zone_names_settle_the_repeated_hour(saved, zone):
    times = around("2023-11-05" if "America" in zone else "2023-10-28 18:00", zone)
    path = saved(TABLE.assign(t=times.dt.strftime("%d %b %Y %H:%M %Z")).to_csv())
    assert_whole(read(path), seconds(times))
    assert_whole(read(path, timezone=zone.lower()), seconds(times))


def test_a_name_of_several_zones_needs_the_option(saved):
    path = saved(dated("%Y-%m-%d %H:%M IST"))
    with pytest.raises(TruefuseError, match=r"'IST' does not name one time zone.*--timezone"):
        read(path)
    assert_whole(read(path, timezone="Asia/Kolkata"), SECONDS - 19_800)


@pytest.mark.parametrize("order", ["as logged", "newest first", "by node", "sorted"])
def test_local_times_through_the_end_of_summer(saved, order):
    times = around("2023-10-28 18:00", "Europe/Paris")
    table = TABLE.assign(t=times.dt.tz_localize(None))
    table = {
        "as logged": table,
        "newest first": table[::-1],
        "by node": table.sort_values("sensor", kind="stable"),
        "sorted": table.sort_values("t", kind="stable"),
    }[order]
    assert_whole(read(saved(table.to_csv()), timezone="Europe/Paris"), seconds(times))


@pytest.mark.parametrize("ticks", [1, 1000, 10**9])
def test_unix_times_are_dates_and_stay_numbers_in_a_condition(ticks):
    table = TABLE.assign(t=SECONDS.astype(int) * ticks)
    log = read(table, where=f"t >= {table.t[0]}", every=str(1800 * ticks))
    assert_whole(log)
    assert log.clock.json(log.times[0]) == "2024-03-09T00:00:00Z"


def test_a_placeholder_is_no_date():
    table = TABLE.assign(t=TABLE.t.astype(str).mask(TABLE.index == 0, "0001-01-01 00:00:00"))
    assert read(table, timezone="Asia/Tokyo").ledger.skipped == {"text in t": 1}


def test_hours_and_minutes_as_one_number():
    table = TABLE.assign(day=TABLE.t.dt.date, hour=TABLE.t.dt.strftime("%H%M").astype(int))
    assert_whole(read(table, time=["day", "hour"]))


def test_times_that_summer_skips_are_counted():
    table = TABLE.assign(t=around("2023-03-25 18:00", "UTC").dt.tz_localize(None))
    log = read(table, timezone="Europe/Paris")
    assert log.ledger.skipped == {"a time that clocks skip in Europe/Paris": 9}


def test_times_are_shown_in_the_zone_and_as_utc_only_if_they_are(saved):
    path = saved(dated("%Y-%m-%d %H:%M"))
    plain, paris, fixed = (read(path, timezone=zone) for zone in (None, "Europe/Paris", "UTC-5"))
    utc = read(saved(dated("%Y-%m-%dT%H:%M+01:00")))
    shown = [
        (clock.label, clock.short(times[0]), clock.written(times)[0], clock.json(times[0]))
        for clock, times in ((log.clock, log.times) for log in (plain, paris, fixed, utc))
    ]
    assert shown == [
        ("", "2024-03-09 00:00", "2024-03-09T00:00:00", "2024-03-09T00:00:00Z"),
        ("Europe/Paris", "2024-03-09 00:00", "2024-03-09T00:00:00+01:00", "2024-03-08T23:00:00Z"),
        ("UTC-5", "2024-03-09 00:00", "2024-03-09T00:00:00-05:00", "2024-03-09T05:00:00Z"),
        ("UTC", "2024-03-08 23:00", "2024-03-08T23:00:00Z", "2024-03-08T23:00:00Z"),
    ]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "UTC-5", "+09:00"])
def test_where_speaks_in_the_zone(zone):
    log = read(TABLE, timezone=zone, where="t >= '2024-03-10' AND hour(t) < 12")
    np.testing.assert_array_equal(
        log.y, TABLE.y[(TABLE.t >= "2024-03-10") & (TABLE.t.dt.hour < 12)]
    )


def test_a_day_is_a_round_in_its_own_zone():
    days = pd.date_range("2023-03-01", periods=60, tz="Europe/Paris").repeat(3)
    table = TABLE.assign(t=days + pd.to_timedelta([1, 9, 20] * 60, "h"))
    assert_whole(read(table, timezone="Europe/Paris", every="1d"), seconds(days))


def test_an_unknown_zone_gets_the_nearest():
    with pytest.raises(TruefuseError, match="'Europe/Paris'"):
        read(TABLE, timezone="Paris")


@pytest.mark.parametrize(
    ("every", "length"),
    [
        *[
            ("30s", 30),
            ("30 secs", 30),
            ("10M", 600),
            ("5 mins", 300),
            ("1.5h", 5400),
            (".5s", 0.5),
        ],
        *[("1D", 86_400), ("250ms", 0.25), ("1h30min", 5400), ("PT10M", 600), ("1w", 604_800)],
        (timedelta(minutes=2), 120),
    ],
)
def test_lengths_of_a_round(every, length):
    assert parse_every(ReadOptions.of(every=every).every) == (length, True)


@pytest.mark.parametrize("every", ["soon", "0s", "-1h", "1 2", "nan", "1y", "1e999", ""])
def test_what_is_no_length(every):
    with pytest.raises(TruefuseError, match="not a length of time"):
        ReadOptions.of(every=every)


@pytest.mark.parametrize(
    ("columns", "found"),
    [
        ({"day": TABLE.t.dt.date, "at": TABLE.t.dt.time}, ("day", "at")),
        ({"day": TABLE.t.dt.date, "at": TABLE.t, "installed": "2020-01-01 12:00"}, ("at",)),
        ({"T": TABLE.a, "Timestamp": SECONDS}, ("Timestamp",)),
        (
            {
                part: getattr(TABLE.t.dt, part)
                for part in ("hour", "minute", "day", "month", "year")
            },
            ("year", "month", "day", "hour", "minute"),
        ),
    ],
)
def test_the_time_is_found(saved, columns, found):
    table = TABLE.drop(columns="t").assign(**columns)
    for source in table, saved(table.to_csv()):
        log = read(source, time=None)
        assert log.how.time == found
        assert_whole(log)


def test_a_time_that_is_not_plain_is_asked_for():
    with pytest.raises(TruefuseError, match="give --time 't' or --time 'sent'"):
        read(TABLE.assign(sent=TABLE.t + pd.Timedelta("1min")), time=None)
    with pytest.raises(TruefuseError, match="no time column was found"):
        read(TABLE.drop(columns="t"), time=None)


@pytest.mark.slow
def test_no_file_of_a_fit_says_utc_of_times_that_had_no_offset():
    files = fit_files(truefuse.fit(TABLE, "y ~ a + b", node="sensor"))
    for name in "trust.csv", "rows.csv", "index.html":
        assert not re.search(rb"UTC\W|:00Z|\+00:00", re.sub(rb'"data:[^"]*"', b"", files[name]))
