import os
import subprocess
import sys

import pytest

PROGRAM = """
import logging, truefuse
logging.basicConfig(level=logging.INFO)
node = truefuse.Node(0, [], dim=1, method="mine.py:mine", step={step})
print(node.adapt({{0: ([1], 3)}})[0])
"""
METHOD = """
from part import gain
from truefuse.methods import Method, adapters, combiners

def mine(step=0.1):
    return Method(adapters.own_reading(step, gain), combiners.alone())
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "mine.py").write_text(METHOD)

    def run(gain="e", step=0.5, cache=tmp_path / "cache"):
        """The estimate that a new process finds, and how many kernels it compiled."""
        (tmp_path / "part.py").write_text(f"def gain(e): return {gain}")
        done = subprocess.run(
            [sys.executable, "-B", "-c", PROGRAM.format(step=step)],
            env=os.environ | {"TRUEFUSE_CACHE": str(cache)},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=True,
        )
        return float(done.stdout), done.stderr.count("compiling")

    return run


def test_only_new_arithmetic_compiles_and_an_edit_takes_effect(run):
    assert run() == (1.5, 4)
    assert run() == (1.5, 0)
    assert run(step=0.25) == (0.75, 0)
    assert run(gain="e * e") == (4.5, 1)


def test_a_damaged_or_unwritable_cache_costs_only_time(run, tmp_path):
    run()
    for kernel in (tmp_path / "cache").iterdir():
        kernel.write_bytes(kernel.read_bytes()[:-40])
    assert run() == (1.5, 4)
    assert run(cache=tmp_path / "mine.py" / "not a folder") == (1.5, 4)
