"""Given only a log: its shape, its quantities and their kinds."""

import numpy as np
import pandas as pd
import pytest
from bare_logs import ROWS, TIMES, found_in, groups, groups_in, signal, stacked, table

from truefuse import TruefuseError

NAMINGS = [
    {"warm": "logger1_temp|logger2_temp|logger3_temp", "damp": "logger1_rh|logger2_rh|logger3_rh"},
    {"warm": "T1|T2|T3|T4", "damp": "H1|H2|H3|H4", "air": "P1"},
    {"warm": "hall_t|attic_t|den_t|guest_room_t", "damp": "hall_h|attic_h|den_h|guest_room_h"},
    {"warm": "Lämpö sauna|Lämpö aula|Lämpö varasto", "damp": "Kosteus sauna|Kosteus aula"},
    {"warm": "kitchen|hall|attic|cellar"},
    {"warm": "kitchen|hall|attic|cellar", "air": "pressure", "mains": "supply voltage"},
    {"warm": "TT-101.PV|TT-102.PV|TT-205.PV", "air": "PT-101.PV|PT-102.PV|PT-205.PV"},
    {"warm": "u1_ch1|u2_ch1|u3_ch1|u4_ch1", "air": "u1_ch2|u2_ch2|u3_ch2|u4_ch2"},
    {"warm": "q1_s1|q1_s2|q1_s3", "damp": "q2_s1|q2_s2|q2_s3", "wind": "q3_s1|q3_s2|q3_s3"},
    {"warm": "28-3c01d607a1b2|28-3c01e076ff4a|28-00000b9c1e77|28-0316a2794cff"},
    {"warm": "A1_temp|A2_temp|B1_temp|B2_temp|C1_temp", "sun": "A_power|B_power|C_power"},
    {"warm": "north (°C)|south (°C)|roof (°C)", "damp": "north (%)|south (%)|roof (%)"},
    {"warm": "SensorA|SensorB|SensorC|SensorD"},
    {"warm": "温度1|温度2|温度3", "damp": "湿度1|湿度2|湿度3"},
    {"mains": "PM1|PM2|PM3|PM4", "warm": "No1|No2|No3"},
    {"damp": "s1_co2|s2_co2|s3_co2", "wind": "s1_no2|s2_no2|s3_no2"},
    {"warm": "living room|hall|bed room|attic|cellar"},
    {"meter": "bakery|gym|pool|school|office"},
    {"warm": "101|102|103|104"},
    {"warm": "temp_1|temp_2|temp_3|temp_spare", "vane": "wd_1|wd_2|wd_3"},
    {"sun": "inv1 P|inv2 P|inv3 P", "meter": "inv1 E|inv2 E|inv3 E", "mains": "inv1 U|inv2 U"},
    {"damp": "ch0|ch1|ch2", "vane": "ch3|ch4|ch5"},
    {"warm": "tempKitchen|tempHall|tempShed", "damp": "humKitchen|humHall|humShed"},
    {"warm": "kitchentemp|halltemp|shedtemp", "damp": "kitchenhum|hallhum|shedhum"},
]
FAILURES = {
    "sound": lambda y: y,
    "a fifth off": lambda y: 1.2 * y,
    "zero": lambda y: 0 * y,
    "empty": lambda y: np.nan * y,
    "text": lambda y: ["I/O Timeout"] * ROWS,
    "mostly text": lambda y: [*y[:40], *["Comm Fail"] * (ROWS - 40)],
    "noise": lambda y: np.random.default_rng(0).uniform(0, 500, ROWS).round(2),
}


@pytest.mark.slow
@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("names", NAMINGS, ids=lambda names: next(iter(names.values()))[:14])
def test_a_failed_sensor_stays_with_those_of_its_quantity(names, failure):
    log = table(**names)
    log[log.columns[1]] = FAILURES[failure](log.iloc[:, 1].to_numpy())
    assert groups_in(log) == groups(*names.values())


@pytest.mark.parametrize("names", NAMINGS[:3] + NAMINGS[6:7])
def test_tags_in_one_column_are_grouped_as_columns_are(names):
    assert groups_in(stacked(table(**names))) == groups(*names.values())


