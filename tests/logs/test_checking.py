import copy
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fleets import DAY, home, inverters, thermometers, wide
from sensor_logs import altered, fit, make_log

import truefuse
from truefuse import TruefuseError
from truefuse.logs.mast import mast_excerpt

SOUND = thermometers()
BROKEN = SOUND.copy()
BROKEN[2, 900:] = 0


def long(table):
    return table.melt("time", var_name="probe", value_name="degrees")


@pytest.fixture(scope="module")
def saved():
    return json.loads(truefuse.check(wide(SOUND[:, :800]), columns="T*").baseline.to_json())


def folder_with(tmp_path, content):
    (tmp_path / "baseline.json").write_text(json.dumps(content))
    return tmp_path


@pytest.mark.parametrize("shape", [lambda table: table, long], ids=["wide", "long"])
def test_a_log_needs_no_option_and_is_cleaned_in_its_own_layout(shape):
    log = shape(wide(BROKEN))
    result = truefuse.check(log)
    first = result.to_dict()["nodes"][0]
    wanted = {"node": "T3", "kind": "dead", "since": "2025-03-21T18:00:00Z", "ongoing": True}
    assert (result.faulty, first.items() >= wanted.items()) == (["T3"], True)
    cleaned, truth = pd.read_csv(io.BytesIO(result.cleaned())), shape(wide(SOUND))
    assert list(cleaned) == list(log)
    errors = (cleaned.select_dtypes(float) - truth.select_dtypes(float)).abs().to_numpy()
    assert np.count_nonzero(errors > 1e-9) == result.to_dict()["cleaned_cells"] == 300
    assert errors.max() < 0.5


def test_repeated_rows_are_cleaned_and_counted_too():
    log = long(wide(BROKEN))
    assert truefuse.check(pd.concat([log, log[log.degrees == 0][:20]])).cleaned_cells == 320


def test_only_what_adds_up_has_a_cost():
    log = long(wide(BROKEN))
    result = truefuse.check(log, node="probe", value="degrees")
    assert result.episodes.lost.isna().all() and result.nodes.shortfall.isna().all()
    result = truefuse.check(log.rename(columns={"degrees": "kW"}), node="probe", value="kW")
    share, rows = SOUND[2, 900:].sum() / SOUND[2].sum(), result.flags()
    assert result.nodes.shortfall[0] == pytest.approx(share, abs=0.002)
    assert result.episodes.lost[0] == pytest.approx(
        rows.expected[rows.flag == "episode: dead"].sum()
    )
    assert set(result.nodes.quantity) == set(result.episodes.quantity) == {"kW"}
    y = inverters()
    y[1, 960:] = 0
    assert truefuse.check(wide(y), columns="T*").episodes.lost[0] > 0
    speeds = wide(y, names=[f"Spd{n}" for n in range(6)])
    assert truefuse.check(speeds, columns="Spd*").episodes.lost.isna().all()


def test_a_suspect_is_named_with_its_peers_and_left_as_it_is():
    y = home(10 * DAY)
    y[1, 6 * DAY :] += 1.2
    y[1, 100] += 30
    result = truefuse.check(wide(y), columns="T*")
    nodes = result.nodes.set_index("node")
    assert (nodes.verdict["T2"], result.faulty, result.cleaned_cells) == ("suspect", [], 0)
    assert set() < set(nodes.peers["T2"]) <= {"T1", "T3", "T4", "T5", "T6"}
    assert (nodes.peers["T8"], nodes.group["T8"] != nodes.group["T2"]) == ([], True)
    assert pd.read_csv(io.BytesIO(result.cleaned())).T2.equals(wide(y).T2)


def test_empty_rows_at_the_end_are_an_outage_and_rows_left_out_are_none():
    y = SOUND.copy()
    y[:, 1100:] = np.nan
    result = truefuse.check(wide(y), columns="T*")
    ends = {"start": "2025-03-25T21:30:00Z", "end": "2025-03-27T23:30:00Z"}
    assert result.to_dict()["outages"] == [
        {"kind": "silent", **ends, "ongoing": True, "quantity": "T*"}
    ]
    assert (result.faulty, result.needs_attention) == ([], True)
    gap = "time NOT BETWEEN '2025-03-10' AND '2025-03-14'"
    assert truefuse.check(wide(SOUND), columns="T*", where=gap).outages.empty


