"""Other locales, full disks, lack of memory, and the Windows branches forced on."""

import errno
import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement

from truefuse import TruefuseError
from truefuse.cli.main import main
from truefuse.common import platforms
from truefuse.common.arrays import read_arrays
from truefuse.common.notices import Notices
from truefuse.common.output import write_atomically, write_folder
from truefuse.live.feeds.command import FeedCommand
from truefuse.readings.tables.database import errors_about

ROOT = Path(__file__).parents[1]
NAMES = ["inv-Zoë", "inv-温度", "inv-😀", "inv-4", "inv-5"]
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
CP1252 = {"PYTHONIOENCODING": "cp1252"}


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(platforms, "WINDOWS", True)


@pytest.fixture
def log(tmp_path):
    """Five sensors, of which the first sticks."""
    rng = np.random.default_rng(0)
    readings = 20 + 5 * np.sin(np.arange(400) / 15)[:, None] + rng.normal(0, 0.1, (400, 5))
    readings[300:, 0] = readings[300, 0]
    times = pd.date_range("2026-01-01", periods=400, freq="10min", name="time")
    pd.DataFrame(readings, times, NAMES).to_csv(tmp_path / "log.csv", encoding="utf-8")
    return tmp_path / "log.csv"


@pytest.fixture
def run_main(monkeypatch, capsys):
    """The command in this process, so that a test can patch it. Gives its status and output."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["truefuse", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize("locale", [ASCII, CP1252], ids=["ascii", "cp1252"])
def test_json_is_whole_in_any_locale(cli, log, locale):
    done = cli("check", log, "--json", env=os.environ | locale, encoding="ascii")
    assert {node["node"] for node in json.loads(done.stdout)["nodes"]} == set(NAMES)


def test_text_in_a_pipe_is_utf_8_in_any_locale(cli, log):
    keywords = {"env": os.environ | ASCII, "encoding": "utf-8"}
    assert "inv-Zoë" in cli("check", log, **keywords).stdout
    assert "inv-Zoë" in cli("check", log, "--time", "inv-Zo", **keywords).stderr


def test_watch_writes_utf_8_in_any_locale(cli, log):
    text = log.read_text(encoding="utf-8")
    done = cli("watch", "--json", input=text, env=os.environ | ASCII, encoding="utf-8")
    assert "inv-Zoë" in json.dumps(json.loads(done.stdout), ensure_ascii=False)
    assert "inv-Zoë" in done.stderr


def test_windows_keeps_a_pattern_of_columns_and_finds_files_and_the_home_folder(log):
    (log.parent / "inventory.txt").touch()
    # Typer alone takes this for Windows; pathlib would refuse to work.
    program = """if True:
        import os, types, typer.core, truefuse.cli.main, truefuse.common.platforms
        typer.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
        truefuse.common.platforms.WINDOWS = True
        truefuse.cli.main.main()
    """
    (log.parent / "home").mkdir()
    (log.parent / "home" / "site.toml").touch()
    arguments = ["check", "l*.csv", "--columns", "inv*", "--site", "~/site.toml", "--json"]
    home = dict.fromkeys(["HOME", "USERPROFILE"], str(log.parent / "home"))
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments],
        cwd=log.parent,
        env=os.environ | home,
        capture_output=True,
    )
    assert done.returncode == 3, done.stderr
    assert len(json.loads(done.stdout)["nodes"]) == len(NAMES)


def hold_open(monkeypatch, path, times=10**9):
    """As Windows does for a file that another program has open: it can only be read."""
    refusals = iter(range(times))
    replace, open_ = Path.replace, Path.open

    def refuse(target, named):
        if target == path and next(refusals, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied", str(named))

    monkeypatch.setattr(Path, "replace", lambda old, new: refuse(new, old) or replace(old, new))
    monkeypatch.setattr(
        Path,
        "open",
        lambda own, mode="r", *more, **keywords: (
            ("+" in mode and refuse(own, own)) or open_(own, mode, *more, **keywords)
        ),
    )


def test_an_output_that_is_open_in_excel_is_named_and_nothing_is_written(
    windows, monkeypatch, tmp_path, run_main
):
    write_folder(tmp_path, {"index.html": b"old", "nodes.csv": b"old"})
    hold_open(monkeypatch, tmp_path / "nodes.csv")
    new = {"index.html": b"new", "nodes.csv": b"new"}
    monkeypatch.setattr("truefuse.cli.main.app", lambda *_, **__: write_folder(tmp_path, new))
    status, _, said = run_main()
    assert status == 1 and said.startswith(f"error: {tmp_path / 'nodes.csv'}: ") and "Excel" in said
    assert (tmp_path / "index.html").read_bytes() == b"old"


def test_windows_waits_for_a_reader_that_soon_closes_the_file(windows, monkeypatch, tmp_path):
    hold_open(monkeypatch, tmp_path / "present.json", times=2)
    write_atomically(tmp_path / "present.json", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"]


def test_the_source_uses_nothing_that_windows_lacks():
    """`filelock` takes the place of fcntl, so that `--state` is locked on every system."""
    unix_only = re.compile(
        r"^ *(import|from) (fcntl|resource|termios|pwd|grp|pty)\b"
        r"|os\.fork|add_signal_handler|signal\.SIG(KILL|HUP|PIPE|USR|ALRM)|%-[dmHIj]",
        re.MULTILINE,
    )
    sources = (ROOT / "src").rglob("*.py")
    assert [path for path in sources if unix_only.search(path.read_text(encoding="utf-8"))] == []


def test_windows_moves_standard_input_away_from_descriptor_0():
    program = """if True:
        import os, truefuse.common.platforms as platforms
        platforms.WINDOWS = True
        stream = platforms.take_standard_input()
        print(os.read(0, 9), stream.read())
    """
    done = subprocess.run([sys.executable, "-c", program], input=b"a\r\n", capture_output=True)
    assert done.stdout.split() == [b"b''", rb"b'a\r\n'"]


@pytest.mark.skipif(sys.platform == "win32", reason="stands in for taskkill with a shell script")
def test_windows_ends_a_feed_with_its_children(windows, monkeypatch, tmp_path):
    script = '#!/bin/bash\n[ "$1 $2 $3" = "/T /F /PID" ] && kill -- "-$4"'
    (tmp_path / "taskkill").write_text(script)
    (tmp_path / "taskkill").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    feed = FeedCommand("(echo first; sleep 9; echo late) | cat", tmp_path, "a", Notices())
    assert feed.readline(99) == b"first\n"
    feed.close()
    assert feed.readline(99) == b""


@pytest.mark.parametrize("name", ["aa:bb", "what?", "NUL", "com1.roof"])
def test_windows_refuses_a_node_that_cannot_have_a_folder(windows, run_main, tmp_path, name):
    (tmp_path / "links.csv").write_text(f"from,to\nconsole,{name}\n")
    arguments = "network", "init", tmp_path / "net", "--links", tmp_path / "links.csv"
    status, _, said = run_main(*arguments, "--model", "y ~ x", "--period", 1)
    assert status == 1 and f"no folder named {name!r}" in said
    assert not (tmp_path / "net").exists()


@pytest.mark.parametrize(
    ("system", "machine", "newest_allowed"),
    [("darwin", "x86_64", False), ("darwin", "arm64", True), ("win32", "AMD64", True)],
)
@pytest.mark.parametrize(
    ("name", "last_wheel", "later"),
    [("llvmlite", "0.45.1", "0.46"), ("cryptography", "48.0.1", "49")],
)
def test_intel_macs_get_releases_that_have_wheels(
    system, machine, newest_allowed, name, last_wheel, later
):
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    here = {"sys_platform": system, "platform_machine": machine}
    limits = [
        own.specifier
        for own in map(
            Requirement, listed["dependencies"] + listed["optional-dependencies"]["cluster"]
        )
        if own.name == name and (not own.marker or own.marker.evaluate(here))
    ]
    assert all(last_wheel in limit for limit in limits)
    assert all(later in limit for limit in limits) == newest_allowed


def out_of_memory(*_, **__):
    raise MemoryError


def test_lack_of_memory_is_one_line(monkeypatch, run_main, log):
    monkeypatch.setattr("truefuse.logs.checking.check", out_of_memory)
    status, _, said = run_main("check", log)
    assert status == 1 and "out of memory" in said and said.count("\n") == 1


def test_lack_of_memory_is_not_damage_to_stored_arrays(monkeypatch, tmp_path):
    np.savez(tmp_path / "sound.npz", x=np.zeros(3))
    monkeypatch.setattr(np, "load", out_of_memory)
    with pytest.raises(MemoryError):
        read_arrays(tmp_path / "sound.npz")


def test_lack_of_memory_is_not_damage_to_a_log():
    with pytest.raises(MemoryError), errors_about(Path("log.csv")), duckdb.connect() as db:
        db.execute(
            "SET memory_limit = '1MB'; SELECT list(x) FROM range(9000000) AS t(x)"
        ).fetchall()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_under_duckdb_is_not_damage_to_a_log():
    refusal = pytest.raises(TruefuseError, match=r"^log\.csv: .*/dev/full.*No space")
    with refusal, errors_about(Path("log.csv")), duckdb.connect() as db:
        db.execute("COPY (SELECT 1) TO '/dev/full' (USE_TMP_FILE false)")


def test_a_full_disk_is_named_and_the_old_file_stays(monkeypatch, tmp_path):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_atomically(tmp_path / "model.json", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space") as failure:
        write_atomically(tmp_path / "model.json", b"new")
    assert failure.value.filename == str(tmp_path / "model.json")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and ulimit")
@pytest.mark.parametrize(
    ("script", "said"),
    [
        (
            'PYTHONUNBUFFERED= "$@" --json >/dev/full',
            "error: standard output: No space left on device\n",
        ),
        ('ulimit -f 8; "$@"', "block.csv: File too large\n"),
    ],
    ids=["standard output", "temporary file"],
)
def test_a_full_disk_elsewhere_is_named_in_one_line(log, script, said):
    command = ["bash", "-c", script, "bash", sys.executable, "-m", "truefuse", "check", log]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.endswith(said) and done.stderr.count("\n") == 1


def test_no_skips_fails_a_test_or_a_module_that_would_skip(tmp_path):
    (tmp_path / "conftest.py").write_bytes((ROOT / "tests" / "conftest.py").read_bytes())
    (tmp_path / "test_one.py").write_text("import pytest\ndef test(): pytest.skip('no data')")
    (tmp_path / "test_all.py").write_text("import pytest\npytest.importorskip('not_installed')")
    command = [sys.executable, "-m", "pytest", "--no-skips", "--continue-on-collection-errors"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 failed, 1 error" in done.stdout and "no data" in done.stdout


def test_the_version_is_the_newest_in_the_changelog():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8").splitlines()
    assert next(line for line in changelog if line.startswith("## ")) == f"## {listed['version']}"


def test_watch_starts_where_no_file_can_be_written(cli):
    resource = pytest.importorskip("resource")
    lines = [f'{{"time": "2026-03-03 00:{minute:02}", "fridge": 12}}\n' for minute in range(40)]
    done = cli(
        *("watch", "--limits", ":8"),
        input="".join(lines),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
    )
    assert "out of range" in done.stderr and "error" not in done.stderr
