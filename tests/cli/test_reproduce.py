import json

import pandas as pd
import pytest

from truefuse.simulation.simulate import simulate

pytestmark = pytest.mark.slow

HOSTILE = "<script>$x^{</script>"
SMALL = f"""
runs = 4
rounds = 90
[[attack]]
[[method]]
name = "au-dlms"
a = 0.9
[[method]]
name = "dlms"
[[method]]
name = "dlms"
step = 9
label = "{HOSTILE}"
"""


@pytest.fixture(scope="module")
def reproduced(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reproduce")
    (folder / "small.toml").write_text(SMALL)
    done = cli("reproduce", folder / "small.toml", "--runs", 8, "--json", "--out", folder / "out")
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    return folder / "out", json.loads(done.stdout)


def test_every_figure_comes_as_png_pdf_and_csv(reproduced):
    out, _ = reproduced
    for number in range(1, 21):
        assert (out / f"fig{number:02}.png").read_bytes().startswith(b"\x89PNG")
        assert (out / f"fig{number:02}.pdf").read_bytes().startswith(b"%PDF")
        assert len(pd.read_csv(out / f"fig{number:02}.csv")) >= (30 if number < 18 else 12)


def test_figures_6_to_9_also_hold_the_errors_without_attack(reproduced):
    out, summary = reproduced
    nodes = pd.read_csv(out / "fig07.csv").query("label == 'dlms'")
    calm = next(row for row in summary["experiments"]["no-attack"] if row["label"] == "dlms")
    power = (10 ** (nodes["no_attack_msd_db"] / 10)).mean()
    assert power == pytest.approx(10 ** (calm["msd_db"] / 10), rel=1e-3)
    assert (nodes["no_attack_msd_db"] < nodes["msd_db"]).all()


def test_figures_1_and_2_are_equations_10_and_35(reproduced):
    penalty, pull = (pd.read_csv(reproduced[0] / f"fig0{n}.csv", index_col=0) for n in (1, 2))
    assert penalty.loc[0.09, "GC, a = 0.09, b = 3"] == pytest.approx(1 / 8)
    assert penalty.loc[-1.8, ["Cauchy, 0.9", "Huber, 0.9"]].tolist() == pytest.approx([0.2, 0.5])
    assert pull.loc[-0.9, "a = 0.9, b = 3"] == pytest.approx(-0.05 * 0.9 / 8)


def test_a_written_scenario_gives_its_figure_again(reproduced):
    out, _ = reproduced
    again = simulate(out / "scenarios" / "p-mixed.toml")
    assert again.scenario.attack[0].probability == [0.5, 0.6, 0.7, 0.8, 0.9]
    drawn = pd.read_csv(out / "fig12.csv").query("label == 'au-dlms'")
    assert drawn["emse_db"].to_numpy() == pytest.approx(again["au-dlms"].emse.curve_db, abs=1e-3)


def test_a_tuned_scenario_gives_its_figure_again(reproduced):
    out, summary = reproduced
    again = simulate(out / "scenarios" / "equal-speed" / "p-1.toml")
    rows = summary["at_equal_speed"]["p-1"]["results"]
    assert [(m.options["step"], m.msd_db) for m in again] == [
        (r["step"], r["msd_db"]) for r in rows
    ]


def test_the_page_stands_alone_and_shows_every_verdict(reproduced, browser_page, tmp_path):
    out, summary = reproduced
    (tmp_path / "index.html").write_bytes((out / "index.html").read_bytes())
    browser_page.goto((tmp_path / "index.html").as_uri())
    widths = browser_page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == 24
    assert min(widths) > 1000
    claims = summary["claims"]
    assert browser_page.locator("td.given").all_inner_texts() == [c["verdict"] for c in claims]
    again = [c["at_equal_speed"]["verdict"] for c in claims if c["at_equal_speed"]]
    assert browser_page.locator("td.tuned").all_inner_texts() == again
    assert len(again) == 6
    assert browser_page.inner_text("#answer + p") == summary["answer"][0]
    assert f"{HOSTILE} diverged" in browser_page.inner_text("body")
    assert "length 1." in browser_page.inner_text("body")


def test_claims_are_printed_and_bad_input_is_one_line(cli, tmp_path):
    (tmp_path / "small.toml").write_text(SMALL)
    assert "of 13 claims hold" in cli("reproduce", tmp_path / "small.toml").stdout
    refused = cli("reproduce", "--out", tmp_path / "small.toml" / "out")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "is a file" in refused.stderr
