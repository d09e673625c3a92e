import io
import json

import numpy as np
import pandas as pd
import pytest

from truefuse.common.output import write_folder
from truefuse.report.common.style import render
from truefuse.report.curves import network_figure, nodes_figure, transient_figure
from truefuse.report.simulate.files import simulation_files
from truefuse.report.simulate.summary import print_summary
from truefuse.simulation.results.predictions import central_bound, predict
from truefuse.simulation.results.result import decibels
from truefuse.simulation.simulate import simulate

pytestmark = pytest.mark.filterwarnings("ignore:Glyph 27")
AWKWARD = "=$\\frac$ <b>[red]\x1b[2J"


@pytest.fixture(scope="module")
def result():
    methods = [{"name": "dlms", "label": AWKWARD}, "au-dlms", {"name": "nc-lms", "step": 9}]
    return simulate(runs=8, rounds=60, attack="inject", method=methods, title="<i>x</i>")


@pytest.fixture(scope="module")
def files(result):
    return simulation_files(result, theory=True)


def labels(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_tables_hold_the_figures_and_none_for_a_diverged_method(result, files):
    curves = pd.read_csv(io.BytesIO(files["curves.csv"]))
    drawn = curves[curves.label == "'" + AWKWARD]
    np.testing.assert_allclose(drawn.msd_db, result[0].msd.curve_db)
    assert (drawn.msd_low_db < drawn.msd_db).all()
    assert curves[curves.status == "diverged"].msd_db.isna().sum() == 60
    assert json.loads(files["summary.json"])["results"] == result.summary()["results"]


def test_users_text_stays_text_on_the_page(files, tmp_path, browser_page):
    write_folder(tmp_path, files)
    browser_page.goto((tmp_path / "index.html").as_uri())
    assert browser_page.inner_text("h1") == "<i>x</i>"
    assert "<b>[red]" in browser_page.inner_text("td")
    assert browser_page.evaluate("[...document.images].filter(i => i.naturalWidth).length") == 6


def test_users_text_stays_text_in_the_terminal(result, capsys):
    print_summary(result)
    shown = capsys.readouterr().out
    assert "[red]" in shown and "\x1b" not in shown and "try a =" in shown


def test_the_legend_gives_statuses_and_theory(result):
    expected = ["au-dlms (stalled)", "nc-lms (diverged)", "theory", "central bound"]
    assert labels(transient_figure(result, theory=True))[1:] == expected
    assert "theory" not in labels(transient_figure(result))


def test_the_theory_drawn_is_that_of_the_scenario():
    attack = {"size": 0.5, "probability": [0.2, 0.4, 0.6, 0.8, 1]}
    methods = ["nc-lms", {"name": "dlms", "step": 0.1, "weights": "metropolis"}, "oracle"]
    result = simulate(runs=2000, rounds=120, attack=attack, method=methods)
    for method in result.results[:2]:
        for metric, prediction in predict(result, method).items():
            figures = getattr(method, metric)
            np.testing.assert_allclose(figures.curve_db, decibels(prediction.curve), atol=0.45)
            np.testing.assert_allclose(figures.nodes_db, decibels(prediction.nodes), atol=0.3)
    assert predict(result, result["oracle"]) is None
    assert (central_bound(result) < result["oracle"].msd.curve).all()


@pytest.mark.parametrize(
    "change", [{"attack": "gain"}, {"faults": {"lost": 0.1}}, {"truth": {"jump": 2}}]
)
def test_no_theory_is_drawn_where_it_does_not_hold(change):
    result = simulate({"runs": 8, "rounds": 5, "method": "dlms"} | change)
    assert predict(result, result[0]) is None


@pytest.mark.parametrize("network", [{"nodes": 1}, {"nodes": 300}, {"links": [["$a", "b$"]]}])
def test_extreme_sizes_can_be_drawn(network):
    result = simulate(runs=1, rounds=1, method="dlms", network=network)
    for figure in (transient_figure(result), nodes_figure(result), network_figure(result.setting)):
        assert render(figure, dpi=40).startswith(b"\x89PNG")