def test_tags_that_name_their_quantities_are_grouped_under_any_column():
    assert groups_in(stacked(table(**NAMINGS[0]), value="x")) == groups(*NAMINGS[0].values())


def test_nodes_with_unlike_names_are_one_quantity():
    log = table(warm="pump1|pump2|pump3|fan1|fan2|spare")
    assert len(groups_in(stacked(log))) == len(groups_in(stacked(log, value="degrees"))) == 1


def test_statistics_and_particle_sizes_are_quantities_of_their_own():
    log = table(wind="ws1|ws2|ws3", damp="a_PM10|b_PM10|c_PM10")
    log = log.join((1.2 * log.iloc[:, :3]).add_suffix("_max"))
    log[["a_PM2.5", "b_PM2.5", "c_PM2.5"]] = 0.8 * log.iloc[:, 3:6].to_numpy()
    assert sorted(map(len, groups_in(log))) == [3] * 4


def test_what_is_no_reading_is_left_out_with_its_reason():
    log = table(warm="t1|t2|t3").assign(
        n=range(ROWS),
        uptime=1200.0 * np.arange(ROWS),
        hour=TIMES.hour,
        door=np.arange(ROWS) // 7 % 2,
        t1_status=np.arange(ROWS) // 50 % 4,
        setpoint=20.5,
        site="north",
        comment=np.nan,
    )
    found, read = found_in(log)
    assert [readings.names for readings in read.values()] == [["t1", "t2", "t3"]]
    assert set(found.left_out) == set(log.columns[3:])
    assert "counts" in found.left_out["uptime"] and "text" in found.left_out["site"]


@pytest.mark.parametrize("values", [signal("warm", 0), np.full(ROWS, 4.0), np.full(ROWS, np.nan)])
def test_a_single_sensor_is_a_quantity(values):
    _, read = found_in(pd.DataFrame({"fridge": values}, TIMES))
    np.testing.assert_array_equal(read["fridge"].values[:, 0], values)


def test_a_log_without_numbers_says_so():
    with pytest.raises(TruefuseError, match=r"no column of readings \(who: it holds text"):
        found_in(pd.DataFrame({"who": "me"}, TIMES))


def test_devices_are_what_remains_of_the_names():
    assert found_in(table(**NAMINGS[0]))[0].devices["rh"]["logger3_rh"] == "logger3"
    assert found_in(table(**NAMINGS[2]))[0].devices["t"]["guest_room_t"] == "guest_room"
    log = table(mains="V_1|V_2|V_3|V_4|V_5", warm="T_1|T_2|T_3")
    assert found_in(log)[0].devices == {"V": {}, "T": {}}


RAIN = np.random.default_rng(3).poisson(2, ROWS) * (np.arange(ROWS) % 50 < 9) * 0.2
KINDS = [
    ("x", signal("vane", 0), "angle", False),
    ("x", signal("vane", 0) - 180, "angle", False),
    ("wind_dir", signal("damp", 0) + 100, "angle", True),
    ("x", signal("sun", 0).clip(0, 360), "measurement", False),
    ("x", signal("meter", 0), "total", True),
    ("kWh", signal("meter", 0), "total", False),
    ("x", signal("meter", 0) % 64, "total", False),
    ("x", pd.Series(RAIN).groupby(TIMES.date).cumsum().to_numpy(), "total", False),
    ("rain_total", RAIN, "measurement", False),
    ("oven temp", np.linspace(5, 15, ROWS) ** 2, "measurement", True),
    ("x", signal("warm", 0).round(), "measurement", False),
]


@pytest.mark.parametrize(("name", "values", "kind", "assumed"), KINDS, ids=range(len(KINDS)))
def test_kinds(name, values, kind, assumed):
    log = pd.DataFrame({f"{name} {n}": values for n in range(3)}, TIMES)
    for found, _ in found_in(log), found_in(log, columns=f"{name}*"):
        assert [quantity.kind for quantity in found.quantities] == [kind]
        assert ["`kind = ...`" in sentence for sentence in found.assumed] == [True] * assumed


