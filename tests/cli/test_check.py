import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fleets import DAY, thermometers, wide
from sites import long_table, weather

import truefuse
from truefuse.report.check.files import check_files
from truefuse.report.check.text import print_check

EXAMPLES = Path(__file__).parents[2] / "examples"
ODD = ["<script>document.title='x'</script>", '=1+1 "><img src=x>', "[red]\x1b[31m" + "long" * 20]


def test_from_a_file_to_next_week(cli, tmp_path):
    done = cli("check", EXAMPLES / "mast.csv.gz", "--out", tmp_path / "first")
    assert (done.returncode, "Spd80mS" in done.stdout.splitlines()[0]) == (3, True)
    assert "an angle" in done.stdout
    assert "expected" in pd.read_csv(tmp_path / "first" / "rows.csv")
    assert pd.read_csv(tmp_path / "first" / "cleaned.csv").Spd80mS[-1000:].mean() > 5

    done = cli(
        "check", EXAMPLES / "mast-next-week.csv.gz", "--baseline", tmp_path / "first", "--json"
    )
    nodes = json.loads(done.stdout, parse_constant=pytest.fail)["nodes"]
    speeds = [node["since"] for node in nodes if node["node"].startswith("Spd")]
    assert speeds == ["2017-09-04T00:30:00Z"] + [None] * 5


@pytest.mark.slow
def test_a_sound_fleet_exits_with_0_and_bad_input_with_1(cli, tmp_path):
    wide(thermometers()).to_csv(tmp_path / "log.csv", index=False)
    assert cli("check", tmp_path / "log.csv").returncode == 0
    done = cli("check", tmp_path / "log.csv", "--baseline", tmp_path, "--json")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)


@pytest.mark.slow
def test_a_quantity_that_was_asked_for_and_not_checked_exits_with_1(cli, tmp_path):
    long_table(weather(days=3)).to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "site.toml").write_text(
        "[reading]\nnode = 'station'\n"
        "[quantities.humidity]\nvalue = 'humidity'\n[quantities.wind]\nvalue = 'wind'\n"
    )
    done = cli("check", tmp_path / "log.csv", "--site", tmp_path / "site.toml")
    assert done.returncode == 1 and "Used" in done.stdout
    assert done.stderr.startswith("error: wind could not be checked")


def test_ok_is_never_printed_without_the_nodes_episodes(capsys):
    y = thermometers(3)
    y[2, 300:400] = 0
    print_check(truefuse.check(wide(y, names=ODD), columns="*[!e]"))
    line = next(line for line in capsys.readouterr().out.splitlines() if " ok " in line)
    assert line.startswith("[red]\\x1b") and "1 episode over" in line


def test_the_terminal_opens_with_the_devices_of_one_quantity(capsys, tmp_path):
    y = thermometers(6, 400)
    y[:2, 300:] = np.nan
    (tmp_path / "site.toml").write_text('[devices]\npit = ["T1", "T2"]')
    print_check(truefuse.check(wide(y), site=tmp_path))
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("1 of 5 devices is faulty: pit") and "both channels" in lines[3]


@pytest.mark.parametrize("nodes", [3, 500])
@pytest.mark.slow
def test_the_page_in_a_browser(nodes, browser_page, tmp_path):
    y = thermometers(nodes, 400)
    y[::25, 300:] += 3
    y[1::25, 100:130] = 0
    names = [*ODD, *(f"T{node}" for node in range(3, nodes))]
    log = wide(y, names=names).melt("time", var_name="node", value_name="power")
    (tmp_path / "index.html").write_bytes(check_files(truefuse.check(log))["index.html"])
    page = browser_page
    page.goto((tmp_path / "index.html").as_uri())
    assert page.locator("h2").all_inner_texts()[:4] == [
        "Devices to visit",
        "What was checked",
        "What it cost",
        "Timeline",
    ]
    assert any(text.startswith(ODD[0]) for text in page.locator(".card h3").all_text_contents())
    assert page.locator("script, img").count() == 0
    assert (
        page.locator(".track").count()
        == page.locator("table.nodes td:first-child").count()
        == nodes
    )
    assert page.locator(".card svg").count() == np.ceil(nodes / 25)
    assert page.evaluate("document.documentElement.scrollHeight") < 6500
    page.locator(".timeline a.dead").first.click()
    assert "dead" in page.inner_text("figure:target figcaption")
    assert page.locator("figure:target path.read").first.is_visible()
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.slow
def test_notes_and_an_edited_site_last_from_week_to_week(cli, tmp_path):
    site, out = weather(days=21), tmp_path / "out"
    site["temperature"][0, 8 * DAY :] += 1.5
    site["humidity"][3, 10 * DAY :] = 0
    table = long_table(site)
    for number, week in table.groupby((table.time - table.time.min()).dt.days // 7):
        week.to_csv(tmp_path / f"{number}.csv", index=False)
    assert cli("check", tmp_path / "0.csv", "--out", out).returncode == 0
    edited = (out / "site.toml").read_text().replace("# tolerance", "tolerance", 1) + "# mine\n"
    (out / "site.toml").write_text(edited)
    done = cli("note", out, "st1", "recalibrated", "--from", "2025-03-11", "--text", "<i>new</i>")
    assert done.returncode == 0

    done = cli("check", tmp_path / "1.csv", "--baseline", out, "--out", out, "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, [device["device"] for device in found["devices"]]) == (3, ["st4"])
    assert found["quantities"][0]["tolerance"] == 0.5 and "was edited" not in done.stderr
    assert cli("note", out, "st4", "known").returncode == 0

    done = cli("check", tmp_path / "2.csv", "--baseline", out, "--out", tmp_path / "next")
    assert (done.returncode, "Still open: st4 (known)" in done.stdout) == (0, True)
    assert "&lt;i&gt;new" in (tmp_path / "next" / "index.html").read_text()
    assert "\ntolerance = 0.5" in (tmp_path / "next" / "site.toml").read_text()
    assert cli("check", tmp_path / "2.csv", "--baseline", tmp_path / "next").returncode == 0

    done = cli("check", tmp_path / "0.csv", "--out", out)
    assert ((out / "site.toml").read_text(), "was edited" in done.stderr) == (edited, True)
