import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from truefuse import TruefuseError
from truefuse.cli.main import app
from truefuse.live.provision.folders import read_network


def network(*arguments):
    result = CliRunner().invoke(app, ["network", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


@pytest.fixture
def init(tmp_path):
    def init(*options, links="a,b\nb,[red]c\n[red]c,a\n", model="y ~ x"):
        file = tmp_path / "links.csv"
        file.write_text(f"from,to\n{links}")
        return network(
            "init", tmp_path / "net", "--links", file, "--model", model, "--period", 60, *options
        )

    return init


def test_init_add_rekey_remove(init, tmp_path):
    folder = tmp_path / "net"
    warnings = init("--base-port", 9100, "--memory", "inf", links="a,b\nb,c\n").stderr
    assert [f"'{name}' has only one" in warnings for name in "abc"] == [True, False, True]
    added = network("add", folder, "d", "--neighbour", "a", "--neighbour", "c")
    assert not added.stderr
    nodes = read_network(folder)
    assert [node.address for node in nodes.values()] == [f"127.0.0.1:910{n}" for n in range(4)]
    assert nodes["d"].network.options == {"memory": np.inf}
    assert network("rekey", folder, "d").stdout.count("node.toml") == 3
    network("remove", folder, "d")
    assert sorted(path.name for path in folder.iterdir()) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", "y ~ center(x)"], "depends on the data"),
        (["--period", "0"], "--period must be"),
        (["--period", "nan"], "--period must be"),
        (["--method", "trusty"], "did you mean 'trust'"),
        (["--method", "dlms", "--memory", "5"], "option 'memory'"),
        (["--memory", "-3"], "memory"),
        (["--option", "step"], "NAME=VALUE"),
        (["--option", "dim=2"], "option 'dim'"),
        (["--base-port", "65535"], "--base-port"),
        (["--start", "noon"], "not a time"),
    ],
)
def test_a_bad_init_writes_nothing(init, tmp_path, options, cause):
    with pytest.raises(TruefuseError, match=cause):
        init(*options)
    assert not (tmp_path / "net").exists()


@pytest.mark.slow
def test_run_finds_the_liar_and_leaves_the_folders_alone(init, tmp_path, cli):
    init()
    before = sorted((tmp_path / "net").rglob("*"))
    options = ["--liar", "b", "--rounds", 100, "--period", 0.05, "--json"]
    report = json.loads(cli("network", "run", tmp_path / "net", *options).stdout)
    assert report["rounds"] == 100
    for node in report["nodes"]:
        assert (node["trusted"] < 0.2) == node["liar"] == (node["node"] == "b")
        assert node["liar"] or node["coefficients"] == pytest.approx(report["truth"], abs=0.1)
    assert sorted((tmp_path / "net").rglob("*")) == before


@pytest.mark.slow
def test_run_plays_a_log_in_the_terminal(init, tmp_path):
    init(model="y ~ log(x)")
    x = np.random.default_rng(0).uniform(1, 9, 120)
    log = {"t": np.arange(120) // 3, "id": ["a", "b", "[red]c"] * 40, "x": x}
    pd.DataFrame(log | {"y": 100 + 20 * np.log(x)}).to_csv(tmp_path / "log.csv", index=False)
    options = ["--log", tmp_path / "log.csv", "--node", "id", "--time", "t", "--period", 0.05]
    lines = network("run", tmp_path / "net", *options).stdout.splitlines()
    assert lines[0] == "y ~ log(x), round 40"
    name, *numbers = lines[3].split()[:3]
    assert name == "[red]c"
    assert list(map(float, numbers)) == pytest.approx([100, 20], abs=1)


@pytest.mark.slow
def test_run_draws_in_any_encoding(init, tmp_path, cli):
    init(links="süd,温度\n")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = cli(
        "network", "run", tmp_path / "net", "--rounds", 5, env=environment, encoding="cp1252"
    )
    assert done.returncode == 0, done.stderr
    assert "süd" in done.stdout
    assert "#####" in done.stdout


@pytest.mark.slow
def test_ctrl_c_ends_a_run_and_leaves_nothing(init, tmp_path):
    init()
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        [sys.executable, "-m", "truefuse", "network", "run", tmp_path / "net"],
        env=os.environ | {"TMPDIR": str(scratch), "FORCE_COLOR": "1", "TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        assert any(b"100%" in line or b"round 2" in line for line in process.stdout)
        assert list(scratch.iterdir())
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert not list(scratch.iterdir())