def long_log():
    warm, damp = table(warm="a|b|c"), table(damp="a|b|c")
    return stacked(warm, "box", "warm").assign(damp=stacked(damp).value)


def test_every_value_of_a_long_log_or_those_that_are_named():
    log = long_log().assign(row=range(3 * ROWS), height=np.repeat([2.5, 4.0, 9.0], ROWS))
    found, read = found_in(log)
    assert (found.how.node, list(read)) == ("box", ["warm", "damp"])
    assert list(found.left_out) == ["row", "height"]
    assert list(found_in(log, ["DAMP", "height"])[1]) == ["damp", "height"]
    np.testing.assert_array_equal(read["damp"].values, table(damp="a|b|c"))


@pytest.mark.parametrize("order", [["time"], ["what", "box"], ["box", "time"]])
@pytest.mark.parametrize("field", ["what", "parameter"])
def test_a_column_that_names_the_field(order, field):
    log = long_log().melt(["time", "box"], var_name="what", value_name="x").sort_values(order)
    log["time"] += pd.to_timedelta(np.arange(len(log)) % 997 * (order == ["time"]), "ms")
    found, read = found_in(log[["time", "what", "box", "x"]].rename(columns={"what": field}))
    assert (found.how.node, found.how.field, set(read)) == ("box", field, {"warm", "damp"})
    np.testing.assert_array_equal(read["warm"].values, table(warm="a|b|c"))


def test_nodes_that_two_columns_name_together():
    log = stacked(table(warm="a|b|c|d|e|f"), "x", "temp")
    log = log.assign(rack=log.x.map(dict(zip("abcdef", "LLLRRR", strict=True))))
    log = log.assign(slot=log.x.map(dict(zip("abcdef", "123123", strict=True)))).drop(columns="x")
    found, read = found_in(log)
    assert (found.how.node, read["temp"].names[:4]) == ("rack + slot", ["L 1", "L 2", "L 3", "R 1"])
    np.testing.assert_array_equal(read["temp"].values, table(warm="a|b|c|d|e|f"))


def test_a_few_nodes_without_readings_have_failed_and_most_have_no_such_sensor():
    log = long_log()
    log.loc[log.box == "a", "warm"] = log.loc[log.box != "a", "damp"] = np.nan
    found, read = found_in(log)
    assert (read["warm"].names, read["damp"].names) == (["a", "b", "c"], ["a"])
    assert "never report damp" in found.assumed[0]


def test_files_are_nodes_side_by_side_and_one_log_one_after_another(tmp_path):
    log = table(warm="t1|t2|t3")
    for at, name in enumerate(log):
        log[name].rename(f"Temp (S/N 5512{at})").to_csv(tmp_path / f"pond{at}.csv")
        log[name].to_csv(tmp_path / f"own{at}.csv")
        log[at * 240 :][:240].to_csv(tmp_path / f"part{at}.csv")
    for pattern, name in ("pond*", "Temp"), ("part*", "t"), ("own*", "t"):
        np.testing.assert_array_equal(found_in(tmp_path / pattern)[1][name].values, log)
    (tmp_path / "part_list.csv").write_text("sensor,depth\nt1,2\nt2,4\n")
    assert "part_list.csv is left out" in found_in(tmp_path / "part*")[1]["t"].notes[0]


def test_one_of_several_times_or_a_count_is_taken_and_said():
    log = table(warm="t1|t2|t3")
    both = log.rename_axis("local").assign(utc=TIMES - pd.Timedelta("2h"))
    counted = log.reset_index(drop=True).assign(sample=range(1, ROWS + 1))
    for given, time in (both, "utc"), (counted, "sample"):
        found, read = found_in(given)
        assert (found.how.time, list(read)) == ((time,), ["t"])
        assert time in read["t"].notes[0]


def test_fridges_that_cycle_each_at_its_own_level_are_one_quantity():
    cycles = 2 * np.abs(np.arange(ROWS)[:, None] / [5.1, 7, 6.3, 9] % 1 - 0.5)
    log = pd.DataFrame(cycles + np.array([4, 1, 6, -20]), TIMES, ["dairy", "meat", "deli", "ice"])
    assert len(groups_in(log)) == 1


