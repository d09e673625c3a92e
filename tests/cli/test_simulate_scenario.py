"""`truefuse simulate` on one scenario, as a user runs it."""

import json
import os
import subprocess
import sys

import pytest

from truefuse import load_result, simulate

SCENARIO = """
runs = 12
rounds = {rounds}
[[attack]]
probability = {probability}
[[method]]
name = "dlms"
step = {step}
[[method]]
name = "au-dlms"
"""


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "scenario.toml").write_text(
        SCENARIO.format(rounds=200, probability=0.7, step=5)
    )
    return path


def test_json_and_files_agree_with_python(cli, path):
    done = cli("simulate", path, "--json", "--threads", 2, "--out", path.parent)
    printed = json.loads(done.stdout, parse_constant=pytest.fail)
    assert printed == simulate(path, threads=1).summary() == load_result(path.parent).summary()
    assert [(row["method"], row["status"]) for row in printed["results"]] == [
        ("dlms", "diverged"),
        ("au-dlms", "stalled"),
    ]
    assert printed["results"][0]["msd_db"] is None
    assert done.returncode == 0 and "Warning" not in done.stderr


@pytest.mark.slow
def test_the_files_are_written_though_nobody_reads_the_table(path):
    command = [sys.executable, "-m", "truefuse", "simulate", path, "--out", path.parent]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert len(load_result(path.parent).summary()["results"]) == 2


def test_a_mistake_is_one_line_and_writes_nothing(cli, path):
    path.write_text(SCENARIO.format(rounds=200, probability=70, step=0.1))
    done = cli("simulate", path, "--json", "--out", path.parent / "out")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "probability" in done.stderr and not (path.parent / "out").exists()


@pytest.mark.slow
def test_other_numbers_in_a_second_process_compile_nothing(cli, path):
    cache = path.parent / "cache"

    def kernels_after(**numbers):
        path.write_text(SCENARIO.format(**numbers))
        done = cli("simulate", path, env=os.environ | {"TRUEFUSE_CACHE": str(cache)})
        assert done.returncode == 0
        return {file.name: file.stat().st_mtime_ns for file in cache.iterdir()}

    first = kernels_after(rounds=200, probability=0.7, step=0.1)
    assert first and kernels_after(rounds=90, probability=1, step=0.02) == first
