"""A whole site in one check: its quantities, its devices, and its baseline."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from fleets import DAY, inverters, thermometers, wide
from sites import long_table, weather, weeks, wide_table, wrong

import truefuse
from truefuse import TruefuseError
from truefuse.common.output import write_folder
from truefuse.report.check.files import check_files
from truefuse.report.check.words import headline


def failed_logger():
    site = weather()
    for y in site.values():
        y[2, 10 * DAY :] = y[2, 10 * DAY]
    site["humidity"][5, 9 * DAY :] += 25
    return site


@pytest.mark.parametrize("shape", [long_table, wide_table])
def test_channels_that_fail_together_are_one_finding(shape):
    shares = []
    result = truefuse.check(shape(failed_logger()), progress=shares.append)
    assert (len(result.nodes), len(wrong(result)), shares) == (24, 4, [1 / 3] * 3)
    devices = result.devices.set_index("device")
    assert devices.kind.to_dict() == {"st3": "stuck", "st6": "offset"}
    assert devices.reason["st3"] == "all 3 channels went wrong together (stuck)"
    assert devices.quantities["st6"] == ["humidity"] and "too high" in devices.reason["st6"]
    assert abs(devices.since["st3"] - pd.Timestamp("2025-03-13", tz="UTC")) <= pd.Timedelta("1h")
    assert json.dumps(result.to_dict(), allow_nan=False)


def test_channels_that_fail_apart_are_told_apart():
    site = weather()
    site["humidity"][2, 4 * DAY :] = 0
    site["pressure"][2, 13 * DAY :] = np.nan
    (reason,) = truefuse.check(long_table(site)).devices.reason
    assert "humidity: reads about zero" in reason and "pressure: sends no reading" in reason


def test_each_quantity_is_judged_as_if_it_were_alone():
    table = long_table(failed_logger())
    together = truefuse.check(table, value=["humidity", "pressure"])
    assert together.verdicts["st6"] == "faulty" and sorted(together.faulty) == ["st3", "st6"]
    rows = together.flags()
    for name in "humidity", "pressure":
        alone = truefuse.check(table, value=name)
        own = together.nodes[together.nodes.quantity == name].reset_index(drop=True)
        pd.testing.assert_frame_equal(own, alone.nodes)
        assert rows.flag[rows.quantity == name].tolist() == alone.flags().flag.tolist()
    middle = len(table) - 2, len(table) + 3
    assert together.flags(*middle).reading.tolist() == rows.reading[slice(*middle)].tolist()
    cleaned = pd.read_csv(io.BytesIO(together.cleaned()))
    changed = (cleaned[["humidity", "pressure"]] != table[["humidity", "pressure"]]).sum()
    assert changed.min() > 3 * DAY and cleaned.temperature.equals(table.temperature)


def test_sound_meters_with_very_different_totals():
    rng = np.random.default_rng(3)
    used = inverters(8, seed=3) * rng.uniform(0.3, 3, (8, 1))
    totals = np.geomspace(1, 1e7, 8)[:, None] + used.cumsum(axis=1)
    names = [f"meter{n}" for n in range(8)]
    result = truefuse.check(wide(totals, names=names))
    assert (result.quantities[0]["kind"], result.faulty, len(result.nodes)) == ("total", [], 8)
    totals[4, 1000:] = totals[4, 1000]
    result = truefuse.check(wide(totals, names=names))
    assert (result.faulty, result.cleaned_cells) == (["meter4"], 0)
    assert result.episodes.lost[0] == pytest.approx(used[4, 1001:].sum(), rel=0.03)


def test_a_baseline_says_what_is_new_still_open_and_mended():
    site = weather()
    site["temperature"][0, 5 * DAY :] = 0
    site["humidity"][1, 5 * DAY : 7 * DAY] = 0
    site["pressure"][2, 11 * DAY :] += 5
    first, second = weeks(long_table(site))
    result = truefuse.check(second, baseline=truefuse.check(first))
    nodes = result.nodes.query("change != ''").set_index("node")
    assert nodes.change.to_dict() == {"st1": "open", "st2": "mended", "st3": "new"}
    assert nodes.since["st1"] == pd.Timestamp("2025-03-08", tz="UTC")


@pytest.mark.parametrize(
    ("shape", "once"),
    [
        (long_table, {"where": "station != 'st2'"}),
        (long_table, {"value": "temperature"}),
        (wide_table, {"columns": "st[3-8]_pressure"}),
    ],
)
def test_a_choice_beside_a_baseline_is_not_passed_on(shape, once):
    site = weather()
    site["pressure"][1, 7 * DAY :] += 1  # which shows only against the first week
    first, second = weeks(shape(site))
    partial = truefuse.check(second, baseline=truefuse.check(first), **once)
    assert not partial.faulty and len(partial.nodes) < 24
    whole = truefuse.check(second, baseline=partial)
    assert (len(whole.nodes), whole.devices.device.tolist()) == (24, ["st2"])


def test_a_quantity_that_cannot_be_checked_does_not_stop_the_others():
    first, second = weeks(long_table(failed_logger()))
    before = truefuse.check(first)
    result = truefuse.check(second.drop(columns="pressure"), baseline=before)
    assert (list(result.left_out), sorted(result.faulty)) == (["pressure"], ["st3", "st6"])
    assert "pressure could not be checked" in headline(result.overview)
    assert len(truefuse.check(second, baseline=result).nodes) == 24
    with pytest.raises(TruefuseError, match="repeated node and time"):
        truefuse.check(second.assign(station=np.nan))


def test_another_value_beside_a_baseline_is_another_quantity_unless_it_was_renamed():
    site = weather()
    site["pressure"][1, 7 * DAY :] += 1
    first, second = weeks(long_table(site))
    before = truefuse.check(first, value="pressure")
    assert not truefuse.check(second, baseline=before, value="humidity").faulty
    renamed = second.rename(columns={"pressure": "hPa"})
    assert truefuse.check(renamed, baseline=before, value="hPa").nodes.change[0] == "new"


def test_a_column_that_the_baseline_lacks_is_not_passed_over_in_silence():
    first, second = weeks(wide_table(weather()))
    before = truefuse.check(first.drop(columns="st8_humidity"))
    result = truefuse.check(second.assign(st8_humidity=0.0), baseline=before)
    assert (result.faulty, result.nodes.device[0]) == (["st8_humidity"], "st8")
    first, second = weeks(long_table(weather()))
    result = truefuse.check(second, baseline=truefuse.check(first.drop(columns="pressure")))
    assert len(result.nodes) == 24


def eleven_thermometers():
    y = thermometers(11, offsets=0.08, seed=5)
    y[6] += 0.95 - (y[6] - np.median(y, axis=0)).mean()
    return wide(y)


def test_a_tolerance_decides_on_a_thermometer_that_was_always_off():
    assert truefuse.check(eleven_thermometers(), tolerance=0.5).faulty == ["T7"]
    lenient = truefuse.check(eleven_thermometers(), tolerance=2)
    assert set(lenient.verdicts.values()) == {"ok"} and lenient.episodes.empty


@pytest.mark.parametrize("fridges", [6, 1])
def test_fridges_that_warm_up_together_are_each_out_of_range(fridges):
    rng = np.random.default_rng(1)
    y = 4 + np.sin(np.arange(600) / 2 + rng.uniform(0, 6, (fridges, 1)))
    y += rng.normal(0, 0.1, y.shape)
    y[:, 100] = 9  # a door stood open
    y[:, 560:] += np.linspace(0, 12, 40)
    table = wide(y, names=[f"fridge {n}" for n in range(fridges)])
    table["time"] = pd.date_range("2025-03-03", periods=600, freq="5min")
    result = truefuse.check(table, limits=":8", hold="30min")
    assert result.nodes.kind.tolist() == ["out of range"] * fridges == result.episodes.kind.tolist()
    assert "above the limit of 8" in result.nodes.evidence[0] and result.needs_attention


def test_a_size_is_about_one_quantity():
    table = long_table(weather())
    for bare in {"tolerance": 0.01}, {"limits": ":8"}:
        with pytest.raises(TruefuseError, match=r"say which quantity .* 'temperature="):
            truefuse.check(table, **bare)
    with pytest.raises(TruefuseError, match="did you mean 'humidity'"):
        truefuse.check(table, limits=["humidty=:100"])
    result = truefuse.check(table, limits={"temp*": (None, 8)}, hold="1h")
    assert {quantity for quantity, _ in wrong(result)} == {"temperature"}


def test_groups_are_given_by_pattern():
    result = truefuse.check(long_table(weather()), group={"west": "st[1-4]"})
    west = result.nodes[result.nodes.group == "west"]
    assert len(west) == 12 and set(west.peers.sum()) == {"st1", "st2", "st3", "st4"}
    with pytest.raises(TruefuseError, match="did you mean 'st4'"):
        truefuse.check(long_table(weather()), group="west=stt4")


def written(result, folder):
    write_folder(folder, check_files(result))
    return folder


def test_a_retired_sensor_is_forgotten(tmp_path):
    first, second = weeks(long_table(weather()))
    truefuse.note(written(truefuse.check(first), tmp_path), "st2", "retired")
    for week in (
        second.query("station != 'st2'"),
        second.assign(humidity=second.humidity * (second.station != "st2")),
    ):
        result = truefuse.check(week, baseline=tmp_path)
        assert ("st2" in result.verdicts, len(result.nodes), result.faulty) == (False, 21, [])


def test_a_known_fault_stays_listed_and_needs_no_attention_until_it_changes(tmp_path):
    site = weather()
    site["humidity"][3, 4 * DAY :] += 25
    first, second = weeks(long_table(site))
    truefuse.note(written(truefuse.check(first), tmp_path), "st4", "known")
    for result in (
        truefuse.check(first, notes_in=tmp_path),
        truefuse.check(second, baseline=tmp_path),
    ):
        assert (result.faulty, result.devices.known[0], result.needs_attention) == (
            ["st4"],
            True,
            False,
        )
    dead = second.assign(humidity=second.humidity * (second.station != "st4"))
    result = truefuse.check(dead, baseline=tmp_path)
    assert result.needs_attention and result.to_dict()["owner_notes"][0]["lapsed"]


def test_a_vane_that_often_stands_still_is_stuck_with_its_logger():
    site, rng = weather(stations=6), np.random.default_rng(1)
    vanes = (site["pressure"] * 9 + rng.normal(0, 8, site["pressure"].shape)).round() % 360
    for own in vanes:
        for start in range(rng.integers(40), len(own) - 120, 70):
            own[start : start + rng.integers(30, 45)] = own[start]
    vanes[[2, 4], -60:] = vanes[[2, 4], -60:-59]
    site["direction"] = vanes
    assert not wrong(truefuse.check(long_table(site)))
    site["temperature"][2, -60:] = site["temperature"][2, -60]
    assert wrong(truefuse.check(long_table(site))) == {("temperature", "st3"), ("direction", "st3")}


@pytest.mark.parametrize("rows", [0, 5])
def test_a_quantity_that_has_fallen_empty_since_the_baseline_is_an_outage(rows):
    first, second = weeks(wide_table(weather()))
    second = second.copy()
    second.loc[second.index[rows:], second.filter(like="humidity").columns] = np.nan
    result = truefuse.check(second, baseline=truefuse.check(first))
    assert result.outages.query("ongoing").quantity.tolist() == ["humidity"]
    assert result.needs_attention


@pytest.mark.parametrize("names", [["x"], ["t1", "t2"]])
def test_a_log_without_any_reading_shows_silent_sensors(names, tmp_path):
    times = pd.date_range("2025-03-15", periods=300, freq="10min", name="time")
    pd.DataFrame(np.nan, times, names).to_csv(tmp_path / "log.csv")
    result = truefuse.check(tmp_path / "log.csv")
    assert result.faulty == names and set(result.nodes.kind) == {"silent"}
    assert "index.html" in check_files(result)


def test_a_quantity_that_has_left_the_export_is_missed_until_it_is_retired(tmp_path):
    first, second = weeks(wide_table(weather()))
    write_folder(tmp_path, check_files(truefuse.check(first)))
    second = second.drop(columns=second.filter(like="humidity").columns)
    assert truefuse.check(second, baseline=tmp_path).missed == ["humidity"]
    truefuse.note(tmp_path, "*_humidity", "retired")
    assert not truefuse.check(second, baseline=tmp_path).missed


def test_a_known_fault_stays_so_through_checks_that_cannot_see_it(tmp_path):
    table = wide_table(failed_logger())
    write_folder(tmp_path, check_files(truefuse.check(table)))
    truefuse.note(tmp_path, "st6_humidity", "known")
    for log, options in [
        (table, {"columns": "st[124]_humidity"}),
        (table.assign(**dict.fromkeys(table.filter(like="humidity"), np.nan)), {}),
        (weeks(table)[0], {}),
    ]:
        (note,) = truefuse.check(log, baseline=tmp_path, **options).owner_notes
        assert note.faults and not note.lapsed
    (note,) = truefuse.check(wide_table(weather()), baseline=tmp_path).owner_notes
    assert note.lapsed == "ended"


def test_readings_near_the_largest_number():
    y = thermometers()
    assert set(truefuse.check(wide(y * 1e90)).verdicts.values()) == {"ok"}
    y[:2, 600:] *= 5e300
    assert (
        truefuse.check(wide(y)).nodes.query("verdict == 'faulty'").kind.tolist() == ["silent"] * 2
    )
    y[2:, 600:] *= 5e300
    assert truefuse.check(wide(y)).outages.ongoing.tolist() == [True]