def test_evidence_tells_a_held_value_from_the_expected_ones():
    y = 101_000 + 20 * SOUND
    y[1, 900:] = 101_192
    evidence = truefuse.check(wide(y), columns="T*").nodes.evidence[0]
    assert re.fullmatch(
        r"stays at 101192 while it should move between 1012\d\d and 1014\d\d", evidence
    )


def test_rows_that_where_leaves_out_are_no_silence_but_codes_are():
    log = long(wide(SOUND))
    late = "NOT (probe = 'T2' AND time > '2025-03-20')"
    assert truefuse.check(log, node="probe", value="degrees", where=late).episodes.empty
    coded = altered(log, log.probe == "T2", degrees=-9999)
    result = truefuse.check(coded, node="probe", value="degrees", missing=-9999)
    assert (result.faulty, result.nodes.kind[0]) == (["T2"], "silent")


def test_a_fault_keeps_its_since_from_week_to_week_and_a_lost_column_is_silent():
    table = wide(BROKEN)
    first = truefuse.check(table[:1000], columns="T*")
    second = truefuse.check(table[1000:].rename(columns={"T5": "T6"}), baseline=first)
    nodes = second.nodes.set_index("node")
    assert nodes.kind[nodes.verdict != "ok"].to_dict() == {"T3": "dead", "T5": "silent"}
    assert nodes.since["T3"] == first.nodes.since[0]
    assert "New since the baseline: T6." in second.notes


def test_a_baseline_keeps_its_formula(tmp_path):
    first = truefuse.check(make_log(), model="y ~ center(a) + b", node="sensor", time="t")
    (tmp_path / "baseline.json").write_bytes(first.baseline.to_json())
    log = make_log(seed=1, rounds=300)
    log = log.assign(a=log.a + 2, y=log.y + 4 + 0.8 * (log.sensor == "s3"))
    result = truefuse.check(log, baseline=tmp_path)
    assert (result.faulty, result.model.coefficients) == (["s3"], first.model.coefficients)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "upgrade"),
        ({"names": ["a"]}, "list of nodes"),
        ({"names": list("abcde")}, "knows none"),
        ({"open_faults": {"T1": 1e300}}, "not a valid date"),
        ({"reading": {"where": "(SELECT 1 FROM read_text('x')) > 0"}}, "where"),
        ({"reading": {"join": ["../other.csv"]}}, "not in its folder"),
        ({"0.capacity": [0] * 5}, "capacity"),
        ({"0.offset": [None] * 5}, "offset"),
        ({"0.index": [[9] * 8] * 5}, "peers"),
        ({"0.noise": [[1], 2]}, "ragged"),
        ({"0.covariance": (-np.ones((5, 9, 9))).tolist()}, "covariances"),
        ({"groups": [0, 0, 0, 0, 1e18]}, "groups"),
    ],
)
def test_a_strangers_baseline(saved, tmp_path, change, message):
    content = copy.deepcopy(saved)
    past = content["quantities"]["T*"]
    parts = content, content["site"], past, past["numbers"]
    next(part for part in parts if change.keys() <= part.keys()).update(change)
    with pytest.raises(TruefuseError, match=message):
        truefuse.check(wide(SOUND[:, 800:]), baseline=folder_with(tmp_path, content))


def test_a_baseline_of_format_1_opens():
    sample = __file__.replace("test_checking.py", "baseline_v1.json")
    week = wide(SOUND[:, 800:] * np.array([[1], [1], [1], [1.02], [1]]))
    assert truefuse.check(week, baseline=sample).faulty == ["T4"]


def test_predict_does_not_call_a_frozen_record_ok():
    model, log = fit(make_log()).model, make_log(seed=1, rounds=100)
    frozen = (log.sensor == "s3") & (log.t >= 60)
    flags = model.predict(altered(log, frozen, **log[frozen].iloc[0][["a", "b", "y"]])).flag
    assert (set(flags[frozen]), set(flags[~frozen])) == ({"stuck"}, {"ok"})


def test_the_packaged_mast():
    node = truefuse.check(mast_excerpt()).nodes.query("verdict != 'ok'")
    assert node[["node", "kind"]].values.tolist() == [["Spd80mS", "dead"]]
    assert str(node.since[0]).startswith("2017-09-04 00:30")


def test_the_last_sound_vane_is_not_said_to_be_exact():
    mast = Path(__file__).parents[2] / "examples" / "mast.csv.gz"
    nodes = truefuse.check(mast, columns="Dir*").nodes.set_index("node")
    assert nodes.evidence["Dir38mS"] == "no fault was found"
