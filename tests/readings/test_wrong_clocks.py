"""No one clock, and no wild time, decides which records count."""

import json
import time

import numpy as np
import pandas as pd
import pytest
from log_files import readings
from thermometers import NAMES, thermometers
from watching import watched

import truefuse
from truefuse.fleet.alerts.state import ALERTS_FILE
from truefuse.readings.streams.clocks import FleetClock

START, STEP = 1_772_323_200, 600  # 2026-03-01
MINUTE, HOUR, YEAR = 60, 3600, 31_557_600
ERRORS = [sign * size for size in (15 * MINUTE, 3 * HOUR + 7, 10 * YEAR) for sign in (1, -1)]
LONG = {"node": "id", "value": "temp"}


def log(values, errors=0.0, start=START):
    """In order of arrival. `errors` are those of the clocks, by round and sensor."""
    times = start + STEP * np.arange(len(values))[:, None] + np.zeros(5) + errors
    when = pd.to_datetime(times.ravel(), unit="s")
    return pd.DataFrame({"time": when, "id": NAMES * len(values), "temp": values.ravel()})


def off(rounds, sensor, error, since=0):
    errors = np.zeros((rounds, 5))
    errors[since:, sensor] = error
    return errors


def assert_true_rounds(found, values, start=START):
    np.testing.assert_array_equal(found.index, start + STEP * np.arange(len(values)))
    np.testing.assert_array_equal(found[NAMES], values)


def checked(table):
    found = readings(table, **LONG)
    return pd.DataFrame(found.values, found.times, found.names), " ".join(found.notes)


@pytest.mark.parametrize("since", [0, 12])
@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("sensor", [0, 2, 4])
def test_one_clock_of_five_changes_no_round_and_is_named(sensor, error, since):
    table = log(values := thermometers(30), off(30, sensor, error, since))
    run = watched(table.to_csv(index=False), **LONG)
    for rounds, said in (run.rounds, run.said), checked(table):
        assert_true_rounds(rounds, values)
        assert said.count("clock of") == 1 and NAMES[sensor] in said.split("clock of")[1][:10]
        assert ("ahead of" if error > 0 else "behind") in said


@pytest.mark.parametrize("error", [15 * MINUTE, -10 * YEAR])
def test_a_fault_on_another_sensor_is_still_found(error):
    values = thermometers(260)
    values[150:, 3] += 5
    table = log(values, off(260, 1, error, 100))
    lines = watched(table.to_csv(index=False), **LONG).lines
    assert {alert["node"] for line in lines for alert in line["alerts"]} == {"roof"}
    assert truefuse.check(table, **LONG).faulty == ["roof"]


def placed(records):
    clock = FleetClock()
    found = [one for at, record in enumerate(records) for one in clock.add(at, *record)]
    found += clock.flush()
    assert [one.item for one in found] == list(range(len(records)))
    return np.array([one.time for one in found], dtype=float), clock.errors


