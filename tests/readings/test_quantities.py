"""Reading several quantities at once: totals, held values, and the cleaned log."""

import io

import numpy as np
import pandas as pd
import pytest
from bare_logs import ROWS, TIMES, found_in, signal, stacked, table

from truefuse import TruefuseError
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.cleaned import cleaned_csv_of
from truefuse.readings.quantities import read_quantities
from truefuse.readings.quantity import Quantity
from truefuse.readings.tables.text import TextTable
from truefuse.readings.totals import increments

SITE = table(warm="t1|t2|t3", damp="h1|h2|h3")
GAP = np.nan


@pytest.mark.parametrize(
    ("totals", "steps"),
    [
        ([10, 11, 13, 13, 16], [1, 2, 0, 3]),
        ([97, 99, 1, 4, 5], [2, GAP, 3, 1]),
        ([900, 901, 600, 602, 603], [1, GAP, 2, 1]),
        ([10, 11, GAP, 15, 16, 18], [1, GAP, GAP, 1, 2]),
        ([900, 901, 0, 903, 905], [1, GAP, GAP, 2]),
        ([900, 901, 0, 0, 904, 905], [1, GAP, GAP, GAP, 1]),
        ([0.4, 0.6, 0, 0, 0.2, 0.4], [0.2, GAP, 0, 0.2, 0.2]),
        ([10, GAP, 14, GAP, 20], [GAP, 2, GAP, 3]),
        ([1e6 + 0.1, 1e6 + 0.2, 1e6 + 0.3], [0.1, 0.1]),
    ],
)
def test_increments(totals, steps):
    found = increments(np.array(totals, float), np.arange(len(totals), dtype=float))
    np.testing.assert_array_equal(found, [GAP, *steps])


def test_no_increment_spans_a_gap_of_the_whole_log():
    found = increments(np.array([1.0, 2, 3, 50, 51]), np.array([0.0, 1, 2, 49, 50]))
    np.testing.assert_array_equal(found, [GAP, 1, 1, GAP, 1])


def test_the_file_is_read_once(tmp_path, monkeypatch):
    SITE.to_csv(tmp_path / "wide.csv")
    stacked(SITE).to_csv(tmp_path / "long.csv", index=False)
    passes, body = [], TextTable.body
    monkeypatch.setattr(TextTable, "body", lambda self: passes.append(1) or body(self))
    for name in "wide.csv", "long.csv":
        assert len(found_in(tmp_path / name)[1]) == 2
    assert len(passes) == 2


def test_stored_quantities_are_read_from_a_log_that_has_changed():
    stored = [
        Quantity(name="t", columns=("t1", "t2", "t9")),
        Quantity(name="gone", columns=("x*",)),
        Quantity(name="h", columns=("h*",), kind="status"),
    ]
    ((quantity, readings),) = read_quantities(SITE, ReadOptions(), stored)
    assert (quantity.name, readings.names) == ("t", ["t1", "t2"])
    with pytest.raises(TruefuseError, match="no column matches"):
        list(read_quantities(SITE, ReadOptions(), stored[1:]))


def test_a_number_in_doubt_is_read_as_the_other_quantities_show(tmp_path):
    log = SITE.assign(p1=1.234, p2=1.236)
    log.to_csv(tmp_path / "log.csv", sep=";", decimal=",")
    stored = [Quantity(name="p", columns=("p*",)), Quantity(name="t", columns=("t?",))]
    _, readings = next(read_quantities(tmp_path / "log.csv", ReadOptions(), stored))
    assert readings.values[0].tolist() == [1.234, 1.236]


def changes_of(wide):
    log = stacked(wide).dropna()
    log = log[log.value != log.groupby("tag").value.shift()]
    return log.assign(time=log.time + pd.to_timedelta(log.index % 37, "s"))


def test_sensors_that_report_on_change_hold_their_value_until_they_say_otherwise():
    wide = (table(warm="a|b|c") * 2).round() / 2
    log = changes_of(wide.astype(object).mask(np.arange(3 * ROWS).reshape(-1, 3) == 900, "off"))
    found, read = found_in(log, every="20min")
    wide.iloc[300, 0] = np.nan
    assert found.quantities[0].on_change and "on_change" in found.assumed[0]
    held = read["value"].values
    np.testing.assert_array_equal(held, wide[: len(held)])


@pytest.mark.parametrize("step", [0.01, 0.5])
def test_lost_messages_are_not_taken_for_reports_on_change(step):
    log = stacked((table(warm="a|b|c") / step).round() * step).sample(frac=0.4, random_state=1)
    assert not found_in(log)[0].quantities[0].on_change


@pytest.mark.parametrize("shape", ["wide", "tags", "files"])
def test_one_cleaned_log_has_the_replacements_of_all_quantities(tmp_path, shape):
    log = SITE.assign(e1=signal("meter", 1), e2=signal("meter", 2))
    wanted = log.copy()
    wanted.iloc[500, [1, 4]] = 7.0
    layout = stacked if shape == "tags" else pd.DataFrame.reset_index
    for at, part in enumerate([log[:400], log[400:]] if shape == "files" else [log]):
        layout(part).to_csv(tmp_path / f"{at}.csv", index=False)
    parts = []
    for name, readings in found_in(tmp_path / "*.csv")[1].items():
        replaced = np.full(readings.values.shape, np.nan)
        replaced[500, 1] = np.nan if name == "e" else 7
        parts.append((readings, replaced))
    cleaned = pd.read_csv(io.BytesIO(cleaned_csv_of(parts)))
    assert cleaned.time[:ROWS].tolist() == TIMES.astype(str).tolist()
    pd.testing.assert_frame_equal(cleaned.iloc[:, 1:], layout(wanted).iloc[:, 1:])


def test_a_coarse_meter_used_each_unit_since_its_last_and_may_still_stop():
    totals = 500 + np.floor(np.minimum(np.arange(900), 600) / 7)
    found = increments(totals, np.arange(900.0))
    np.testing.assert_allclose(found[1:595], 1 / 7)
    assert not found[600:].any()
