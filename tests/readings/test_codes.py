"""Codes for no reading, and the readings that only look like them."""

import numpy as np
import pytest
from log_files import read
from sensor_logs import altered, make_log

LOG = make_log(rounds=400, nodes=6).round(2)
NIGHT = LOG.t % 24 < 10
ONE = (LOG.sensor == "s2") & LOG.t.between(100, 119)
RANDOM = np.random.default_rng(1)
SOLAR = altered(LOG.assign(a=LOG.a * 50, y=LOG.a * 250), NIGHT, a=0.0)


@pytest.mark.parametrize(
    ("log", "rows", "column", "code"),
    [
        (LOG, ONE, "y", -9999),
        (LOG, ONE, "a", -999),
        (LOG, ONE, "y", 12345),
        (LOG, ONE, "y", 3.4028235e38),
        (LOG, LOG.t > 50, "y", 32767),
        (LOG, NIGHT, "y", 123),
        (LOG.assign(a=LOG.a.round(-1)), ONE, "a", -9999),
        (SOLAR, NIGHT, "y", 6553.5),
        (LOG, ONE, "y", -100),
        (LOG, ONE, "a", -200),
        (SOLAR.assign(y=SOLAR.y - SOLAR.y.min() - 30), ONE, "y", -100),
        (SOLAR.assign(y=SOLAR.y.abs()), ONE, "y", -99),
    ],
)
def test_a_code_is_skipped_counted_and_named(log, rows, column, code):
    table = altered(log, rows, **{column: code})
    before, found = table.copy(), read(table)
    assert found.ledger.skipped == {f"code {code} in {column}": rows.sum()}
    np.testing.assert_array_equal(found.ledger.coded, rows)
    assert f"{code} in {column} is taken as a code" in found.notes[0]
    assert table.equals(before)


def test_codes_do_not_hide_each_other_or_behind_spikes():
    log = altered(altered(LOG, ONE, y=-9999), NIGHT & ~ONE, y=-999.9).astype({"y": "float32"})
    log.loc[[70, 80], "y"] = -20_000, 30_000
    assert set(read(log).ledger.skipped) == {"code -9999 in y", "code -999.9 in y"}


@pytest.mark.parametrize(
    "log",
    [
        altered(LOG.assign(y=LOG.y + 5000), NIGHT, y=0.0),
        LOG.assign(y=(LOG.y * 5).clip(upper=99.9)),
        LOG.assign(y=RANDOM.lognormal(7, 1, len(LOG)).round().clip(max=9999)),
        altered(LOG, ONE, y=99.9 - 20),
        LOG.assign(a=RANDOM.choice([1, 2, 3, 1000], len(LOG))),
        altered(LOG, NIGHT, a=1450.0, y=LOG.y + 2880),
        LOG.assign(a=np.repeat(RANDOM.pareto(1, 400).round(1) * (RANDOM.random(400) < 0.2), 6)),
        altered(LOG, LOG.t == 7, a=999.0),
        LOG.assign(a=RANDOM.choice([-100, 0, 50, 100], len(LOG))),
        LOG.assign(y=(LOG.y * 20 - LOG.y.mean() * 20).clip(lower=-100)),
    ],
    ids=[
        "zero",
        "limit",
        "far limit",
        "stuck",
        "settings",
        "borne out",
        "rain",
        "once",
        "reverse",
        "floor",
    ],
)
def test_readings_that_are_no_codes(log):
    assert read(log).ledger.skipped == {}


def test_declared_codes_are_numbers_or_text(saved):
    table = altered(altered(LOG.astype({"y": object}), ONE, y="Bad"), LOG.t == 3, a=-1.5)
    log = read(saved(table.to_csv(sep=";", decimal=",")), "y ~ a", missing=["bad", "-1,50"])
    assert log.ledger.skipped == {"code bad in y": 20, "code -1,50 in a": 6}
    assert read(table, "y ~ a", missing=-1.5).ledger.skipped["code -1.5 in a"] == 6