def fleet(random, rounds=60):
    """The true times and the devices of a fleet's records, with losses and an outage of all."""
    devices = int(random.choice([3, 4, 5, 9, 40]))
    phases = random.uniform(0, STEP, devices) * random.integers(2)
    times = STEP * np.arange(rounds)[:, None] + phases + random.normal(0, 2, (rounds, devices))
    times[rounds // 2 :] += random.choice([0, 20, 5000]) * STEP
    kept = random.random(times.shape) > random.choice([0, 0.05])
    kept[:, 0] = True
    order = np.argsort(times[kept])
    return START + times[kept][order], np.nonzero(kept)[1][order].astype(str)


@pytest.mark.parametrize("seed", range(30))
def test_sound_clocks_keep_their_times_at_any_pace(seed):
    random = np.random.default_rng(seed)
    times, devices = fleet(random)
    if seed % 2:  # Some report only on change, and some die.
        share = random.choice([0.03, 0.3, 1], 40)[devices.astype(int)]
        death = np.quantile(times, random.choice([0.3, 1], 40))[devices.astype(int)]
        kept = (random.random(len(times)) < share) & (times <= death) | (devices == "0")
        times, devices = times[kept], devices[kept]
    found, errors = placed(list(zip(devices, times, strict=True)))
    np.testing.assert_array_equal(found, times)
    assert not errors


@pytest.mark.parametrize("seed", range(40))
def test_a_wrong_clock_moves_no_other(seed):
    random = np.random.default_rng(seed)
    times, devices = fleet(random)
    wrong = (devices == "0") & (times >= np.quantile(times, random.choice([0, 0.25])))
    stamps = [times + random.choice(ERRORS), 0 * times, random.uniform(0, 4e9, len(times))][
        seed % 3
    ]
    found, errors = placed(list(zip(devices, np.where(wrong, stamps, times), strict=True)))
    np.testing.assert_array_equal(found[~wrong], times[~wrong])
    assert np.mean(np.abs(found - times)[wrong] < STEP) > 0.9 and list(errors) == ["0"]


@pytest.mark.parametrize("minutes", [-9, -4, 1, 4, 9, 10])
def test_an_error_of_under_a_round_changes_no_round(minutes):
    table = log(values := thermometers(20), off(20, 3, minutes * MINUTE))
    assert_true_rounds(watched(table.to_csv(index=False), **LONG).rounds, values)


@pytest.mark.parametrize("error", [HOUR, -10 * YEAR])
def test_of_two_devices_the_one_whose_clock_jumps_is_named(error):
    table = log(values := thermometers(30), off(30, 1, error, 12)).query("id < 'f'")
    run = watched(table.to_csv(index=False), **LONG)
    np.testing.assert_array_equal(run.rounds, values[:, :2])
    assert "clock of 'east'" in run.said and "attic" not in run.said


def test_a_lone_clock_waits_only_for_a_jump():
    clock = FleetClock()
    assert not [*clock.add("first", "", 0)] and [one.item for one in clock.pause()] == ["first"]
    counts = [len([*clock.add(None, "", at)]) for at in (10, 20, 30, 40, 900, 910, 920, 930)]
    assert counts == [0, 0, 3, 1, 0, 0, 3, 1]


@pytest.mark.parametrize("error", [10 * YEAR, -10 * YEAR])
@pytest.mark.parametrize("row", range(4))
def test_a_slow_wide_stream_outlives_a_wild_time_at_its_start(row, error):
    clock, times = FleetClock(), START + STEP * np.arange(12)
    stamps = times + error * (np.arange(12) == row)
    found = [one.time for at in stamps for one in [*clock.add(None, "", at), *clock.pause()]]
    assert found[-7:] == times[-7:].tolist()


@pytest.mark.parametrize("sensor", [0, 2])
def test_a_clock_that_stands_still_changes_no_round(sensor):
    errors = np.zeros((30, 5))
    errors[:, sensor] = -START - STEP * np.arange(30)
    run = watched(log(values := thermometers(30), errors).to_csv(index=False), **LONG)
    assert_true_rounds(run.rounds, values)


def test_messages_that_overtake_each_other_name_no_clock():
    random = np.random.default_rng(0)
    made = np.arange(300)[:, None] + random.random(5)
    order = np.argsort(made + random.exponential(0.25, made.shape), axis=None)
    stamps = START + made.ravel()[order] // 1
    found, errors = placed(list(zip((order % 5).astype(str), stamps, strict=True)))
    assert np.mean(found == stamps) > 0.8 and not errors


def test_a_clock_that_is_put_right_is_said_to_be():
    errors = off(30, 1, HOUR, 5) - off(30, 1, HOUR, 20)
    run = watched(log(values := thermometers(30), errors).to_csv(index=False), **LONG)
    assert_true_rounds(run.rounds, values)
    assert "'east' is 60 minutes ahead" in run.said and "agrees with the others again" in run.said


def one_quick_among_slow(wrong_since):
    records = [("quick", at) for at in range(900)]
    records += [(name, at) for i, name in enumerate("abc") for at in range(20 * i + 9, 900, 60)]
    names, times = map(np.array, zip(*sorted(records, key=lambda record: record[1]), strict=True))
    stamps = START + times + 10 * YEAR * ((names == "quick") & (times >= wrong_since))
    found, errors = placed(list(zip(names, stamps, strict=True)))
    assert list(errors) == ["quick"]
    return np.abs(found - START - times)


def test_a_wrong_clock_that_is_heard_first_sets_the_time_only_until_it_is_outvoted():
    assert one_quick_among_slow(0)[-400:].max() < 60


def test_a_device_that_reports_most_often_has_only_one_vote():
    assert one_quick_among_slow(400).max() < 60


@pytest.mark.parametrize("count", [1, 2, 5])
def test_clocks_that_are_all_set_back_are_followed(count):
    table = log(values := thermometers(30), -HOUR * (np.arange(30) >= 15)[:, None])
    run = watched(table[table.id.isin(NAMES[:count])].to_csv(index=False), **LONG)
    np.testing.assert_array_equal(run.rounds, values[:, :count])
    assert "time went back" in run.said and "clock of" not in run.said


@pytest.mark.parametrize("at", [100, 103])
def test_a_record_that_is_sent_again_later_is_skipped(at):
    table = log(values := thermometers(30))
    run = watched(table.iloc[[*range(at), 11, *range(at, 150)]].to_csv(index=False), **LONG)
    assert_true_rounds(run.rounds, values)
    assert run.counts["late"] == 1


def wide(values, errors=0.0, start=START):
    times = start + STEP * np.arange(len(values)) + errors
    return pd.DataFrame(values, pd.to_datetime(times, unit="s"), NAMES).to_csv()


@pytest.mark.parametrize("error", [10 * YEAR, -10 * YEAR, 5 * HOUR, -5 * HOUR])
@pytest.mark.parametrize("row", [0, 1, 10, 19])
def test_a_wild_time_in_a_wide_table_costs_at_most_its_row(row, error):
    run = watched(wide(values := thermometers(20), error * (np.arange(20) == row)))
    true = pd.DataFrame(values, START + STEP * np.arange(20.0), NAMES)
    assert run.rounds.reindex(true.index).drop(true.index[row]).equals(true.drop(true.index[row]))
    assert np.abs(run.rounds.index - START).max() < YEAR


@pytest.mark.parametrize("live", [True, False])
def test_a_state_that_ends_on_a_wild_time_goes_on_judging(tmp_path, live):
    start = int(time.time()) // STEP * STEP - 90 * STEP if live else START - 20 * YEAR
    values = thermometers(90)
    watched(wide(values[:60], start=start), state=tmp_path)
    arrays = dict(np.load(tmp_path / ALERTS_FILE))
    roster = json.loads(arrays["roster"].tobytes())
    roster["time"] = start + (YEAR / 12 if live else 10 * YEAR)
    arrays["roster"] = np.frombuffer(json.dumps(roster).encode(), np.uint8)
    np.savez(tmp_path / ALERTS_FILE, **arrays)
    run = watched(wide(values[60:], start=start + 60 * STEP), state=tmp_path)
    assert_true_rounds(run.rounds, values[60:], start + 60 * STEP)
    assert "cannot be right" in run.said and run.lines[0]["round"] == 61


def test_a_replay_skips_by_the_fleets_time(tmp_path):
    table = log(values := thermometers(40), off(40, 4, 10 * YEAR))
    watched(table[:100].to_csv(index=False), state=tmp_path, **LONG)
    run = watched(table.to_csv(index=False), state=tmp_path, **LONG)
    assert_true_rounds(run.rounds, values[20:], START + 20 * STEP)


@pytest.mark.parametrize("since", [0, 12])
@pytest.mark.parametrize("order", ["time", "id"])
def test_a_sorted_file_shows_a_clock_that_is_years_off(order, since):
    table = log(values := thermometers(30), off(30, 1, 10 * YEAR + 77, since))
    rounds, said = checked(table.sort_values(order, kind="stable"))
    assert_true_rounds(rounds, values)
    assert "clock of east is 10 years ahead" in said


def test_a_recording_that_ends_in_one_devices_far_future_calls_nobody_silent():
    table = log(thermometers(200), off(200, 1, 10 * YEAR, 100)).sort_values("time", kind="stable")
    run = watched(table.to_csv(index=False), **LONG)
    assert len(run.rounds) == 200 and "clock of 'east'" in run.said


def test_wild_times_in_a_file_are_skipped_and_make_nobody_silent():
    random, errors = np.random.default_rng(1), np.zeros((300, 5))
    errors[::15, 2] = random.uniform(0.1, 20, 20) * YEAR
    found = truefuse.check(log(thermometers(300), errors).sample(frac=1, random_state=1), **LONG)
    assert found.rows["skipped"] == {"a time far from the rest": 20} and found.episodes.empty
    assert "20 rows of north" in " ".join(found.notes)


def test_a_device_that_uploads_its_past_in_bursts_keeps_its_times():
    table = log(values := thermometers(60))
    sent = np.where(table.id == "east", table.index // 30 * 30 + 29.5, table.index)
    rounds, said = checked(table := table.iloc[np.argsort(sent, kind="stable")])
    assert_true_rounds(rounds, values)
    assert not said
    values[np.arange(60) % 6 != 5, 1] = np.nan  # A stream has use only for the newest of each.
    run = watched(table.to_csv(index=False), **LONG)
    assert_true_rounds(run.rounds[-54:], values[6:], START + 6 * STEP)
    assert "clock of" not in run.said and "went back" not in run.said


def test_a_fleet_that_comes_back_after_years_is_no_stray():
    table = log(thermometers(60), 3 * YEAR * (np.arange(60) >= 55)[:, None])
    assert len(checked(table)[0]) == len(watched(table.to_csv(index=False), **LONG).rounds) == 60
