"""Each rule of the reader of times, on the few cells that show it."""

from datetime import UTC, datetime
from itertools import accumulate
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from truefuse import TruefuseError
from truefuse.readings import time_column
from truefuse.readings.tables import dates, times, zones
from truefuse.readings.tables.cells import Cells, Form

PARIS = ZoneInfo("Europe/Paris")


def shown(cells):
    """A date as ISO text, with Z if it has an offset; text as None; all else as its number."""

    def one(value, form):
        if form < Form.DATE:
            return None if np.isnan(value) else value
        moment = datetime.fromtimestamp(value, UTC).replace(tzinfo=None)
        return moment.isoformat(" ").removesuffix(":00") + "Z" * (form == Form.DATE)

    return list(map(one, cells.values.tolist(), cells.forms.tolist()))


def settled(*files, given=None, likely=None, zone=None):
    """The cells of these files as one column, and its order of day and month."""
    cells = dates.parse_spelt([text for file in files for text in file])
    bounds = np.array([0, *accumulate(map(len, files))])
    order = times.settle_days(cells, bounds, given, likely, zone, "row {}".format)
    return shown(cells), order


def numbers(*values, beside=()):
    cells = Cells.of_numbers(np.array([*values, *beside], dtype=float))
    cells.forms[len(values) :] = Form.DATE
    return cells


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2024-03-15 12:30 AM", "2024-03-15 00:30"),
        ("2024-03-15 12:30 PM", "2024-03-15 12:30"),
        ("2024-03-15 13:30 PM", None),
        ("2024-03-15 24:00", "2024-03-16 00:00"),
        ("2024-03-15 25:00", None),
        ("2024-03-15 10:60", None),
        ("2024-03-15 10:30:60", None),
        ("2024-03-15 10:30:15,25", "2024-03-15 10:30:15.250000"),
        ("20240315T103015.5", "2024-03-15 10:30:15.500000"),
        ("2024-03-15 10", "2024-03-15 10:00"),
        ("2024-03-15 93015", "2024-03-15 09:30:15"),
        ("2024-03-15 10:30 -3:30", "2024-03-15 14:00Z"),
        ("2024-03-15 10:30 +02", "2024-03-15 08:30Z"),
        ("2024-03-15 10:30 CET+01:00", "2024-03-15 09:30Z"),
        ("2024-03-15 10:30 Asia/Tokyo", "2024-03-15 01:30Z"),
        ("2024-03-15 10:30 UTC", "2024-03-15 10:30Z"),
        ("2024-03-15 about noon", None),
        ("2024-02-30 10:30", None),
        ("Fri Mar 15 10:30:00 2024", "2024-03-15 10:30"),
        ("27:15", 98_100),
        ("05:30,5", 330.5),
        ("1:02:03", 3723),
        ("5 min", 300),
        ("5 w", None),
        ("12.5", 12.5),
    ],
)
def test_one_cell(text, meant):
    assert settled([text])[0] == [meant]


def test_beside_an_hour_of_three_digits_two_digits_are_minutes():
    assert settled(["2024-03-15 930", "2024-03-15 10"])[0] == [
        "2024-03-15 09:30",
        "2024-03-15 00:10",
    ]


def test_an_iso_date_with_an_offset_is_no_local_time():
    cells = dates.parse_times(["2024-03-15 10:30:00", "2024-03-15 10:30:00+01:00"])
    assert shown(cells) == ["2024-03-15 10:30", "2024-03-15 09:30Z"]


def test_a_cell_that_is_no_time_keeps_its_text_for_the_message():
    cells = dates.parse_spelt(["soon", "x" * 500, "", "5 s", "7"])
    assert cells.texts == ["soon", "x" * 100 + "…"]
    forms = [Form.TEXT, Form.TEXT, Form.MISSING, Form.ELAPSED, Form.NUMBER]
    assert cells.forms.tolist() == forms


def test_a_day_that_was_read_leaves_no_text_and_one_that_was_not_is_text():
    cells = dates.parse_spelt(["15.03.2024", "30.02.2024"])
    times.settle_days(cells, np.array([0, 2]), None, None, None, str)
    assert (cells.codes[0], cells.forms[1], cells.text_at(1)) == (-1, Form.TEXT, "30/02/2024")