def test_constant_columns_are_checked_only_for_want_of_others():
    log = pd.DataFrame({"spare1": 4.5, "spare2": 0.0}, TIMES)
    assert groups_in(log) == groups("spare1|spare2")
    assert groups_in(log.join(table(warm="t1|t2"))) == groups("t1|t2")


def test_a_header_that_comes_again_among_the_rows(saved):
    log = long_log().melt(["time", "box"], var_name="_field", value_name="_value")
    parts = (
        f"#group,false,true,true\n{own.to_csv(index=False)}" for _, own in log.groupby("_field")
    )
    read = found_in(saved("\n".join(parts)))[1]
    assert {name: own.values.shape for name, own in read.items()} == dict.fromkeys(
        ["damp", "warm"], (ROWS, 3)
    )


@pytest.mark.parametrize("time", ["Timestamp", "{} time"])
@pytest.mark.parametrize(("count", "order"), [(2, 1), (4, 1), (4, -1)])
def test_each_sensor_takes_the_times_beside_it(tmp_path, time, count, order):
    log = table(warm="|".join(f"t{at}" for at in range(count)))
    log.iloc[:50, 0] = log.iloc[600:, 1] = np.nan
    pairs = [log[name].dropna().rename_axis(time.format(name)).reset_index() for name in log]
    export = pd.concat([pair.iloc[:, ::order] for pair in pairs], axis=1)
    export.to_csv(tmp_path / "trend.csv", index=False, sep=";", decimal=",")
    found, read = found_in(tmp_path / "trend.csv")
    np.testing.assert_array_equal(read["t"].values, log)
    again = found_in(tmp_path / "trend.csv", time=found.how.time)[1]
    np.testing.assert_array_equal(again["t"].values, log)


def test_each_sensor_s_times_may_be_numbers():
    log, columns = table(warm="t0|t1|t2"), {}
    for at, name in enumerate(log):
        columns |= {f"{name}_time": 1.7e9 + 600 * (np.arange(ROWS) + at), name: log[name].values}
    read = found_in(pd.DataFrame(columns))[1]["t"]
    np.testing.assert_array_equal(read.values[2:, 2], log["t2"])


def test_a_sensor_with_neither_times_nor_readings_stays_among_the_others():
    columns = {}
    for at in range(4):
        columns |= {f"time {at}": TIMES + pd.Timedelta(seconds=at), f"t{at}": signal("warm", at)}
    log = pd.DataFrame(columns | {"time 1": np.nan, "t1": np.nan})
    assert groups_in(log) == groups("t0|t1|t2|t3")


def test_the_times_of_sending_and_of_arrival_do_not_split_a_table():
    log = stacked(table(warm="1|2|3"), "sensor", "temp").rename(columns={"time": "sent"})
    log.insert(2, "received", log["sent"] + pd.Timedelta("2s"))
    assert groups_in(log) == groups("1|2|3")


@pytest.mark.parametrize(("spelling", "order"), [("%d.%m.%Y", "dmy"), ("%m/%d/%Y", "mdy")])
def test_days_that_follow_on_show_their_order(spelling, order):
    log = table(warm="t1|t2|t3").set_axis(TIMES.strftime(f"{spelling} %H:%M").rename("time"))
    found, read = found_in(log)
    assert found.how.date_order == order
    assert order in read["t"].notes[0]
    np.testing.assert_array_equal(read["t"].times, (TIMES - pd.Timestamp(0)).total_seconds())
    with pytest.raises(TruefuseError, match="day-first or month-first"):
        found_in(log.iloc[::72])


def test_a_column_of_any_one_text_stays_with_its_namesakes():
    log = table(warm="north temp|south temp|west temp")
    log = log.assign(**{"east temp": "OPEN", "north door": "OPEN", "operator": "Kim"})
    assert groups_in(log) == groups("north temp|south temp|west temp|east temp")


def test_an_empty_column_keeps_the_only_sensor_company():
    assert groups_in(table(warm="supply").assign(back=np.nan)) == groups("supply|back")


