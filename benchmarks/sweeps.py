"""Sweeps and clusters.

A sweep of 24 points (`dlms` and `au-dlms`, 40 runs of 1,500 rounds) is run by the command on one
thread, and its JSON is compared with that of other ways to run it. A worker or the command is
killed, or Ctrl-C is sent, once four points are saved. Lost work is counted as saved points that
the resumed sweep did not reuse.
"""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.table import Row
from truefuse.simulation.sweep import sweep

SCENARIO = """
runs = 40
method = ["dlms", { name = "au-dlms", a = 0.9 }]
sweep.attack.size = { from = 0.25, to = 6, step = 0.25 }
"""
LOCAL = ("--scheduler", "local", "--threads", "2")


def measure() -> list[Row]:
    with TemporaryDirectory() as name:
        path = Path(name) / "sweep.toml"
        path.write_text(SCENARIO)
        expected = _table(_start(path, "one", "--threads", "1"))
        tables = [
            _table(_start(path, "two", "--threads", "2")),
            _table(_start(path, "dask", *LOCAL)),
        ]
        rows = [_same("Sweep on two threads and on Dask", tables == [expected] * 2)]

        command = _midway(path, "worker", *LOCAL)
        psutil.Process(command.pid).children()[0].kill()
        rows.append(_same("Sweep with a worker killed", _table(command) == expected))

        command = _midway(path, "killed")
        command.kill()
        command.communicate()
        saved, resumed = _saved(path, "killed"), sweep(path, work=path.parent / "killed" / "work")
        row = _same("Sweep killed, then resumed", resumed.summary() == expected)
        lost = saved - resumed.reused
        measured = f"{row.measured}; {lost} of {saved} saved points lost"
        rows.append(Row(row.case, measured, f"{row.target}; none lost", row.met and not lost))

        for where, options in {"threads": (), "Dask": LOCAL}.items():
            command = _midway(path, f"stopped on {where}", *options)
            start = time.perf_counter()
            command.send_signal(signal.SIGINT)
            command.communicate()
            took = time.perf_counter() - start
            met = took < 2 and command.returncode == 130
            rows.append(Row(f"Ctrl-C in a sweep on {where}", f"{took:.2f} s", "under 2 s", met))
    return rows


def _start(path: Path, out: str, *options: str) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-m", "truefuse", "simulate", str(path), "--json", "--fresh"]
    command += ["--out", str(path.parent / out), *options]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def _midway(path: Path, out: str, *options: str) -> "subprocess.Popen[bytes]":
    command = _start(path, out, *options)
    while _saved(path, out) < 4 and command.poll() is None:
        time.sleep(0.005)
    return command


def _saved(path: Path, out: str) -> int:
    return len(list((path.parent / out).glob("work/*.json")))


def _table(command: "subprocess.Popen[bytes]") -> object:
    return json.loads(command.communicate()[0])


def _same(case: str, same: bool) -> Row:
    return Row(case, "the same digits" if same else "other digits", "those of one thread", same)