def test_a_fraction_of_a_second_is_that_of_an_iso_date():
    stamps = [f"2024-03-15 10:30:15.{micros:06}" for micros in range(1, 10**6, 9973)]
    cells = dates.parse_spelt(stamps)
    times.settle_days(cells, np.array([0, len(stamps)]), None, None, None, str)
    assert cells.values.tolist() == dates.parse_times(stamps).values.tolist()


def test_a_missing_time_and_one_with_a_zone_as_seconds():
    index = pd.DatetimeIndex(["1970-01-01 01:01", None], tz=PARIS)
    np.testing.assert_array_equal(dates.seconds(index), [60, np.nan])
    assert zones.moments(np.array([60, np.nan]), PARIS).equals(index.as_unit("us"))


OPEN, DAY_FIRST, MONTH_FIRST = ["03/04/2024"], ["13/04/2024"], ["04/13/2024"]


@pytest.mark.parametrize(
    ("files", "options", "first", "order"),
    [
        ([OPEN, [], DAY_FIRST], {}, "2024-04-03", "dmy"),
        ([OPEN, MONTH_FIRST], {"likely": "dmy"}, "2024-03-04", "mdy"),
        ([OPEN], {"likely": "mdy"}, "2024-03-04", "mdy"),
        ([OPEN], {"given": "mdy", "likely": "dmy"}, "2024-03-04", "mdy"),
        ([DAY_FIRST, MONTH_FIRST], {}, "2024-04-13", None),
        ([MONTH_FIRST, DAY_FIRST * 2, ["14/04/2024"]], {}, "2024-04-13", None),
        ([["3 April 2024"]], {}, "2024-04-03", None),
        ([["24/03/15", "25/03/15"]], {}, "2015-03-24", "dmy"),
        ([["24/03/15", "25/03/15"]], {"given": "ymd"}, "2024-03-15", "ymd"),
        ([[*OPEN, "31/02/2024"]], {"given": "mdy"}, "2024-03-04", "mdy"),
        ([[*DAY_FIRST, *MONTH_FIRST]], {"given": "mdy"}, None, "mdy"),
    ],
)
def test_the_order_of_day_and_month(files, options, first, order):
    days, found = settled(*files, **options)
    assert (days[0], found) == (first and f"{first} 00:00", order)


@pytest.mark.parametrize(
    ("days", "options", "message"),
    [
        (OPEN, {"likely": "ymd"}, "row 0: dates such as 03/04/2024 could be day-first or month"),
        (["24/03/15", "24/03/16"], {}, "day-first or year-first"),
        (DAY_FIRST, {"given": "mdy"}, "mdy cannot be right: there is 13/04/2024"),
    ],
)
def test_an_order_that_is_in_doubt_or_wrong(days, options, message):
    with pytest.raises(TruefuseError, match=message):
        settled(days, **options)


def test_days_that_no_order_reads_are_text():
    assert settled(["32/13/2024"]) == ([None], None)


def test_a_given_order_stands_if_no_other_reads_more():
    assert settled([*DAY_FIRST, "32/04/2024"], given="dmy")[0] == ["2024-04-13 00:00", None]


def test_an_abbreviation_of_several_zones_needs_its_partner_or_the_option():
    assert zones.offsets_of({"PST", "PDT"}, [2024], None)["PST"] == -8 * 3600
    with pytest.raises(TruefuseError, match="row 0: 'PST' does not name one time zone"):
        settled(["2024-01-15 10:00 PST"])
    days, _ = settled(["2024-01-15 10:00 PST", "2024-07-15 10:00 PDT", "2024-07-15 10:00 Etc/UTC"])
    assert days == ["2024-01-15 18:00Z", "2024-07-15 17:00Z", "2024-07-15 10:00Z"]


def test_the_name_of_a_zone_counts_for_its_own_rows():
    cells = ["2024-07-01 12:00 MESZ", "2024-07-01 12:00 CEST", "2024-07-01 12:00", "2024-02-30 CET"]
    local = "2024-07-01 12:00"
    assert settled(cells, zone="Europe/Berlin")[0] == [local, "2024-07-01 10:00Z", local, None]