def test_an_empty_column_is_a_spare_unless_its_name_says_what_it_measures():
    found, _ = found_in(table(warm="t1|t2|t3").assign(humidity=np.nan, extra=np.nan))
    assert [own.name for own in found.quantities] == ["t", "humidity"]
    assert found.left_out == {"extra": "it is empty"}


def test_a_fan_that_is_off_is_no_failed_sensor_unless_other_fans_run():
    assert groups_in(table(warm="den|hall|loft").assign(fan=0)) == groups("den|hall|loft", "fan")
    fans = table(warm="east fan|west fan").assign(**{"north fan": 0})
    assert groups_in(fans) == groups("east fan|west fan|north fan")


@pytest.mark.parametrize("place", range(4))
def test_the_place_of_a_constant_column_does_not_say_what_it_is(place):
    for name, expected in (
        ("door", groups("den|hall|loft", "door")),
        ("garage", groups("den|hall|loft|garage")),
    ):
        log = table(warm="den|hall|loft")
        log.insert(place, name, 0)
        assert groups_in(log) == expected


def test_a_state_that_comes_and_goes_names_no_nodes():
    door = np.random.default_rng(0).choice(["open", "shut"], ROWS)
    assert groups_in(table(warm="t1|t2|t3").assign(door=door)) == groups("t1|t2|t3")
    polled = table(warm="temp").assign(room=np.resize(["den", "hall", "loft"], ROWS))
    assert groups_in(polled) == groups("den|hall|loft")


def test_a_device_s_channel_of_text_is_no_failed_sensor():
    assert (
        "AHU fan" in found_in(table(warm="AHU SAT|AHU RAT").assign(**{"AHU fan": "On"}))[0].left_out
    )


def test_a_number_that_all_tags_share_is_no_device():
    found, read = found_in(
        table(warm="21TI1.PV|21TI2.PV|21TI3.PV", air="21PI4.PV|21PI5.PV|21PI6.PV")
    )
    assert list(read) == ["21TI PV", "21PI PV"]
    assert not any(found.devices.values())


def radio_log():
    """Four senders on two channels, each by its own clock, with some messages lost."""
    rng = np.random.default_rng(0)
    senders = [
        pd.DataFrame(
            {
                "time": TIMES + pd.to_timedelta(60 * at + rng.integers(0, 20, ROWS), "s"),
                "id": 57 + at,
                "channel": "AB"[at % 2],
                "sent": 1000 * at + np.arange(ROWS),
                "temp": signal("warm", at),
            }
        )[rng.random(ROWS) > 0.07]
        for at in range(4)
    ]
    return pd.concat(senders).sort_values("time")


def test_senders_that_share_a_channel_are_told_apart():
    assert groups_in(radio_log()) == groups("57|58|59|60")


def test_a_count_of_messages_is_an_index_though_some_are_lost():
    found, _ = found_in(radio_log().drop(columns="channel"))
    assert [(own.name, own.on_change) for own in found.quantities] == [("temp", False)]


def test_readings_are_not_left_out_for_a_word_in_their_name():
    log = table(damp="state of charge 1|state of charge 2", warm="SP1|SP2|SP3").round()
    assert groups_in(log.assign(SP3=signal("warm", 0), SP2=signal("warm", 1))) == groups(
        "state of charge 1|state of charge 2", "SP1|SP2|SP3"
    )
    assert list(found_in(stacked(table(warm="a|b|c").round(), value="state"))[1]) == ["state"]


def test_an_empty_column_stays_with_those_whose_cells_have_a_unit():
    log = table(warm="den|hall|loft").astype(str) + " °C"
    assert groups_in(log.assign(shed=np.nan)) == groups("den|hall|loft|shed")


def test_a_field_that_one_row_spells_otherwise_is_still_that_field():
    log = long_log().melt(["time", "box"], var_name="field")
    log.loc[[1, 2], "field"] = "WARM", "warm."
    read = found_in(log)[1]
    assert set(read) == {"warm", "damp"}
    np.testing.assert_array_equal(read["warm"].values, table(warm="a|b|c"))
