import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sensor_logs import fit, make_log

from truefuse import TruefuseError, load_model

VERSION_1 = Path(__file__).with_name("model_v1.json")
MORE_OF_VERSION_1 = Path(__file__).with_name("models_v1")


def test_a_saved_model_predicts_as_the_fit_did(tmp_path):
    log = make_log().assign(mode=lambda d: np.where(d.t % 2, "on", "off"))
    result = fit(log.assign(y=log.y + (log["mode"] == "on")), "y ~ poly(a, 2) + scale(b) + mode")
    result.model.save(tmp_path / "model.json")
    log[8:11].to_csv(tmp_path / "new.csv")
    predicted = load_model(tmp_path).predict(tmp_path / "new.csv").predicted
    assert predicted.tolist() == pytest.approx(result.flags().predicted[8:11].tolist())
    assert predicted.tolist() == pytest.approx((6 + 2 * log.a - log.b)[8:11].tolist(), abs=0.1)


def test_version_1_opens_and_flags_new_rows():
    new = pd.DataFrame(
        [
            (10, 0, "on", 25, "ok"),
            (10, 0, "off", 40, "outlier"),
            (np.nan, 0, "on", 25, "missing input"),
            (1e4, 0, "on", 25, "impossible input"),
            (10, 0, "new", 25, "unknown category"),
            (10, 0, "on", np.nan, "no reading"),
        ],
        columns=["a", "b", "mode", "y", "expected"],
        index=list("uvwxyz"),
    )
    model = load_model(VERSION_1)
    assert model.predict(new).flag.to_dict() == new.expected.to_dict()
    assert model.predict(new.drop(columns="y")).predicted["u"] == pytest.approx(25, abs=0.05)


@pytest.mark.parametrize("file", sorted(MORE_OF_VERSION_1.glob("*.json")), ids=lambda p: p.stem)
def test_version_1_predicts_as_its_release_did(file, tmp_path):
    """`predicted.csv` holds rows, and what the first release predicted for them with each model."""
    rows = pd.read_csv(MORE_OF_VERSION_1 / "predicted.csv")
    load_model(file).save(tmp_path / "model.json")
    for model in (load_model(file), load_model(tmp_path)):
        np.testing.assert_allclose(model.predict(rows).predicted, rows[file.stem], rtol=1e-12)


@pytest.mark.slow
def test_a_row_is_predicted_alike_alone_and_among_others():
    log = make_log().rename(columns={"a": "wind speed"})
    log["g"] = np.array([1, 1.5, 2])[log.t % 3]
    terms = "I(center(`wind speed`) * center(`wind speed`)) + I(b - b.mean()) + C(g)"
    model = fit(log, f"y ~ `wind speed` + {terms}").model
    together = model.predict(log).predicted
    for rows in (log[5:6], log[log.g != 1.5], log[log.b > 1].astype({"g": str})):
        assert model.predict(rows).predicted.equals(together[rows.index])


@pytest.mark.slow
def test_a_row_without_a_prediction_is_flagged_and_the_rest_go_on():
    log = make_log().assign(z=lambda d: np.where(d.index == 3, 0, np.exp(d.b)))
    result = fit(log, "y ~ bs(a, df=4) + center(log(z))")
    assert result.rows["skipped"] == {"the formula gives no finite value": 1}
    new = pd.DataFrame({"a": [10, 99, 10, None], "z": [1, 1, 0, 1], "y": 25})
    assert list(result.predict(new).flag) == ["ok", "out of range", "out of range", "missing input"]


@pytest.mark.slow
def test_a_value_outside_the_listed_levels_is_not_taken_for_the_first():
    log = make_log().assign(g=lambda d: d.t % 3)
    result = fit(log, "y ~ a + b + C(g, levels=[0, 1])")
    assert list(result.predict(log[log.g > 0].drop_duplicates("g")).flag)[1] == "unknown category"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "version 99, newer"),
        ({"format": 0}, "is not a truefuse model"),
        ({"scale": "wide"}, "is not a truefuse model"),
        ({"noise": [[]] * 1_000_001}, "too large"),
        ({"noise": []}, "`noise`"),
        ({"noise": [[2, 1], [1, 1]]}, "`noise`"),
        ({"ranges": {"a": [2, 1]}}, "`ranges`"),
        ({"ranges": {"mode": [0, 1]}}, "`ranges`"),
        ({"ranges": {"z": [0, 1]}}, "`ranges`"),
        ({"levels": {"mode": [[]]}}, "levels"),
        ({"formula_state": {"right": 3}}, "is not a truefuse model"),
        ({"formula": "y ~ center(a) + b"}, "is not a truefuse model"),
    ],
)
def test_refused_models(tmp_path, change, message):
    (tmp_path / "model.json").write_text(json.dumps(json.loads(VERSION_1.read_text()) | change))
    with pytest.raises(TruefuseError, match=message):
        load_model(tmp_path, formula=change.get("formula"))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ I(a - a.mean()) + b + mode", r"what a.mean\(\) learnt"),
        ("y ~ center(a) + I(b.fillna(0)) + mode", "unknown function"),
        ("y ~ I(a + open('marker', 'w').read())", "unknown function"),
        ("""y ~ I(a, `a"`="`=open('marker','w'), `b", `"`=1)""", "in the formula"),
        (r"y ~ I('\\', `'`, open('marker','w'), `'`)", "in the formula"),
        ("y ~ np.load('x')", "unknown function"),
        ("y ~ I(a.__class__)", "not allowed"),
        ("y ~ I(a + 9**9**9**9)", "no finite value"),
    ],
)
def test_version_1_opens_whole_with_a_formula_that_is_never_run(
    tmp_path, monkeypatch, formula, message
):
    monkeypatch.chdir(tmp_path)
    saved = json.loads(VERSION_1.read_text()) | {"formula": formula}
    Path("model.json").write_text(json.dumps(saved))
    model = load_model(tmp_path, formula=formula)
    assert json.loads(model.to_json()) == saved | {"reading": None}
    with pytest.raises(TruefuseError, match=f"must be fitted again to predict: .*{message}"):
        model.predict(pd.DataFrame({"a": [1], "b": [1], "mode": ["on"]}))

    Path("model.json").write_text(json.dumps(saved | {"format": 2, "formula_state": {}}))
    with pytest.raises(TruefuseError, match=message):
        load_model(tmp_path)
    assert not Path("marker").exists()


def test_the_formula_must_be_the_one_saved_and_the_one_asked_for(tmp_path):
    with pytest.raises(TruefuseError, match="another formula"):
        load_model(VERSION_1, formula="y ~ a")
    saved = load_model(VERSION_1, formula="y ~ center(a) + b + mode").to_json()
    (tmp_path / "model.json").write_bytes(saved.replace(b"y ~", b"log(y) ~"))
    with pytest.raises(TruefuseError, match="edited"):
        load_model(tmp_path)