def test_an_abbreviation_means_what_the_given_zone_means_by_it():
    offsets = zones.offsets_of({"IST", "JST"}, [2024], "Asia/Kolkata")
    assert (offsets["IST"], offsets["JST"]) == (5.5 * 3600, 9 * 3600)


def test_zones_by_offset_and_by_city():
    assert zones.find_zone("utc+2").utcoffset(datetime(2024, 1, 1)).total_seconds() == 7200
    with pytest.raises(TruefuseError, match=r"'UTC\+19'"):
        zones.find_zone("UTC+19")
    with pytest.raises(TruefuseError, match="'America/Argentina/Salta'"):
        zones.find_zone("salta")
    with pytest.raises(TruefuseError, match="'Europe/Paris'"):
        zones.find_zone("Europe/Pariss")


@pytest.mark.parametrize("zone", ["Europe/London", "Europe/Dublin"])
def test_the_repeated_hour_though_a_zone_calls_winter_its_saving_time(zone):
    moments = pd.date_range("2023-10-29", periods=4, freq="35min", tz=UTC)
    wall = dates.seconds(moments.tz_convert(zone).tz_localize(None))
    found = zones.from_wall(wall, ZoneInfo(zone), np.zeros(4, dtype=int))
    assert found.tolist() == dates.seconds(moments).tolist()


def test_the_repeated_hour_by_the_order_of_the_rows():
    moments = pd.date_range("2023-10-28 23:45", periods=6, freq="25min", tz=UTC)
    wall = dates.seconds(moments.tz_convert(PARIS).tz_localize(None))
    found = zones.from_wall(wall[::-1], PARIS, np.zeros(6, dtype=int))
    assert found.tolist() == dates.seconds(moments)[::-1].tolist()
    twice = zones.from_wall(wall[[1, 1, 2, 2]], PARIS, np.zeros(4, dtype=int))
    assert (twice - twice[0]).tolist() == [0, 3600, 1500, 5100]


HOURS = [2024031501 + hour for hour in range(23)]


@pytest.mark.parametrize(
    ("values", "name", "last"),
    [
        ([*HOURS, 2024031524], "t", "2024-03-16 00:00"),
        ([20240323, 20240324], "t", "2024-03-24 00:00"),
        ([*HOURS, 2024031510.5], "t", None),
        ([*HOURS, 1899031510], "t", None),
        ([*HOURS, 2100031510], "t", None),
        ([17000315, 17000316], "t", 17000316),
        ([202403152350, 202403152400], "t", "2024-03-16 00:00"),
        ([45366.25, 45366.5], "t", "2024-03-15 12:00"),
        ([45366.0069, 45366.0139], "t", "2024-03-15 00:20"),
        ([45366, 45366 + 1.5 / 86_400], "t", "2024-03-15 00:00:01.500000"),
        ([45366, 45366 + 1700 / 86_400], "t", "2024-03-15 00:28:20"),
        ([45366.02, 45366.17], "day", "2024-03-15 04:05"),
        ([45366.1, 45366.3], "day", "2024-03-15 07:00"),
        ([45366.25, 45366.5], "time (s)", 45366.5),
        ([45366.1, 45366.2], "t", 45366.2),
        ([45366, 45367], "t", 45367),
        ([*np.arange(45366, 45376), 7], "date", None),
        ([*np.arange(45366, 45376), 99_999], "date", None),
        ([45366, 45367, 45368, 7], "date", 7),
        ([45366, 45367, 45368, 99_999], "date", 99_999),
    ],
)
def test_numbers_that_may_be_dates(values, name, last):
    cells = numbers(*values)
    form = times.settle_numbers(cells, name, expect_dates=False)
    assert shown(cells)[-1] == last
    assert (form is None) == (last == values[-1])
    assert cells.is_text[-1] == (last is None)


def test_infinite_numbers_are_no_dates():
    assert times.settle_numbers(numbers(np.inf), "t", True) is None


