"""Headers of several rows, lists of series in JSON, NetCDF, and what a workbook hides."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from bare_logs import TIMES, found_in, table

from truefuse import TruefuseError
from truefuse.readings.tables import text

WARM, DAMP = table(warm="east|north|west"), table(damp="east|north|west")
SECONDS = [int(time.timestamp()) for time in TIMES]
BY_DEVICE = pd.concat({"T": WARM, "H": DAMP}, axis=1).iloc[:, [0, 3, 1, 4, 2, 5]]


def assert_both(read, warm="T", damp="H"):
    assert set(read) == {warm, damp}
    for name, wanted in (warm, WARM), (damp, DAMP):
        assert read[name].names == list(wanted)
        np.testing.assert_array_equal(read[name].values, wanted)


@pytest.mark.parametrize(
    "header",
    [
        ",east,east,north,north,west,west\ntime,T,H,T,H,T,H",
        ",east,,north,,west,\ntime,T,H,T,H,T,H",
        "time,east,,north,,west,\n,T,H,T,H,T,H\n,°C,%,°C,%,°C,%",
        "Plant 7\n\nbox,east,east,north,north,west,west\nmake,X,X,X,X,Y,Y\nStamp,T,H,T,H,T,H",
        ",T,H,T,H,T,H\n,east,east,north,north,west,west\ntime,,,,,,",
    ],
)
@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_header_of_several_rows(tmp_path, header, ending):
    path = tmp_path / f"log.{ending}"
    if ending == "csv":
        path.write_text(f"{header}\n{BY_DEVICE.to_csv(header=False)}", encoding="utf-8")
    else:
        book = openpyxl.Workbook()
        for row in [line.split(",") for line in header.split("\n")] + [*BY_DEVICE.itertuples()]:
            book.active.append(list(row))
        book.save(path)
    assert_both(found_in(path)[1])
    assert_both(found_in(BY_DEVICE)[1])


def test_a_hidden_sheet_is_left_out_and_formulas_need_their_results(tmp_path):
    path = tmp_path / "log.xlsx"
    with pd.ExcelWriter(path) as writer:
        (100 * WARM).to_excel(writer, sheet_name="raw")
        WARM.to_excel(writer, sheet_name="log")
        writer.book["raw"].sheet_state, writer.book.active = "hidden", 1
    (readings,) = found_in(path)[1].values()
    np.testing.assert_array_equal(readings.values, WARM)
    assert readings.notes == ["The hidden sheet raw is left out."]
    WARM.assign(south="=B2+1").to_excel(path)
    with pytest.raises(TruefuseError, match="'south' holds formulas with no saved result"):
        found_in(path)


def each_series():
    for name, wide in ("T", WARM), ("H", DAMP):
        for node in wide:
            yield name, node, [[t, v] for t, v in zip(SECONDS, wide[node], strict=True)]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_range_query(tmp_path, indent):
    result = [
        {
            "metric": {"__name__": name, "job": "site", "instance": node},
            "values": [[time, str(value)] for time, value in points],
        }
        for name, node, points in each_series()
    ]
    answer = {"status": "success", "data": {"resultType": "matrix", "result": result}}
    (tmp_path / "q.json").write_text(json.dumps(answer, indent=indent))
    assert_both(found_in(tmp_path / "q.json")[1])


def test_series_that_name_their_columns_or_put_the_value_first(tmp_path):
    named = [
        {"name": "air", "tags": {"box": node}, "columns": ["time", "T"], "values": points}
        for name, node, points in each_series()
        if name == "T"
    ]
    turned = [
        {"target": s["tags"]["box"], "datapoints": [p[::-1] for p in s["values"]]} for s in named
    ]
    for answer in {"results": [{"statement_id": 0, "series": named}]}, turned:
        (tmp_path / "q.json").write_text(json.dumps(answer))
        (readings,) = found_in(tmp_path / "q.json")[1].values()
        assert readings.names == list(WARM)
        np.testing.assert_array_equal(readings.values, WARM)


@pytest.mark.parametrize("engine", ["h5netcdf", "scipy"])
def test_netcdf(tmp_path, engine):
    xarray = pytest.importorskip("xarray")
    data = xarray.Dataset(
        {"T": (("time", "site"), WARM), "H": (("site", "time"), DAMP.T), "tide": ("time", SECONDS)},
        {"time": TIMES, "site_name": ("site", list(WARM))},
    )
    data.to_netcdf(path := tmp_path / "log.nc", engine=engine)
    read = found_in(path)[1]
    assert_both(read)
    assert "tide" in read["T"].notes[0]
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(TruefuseError, match="damaged"):
        found_in(path)


def test_netcdf_takes_nothing_from_other_files(tmp_path):
    h5py = pytest.importorskip("h5py")
    (tmp_path / "other").write_bytes(bytes(80))
    with h5py.File(tmp_path / "log.nc", "w") as root:
        root.create_dataset("x", (10,), "f8", external=[(str(tmp_path / "other"), 0, 80)])
    with pytest.raises(TruefuseError, match="from other files"):
        found_in(tmp_path / "log.nc")


@pytest.mark.slow
@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("\t", ".")])
@pytest.mark.parametrize(
    "row",
    [
        "",
        "@|||",
        "|||",
        "@|1|NA|2",
        "@|1|oops|2",
        "@|1_0|2|3",
        "@|1",
        "@|1|2|3|4",
        "@|1.234|2|3",
        "@|1,234|-|inf",
    ],
)
def test_a_very_wide_table_is_read_as_a_narrow_one(saved, monkeypatch, separator, mark, row):
    lines = WARM[:60].to_csv(sep=separator, decimal=mark).splitlines()
    lines.insert(40, row.replace("@", "2025-03-01 00:00:00").replace("|", separator))
    path = saved("\n".join(lines))
    (narrow,) = found_in(path, columns="*")[1].values()
    monkeypatch.setattr(text, "MOST_COLUMNS", 2)
    (wide,) = found_in(path, columns="*")[1].values()
    np.testing.assert_array_equal(wide.values, narrow.values)
    assert (wide.ledger.counts(), wide.notes) == (narrow.ledger.counts(), narrow.notes)


def test_netcdf_variables_by_site_and_by_site_and_depth(tmp_path):
    xarray = pytest.importorskip("xarray")
    soil, air = table(warm="a|b|c|d|e|f").to_numpy(), table(damp="a|b|c").to_numpy()
    xarray.Dataset(
        {
            "soil": (("time", "site", "depth"), soil.reshape(-1, 3, 2)),
            "air": (("time", "site"), air),
        },
        {"time": TIMES.to_numpy(), "site": [11, 12, 13], "depth": [0.1, 0.5]},
    ).to_netcdf(tmp_path / "pits.nc", engine="scipy")
    read = found_in(tmp_path / "pits.nc")[1]
    assert read["soil"].names[:3] == ["11 0.1", "11 0.5", "12 0.1"]
    np.testing.assert_array_equal(read["soil"].values, soil)
    np.testing.assert_array_equal(read["air"].values, air)
