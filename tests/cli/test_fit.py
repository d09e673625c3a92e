import json

import pandas as pd
import pytest
from sensor_logs import altered, make_log

from truefuse import load_model

ODD = ["=SUM(A1)", "<script>document.title='x'</script>", "$\\nope$ [red]\x1b[31m", "a'; --"]
OPTIONS = ["--model", "`<b>y` ~ a + b", "--node", "sensor", "--time", "t"]


@pytest.fixture(scope="module")
def run(cli, tmp_path_factory):
    folder, log = tmp_path_factory.mktemp("fit"), make_log(rounds=300, nodes=6)
    log = altered(log, log.sensor == "s0", y=log.y * 0.7)
    log = altered(log, (log.sensor == "s1") & log.t.between(100, 140), y=0.0)
    log.loc[2, "a"] = None
    log["t"] = pd.Timestamp("2024-05-01") + pd.to_timedelta(log.t, "h")
    log["sensor"] = log.sensor.replace({f"s{i}": name for i, name in enumerate(ODD)})
    log.rename(columns={"y": "<b>y"}).to_csv(folder / "log.csv", index=False)
    done = cli("fit", folder / "log.csv", *OPTIONS, "--out", folder / "out", "--json")
    assert done.returncode == 0, done.stderr
    return folder, json.loads(done.stdout, parse_constant=pytest.fail)


def test_json_and_saved_model(run):
    folder, result = run
    assert result["rows"] == {"read": 1800, "used": 1799, "skipped": {"no value in a": 1}}
    assert [entry["node"] for entry in result["nodes"] if entry["verdict"] == "faulty"] == ODD[:1]
    episode = {"node": ODD[1], "start": "2024-05-05T04:00:00Z", "end": "2024-05-06T20:00:00Z"}
    assert result["episodes"][1].items() >= episode.items()
    assert load_model(folder / "out").coefficients == result["coefficients"]


def test_tables_flag_every_row_and_run_nothing(run):
    out = run[0] / "out"
    rows = pd.read_csv(out / "rows.csv")
    assert rows.row.tolist() == list(range(1, 1801))
    assert rows.flag[:4].tolist() == ["episode: gain", "ok", "skipped: no value in a", "ok"]
    assert rows.time[0] == "2024-05-01T00:00:00"
    for name in ["rows.csv", "nodes.csv", "episodes.csv", "trust.csv"]:
        text = (out / name).read_text()
        assert text.count("'=SUM") == text.count("=SUM") > 0


def test_the_page_in_a_browser(run, browser_page):
    requests = []
    browser_page.on("request", lambda request: requests.append(request.url))
    browser_page.goto((run[0] / "out" / "index.html").as_uri())
    assert browser_page.inner_text("h1").startswith("1 of 6 nodes is faulty: =SUM(A1)")
    assert ODD[1] in browser_page.inner_text("table.nodes")
    assert browser_page.locator("script").count() == 0
    assert browser_page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 2
    browser_page.click(".timeline a.dead")
    assert "dead" in browser_page.inner_text("figure:target figcaption")
    assert browser_page.locator("figure:target svg").is_visible()
    assert len([url for url in requests if not url.startswith("data:")]) == 1


@pytest.mark.slow
def test_names_stay_text_in_the_terminal(run, cli):
    done = cli("fit", run[0] / "log.csv", *OPTIONS)
    assert "reads 30% low" in done.stdout
    assert "[red]\\x1b[31m" in done.stdout


@pytest.mark.slow
def test_out_keeps_files_that_are_not_ours(run, cli, tmp_path):
    (tmp_path / "nodes.csv").write_text("mine")
    done = cli("fit", run[0] / "log.csv", *OPTIONS, "--out", tmp_path, "--json")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"nodes.csv": "mine"}