def test_a_time_in_utc_is_not_moved_by_the_given_zone():
    cells = dates.parse_spelt(["2024-03-15 10:30 Z", "2024-03-15 10:30 gmt"])
    assert cells.forms.tolist() == [Form.DATE] * 2


def test_a_stray_number_among_dates_is_no_date():
    for stray in 20240315, 1.7e9:
        cells = numbers(stray, beside=[0, 60])
        assert times.settle_numbers(cells, "t", True) is times.unix_ticks(cells) is None


def test_an_elapsed_time_among_numbers_stays_as_it_is():
    cells = numbers(1.7e12, 1.7e12, 5e13)
    cells.forms[-1] = Form.ELAPSED
    times.read_as_unix(cells)
    assert cells.values.tolist() == [1.7e9, 1.7e9, 5e13]


def test_empty_cells_do_not_hide_packed_dates():
    cells = numbers(np.nan, 20240315, np.nan)
    times.settle_numbers(cells, "t", False)
    assert shown(cells) == [None, "2024-03-15 00:00", None]
    assert times.settle_numbers(numbers(np.nan), "t", False) is None
    assert times.unix_ticks(numbers(np.nan)) is None


def test_unix_times_in_any_unit_and_what_is_none():
    cells = numbers(1.7e9, 1.7e12, 1.7e9, 1.7e9, 9e10, 300)
    cells.forms[-1] = Form.ELAPSED
    times.read_as_unix(cells)
    assert shown(cells) == [*["2023-11-14 22:13:20Z"] * 4, None, 300]
    for other in 5e8, 5e9:
        times.read_as_unix(cells := numbers(other))
        assert shown(cells) == [other]


def test_placeholders_are_spoilt_only_among_dates():
    year_9999, day = 2.534e11, "1970-01-01 00:00Z"
    times.spoil_placeholders(cells := numbers(1e12, beside=[0, 0, year_9999]))
    assert shown(cells) == [1e12, day, day, None]


def table(**columns):
    rows = [list(map(str, row)) for row in zip(*columns.values(), strict=True)]
    return SimpleNamespace(columns=list(columns), sample=lambda: rows)


STAMPS = [f"2024-03-15 1{hour}:00" for hour in range(6)]
DAYS = [f"2024-03-1{day}" for day in range(6)]
CLOCK, COUNT, VALUES = [f"1{hour}:00" for hour in range(6)], range(6), [3, 1, 4, 1, 5, 9]


@pytest.mark.parametrize(
    ("columns", "keys"),
    [
        ({"a": DAYS, "b": STAMPS}, ["b"]),
        ({"a": DAYS, "b": DAYS[:1] * 6}, ["a"]),
        ({"a": DAYS[:1] * 6, "epoch": COUNT}, ["epoch"]),
        ({"a": DAYS[:1] * 6, "y": VALUES}, ["a"]),
        ({"a": STAMPS[:1] * 6, "b": CLOCK}, ["b"]),
        ({"a": DAYS, "hour": COUNT, "y": VALUES}, ["a hour"]),
        ({"a": DAYS, "hour": COUNT, "b": CLOCK}, ["a b"]),
        ({"time": CLOCK}, ["time"]),
        ({"a": ["", STAMPS[0], "", STAMPS[1], "", ""]}, ["a"]),
        ({"a": ["nan", "NaN", "null", "#N/A", "NA"], "b": STAMPS[:5]}, ["b"]),
        ({"date": COUNT, "b": CLOCK}, ["date b"]),
        ({"datetime": COUNT, "b": CLOCK}, ["b", "datetime"]),
        ({"epoch": COUNT, "b": CLOCK}, ["b", "epoch"]),
        ({"a": [f"2024031{day}T10" for day in range(6)]}, ["a"]),
        ({"a": [*STAMPS[:3], *["soon"] * 3]}, []),
        ({"a": [*STAMPS[:2], *[""] * 4]}, ["a"]),
        ({"a": ["NaN"] * 5 + ["n:a"]}, []),
        ({"time": ["", "", "", "", "", ""]}, []),
        ({"time": ["soon"] * 6}, []),
        ({"T": VALUES, "air_t": VALUES, "t (°C)": VALUES}, []),
        ({"year": COUNT, "month": COUNT}, []),
        ({"year": COUNT, "month": COUNT, "day": COUNT, "minute": COUNT}, ["year month day"]),
        ({"year": COUNT, "month": COUNT, "day": COUNT, "dd": COUNT}, []),
        ({"": STAMPS, "y": VALUES}, []),
    ],
)
def test_the_likeliest_time_columns(columns, keys):
    given = table(**columns)
    assert [" ".join(key) for key in time_column.time_keys(given.columns, given.sample())] == keys


