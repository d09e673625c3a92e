"""`watch --systemd`."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
from typer.testing import CliRunner

from truefuse.cli.main import app
from truefuse.live.provision import units

SOURCE = ["--broker", "mqtt://127.0.0.1:1", "--topic", "home/#"]


def unit(*options):
    return CliRunner().invoke(app, ["watch", *options, "--systemd"])


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
@pytest.mark.parametrize("state", [None, "my state"])
def test_systemd_reads_the_command_back(tmp_path, monkeypatch, state):
    monkeypatch.setattr(units, "COMMAND", shutil.which("true"))
    monkeypatch.setenv("TRUEFUSE_HEARTBEAT", "http://127.0.0.1:1/hunter2")
    monkeypatch.chdir(tmp_path)
    more = ["--topic", 'a "b"/+', "--tolerance", "2%", "--limits", "-25:-15", "--home-assistant"]
    more += ["--password-file", "secret", *(["--state", state] if state else [])]
    text = unit(*SOURCE, *more).stdout
    (file := tmp_path / "cold.service").write_text(text)
    debug = os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}
    command = ["systemd-analyze", "verify", file]
    dump = subprocess.run(command, env=debug, capture_output=True, text=True, check=True).stdout
    assert shlex.split(re.search(r"Command Line: \S+ watch (.*)", dump)[1]) == [
        "--broker=mqtt://127.0.0.1:1",
        "--topic=home/#",
        '--topic=a "b"/+',
        "--tolerance=2%",
        "--limits=-25:-15",
        f"--password-file={tmp_path}/secret",
        "--home-assistant",
        "--state",
        f"{tmp_path}/{state}" if state else "/var/lib/truefuse/cold",
    ]
    assert (f"ReadWritePaths: {tmp_path}/{state}" in dump) == bool(state)
    assert "Restart=always" in text and "hunter2" not in text


def test_it_says_when_the_unit_will_lack_a_variable_that_is_set_here(monkeypatch):
    monkeypatch.setenv("TRUEFUSE_PAGE_SECRET", "hunter2hunter2")
    done = unit(*SOURCE, "--page", "8080")
    assert "TRUEFUSE_PAGE_SECRET is set here" in done.stderr and "hunter2" not in done.output


def test_a_line_break_in_an_option_adds_no_setting():
    assert "\nUser=root" not in unit(*SOURCE, "--value", "t\nUser=root").stdout


@pytest.mark.parametrize(
    ("options", "why"),
    [
        (["--broker", "mqtt://me:hunter2@127.0.0.1:1", "--topic", "a"], "password file"),
        (["--value", "t"], "no standard input"),
        ([*SOURCE, "--notify", "json://me:hunter2@127.0.0.1:1"], "--notify-file"),
        ([*SOURCE, "--heartbeat", "http://127.0.0.1:1/hunter2"], "TRUEFUSE_HEARTBEAT"),
    ],
)
def test_no_unit_is_written_with_a_secret_or_without_a_source(options, why):
    done = unit(*options)
    assert why in str(done.exception) and "hunter2" not in str(done.exception) and not done.stdout