def test_the_first_column_of_a_wide_table_may_have_no_name():
    def keys(*columns):
        return time_column.time_keys(columns, [["1", "2", "3"], ["2"]], wide=True)

    assert keys("", "a", "b") == [("",)]
    assert keys("a", "", "b") == keys("", "a", "") == []


@pytest.mark.parametrize(
    ("columns", "chosen"),
    [
        ({"a": STAMPS[:3] * 2, "b": STAMPS}, "b"),
        ({"local": STAMPS, "UTC": STAMPS}, "UTC"),
        ({"y": VALUES, "row": COUNT}, "row"),
    ],
)
def test_a_choice_of_the_time_is_noted(columns, chosen):
    notes, given = [], table(**columns)
    given.sample().append([])
    assert time_column.choose_time(given, notes) == (chosen,)
    assert len(notes) == 1


def test_a_plain_time_needs_no_note_and_comes_before_a_count():
    notes, given = [], table(row=COUNT, a=STAMPS)
    given.sample().append(["6"])
    assert (time_column.choose_time(given, notes), notes) == (("a",), [])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": DAYS, "b": CLOCK, "c": CLOCK}, "more than one column could be the time"),
        ({"y": VALUES}, "no time column was found; give --time, from 'y'$"),
        ({"few": [1, 2, 3]}, "no time column"),
        ({"mixed": [1, 2, 3, 4, 9, 2, 7]}, "no time column"),
        ({"huge": range(10**15, 10**15 + 6)}, "no time column"),
        ({"y": VALUES, "": COUNT}, "no time column"),
        ({"name": list("abcdef")}, "no time column"),
        ({"a": []}, "there are no rows"),
    ],
)
def test_no_choice_of_the_time(columns, message):
    with pytest.raises(TruefuseError, match=message):
        time_column.choose_time(table(**columns), [])


def test_each_sensors_own_time_is_a_date_or_else_a_rising_number_with_such_a_name():
    def positions(columns):
        given = table(**columns)
        return time_column.time_positions(given.columns, [*given.sample(), []])

    named = {"A time": COUNT, "A": COUNT, "B time": VALUES, "C time": [1] * 6}
    assert positions(named) == [0]
    assert positions(named | {"a": STAMPS, "b": STAMPS[:1] * 6}) == [4]


@pytest.mark.parametrize("name", ["CEST", "pdt", "UTC+05:30"])
def test_no_zone_is_guessed_from_an_abbreviation_or_an_offset(name):
    with pytest.raises(TruefuseError, match=r"; give a name such as Europe/Paris$"):
        zones.find_zone(name)


def test_year_first_is_left_out_if_it_reads_fewer_days():
    starts = {"dmy": [1.0, 2.0], "mdy": [1.0, 3.0], "ymd": [1.0, np.nan]}
    assert dates.possible_orders({k: np.array(v) for k, v in starts.items()}) == ["dmy", "mdy"]


@pytest.mark.filterwarnings("error")
def test_what_cannot_be_read_raises_no_warning():
    unread = np.array([np.nan])
    assert dates.possible_orders(dict.fromkeys(["dmy", "mdy", "ymd"], unread)) == ["dmy"]
    assert zones.moments(unread).isna().all()


def test_a_column_of_missing_cells_holds_no_times():
    assert time_column._of_times("t", dates.parse_spelt(["NA", "NA"]), varies=False) == []


def test_a_day_and_its_hour_add_up_to_the_nearest_microsecond():
    cells = dates.parse_spelt(["31/12/1969 23:59:59.9"])
    times.settle_days(cells, np.array([0, 1]), None, None, None, str)
    assert cells.values.tolist() == [-0.1]
