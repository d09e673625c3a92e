import json

import pandas as pd
import pytest

from truefuse.report.arena.search import print_findings
from truefuse.simulation.arena.search import Lie, Ring, Trial
from truefuse.simulation.arena.search.evolution import SearchResult, WorstCase
from truefuse.simulation.arena.search.scoring import DIVERGED, Outcome

SMALL = ["--seeds", 1, "--rounds", 60]
OWN = """
from truefuse.methods import Method, adapters, combiners, gains

def own(a=1.0):
    return Method(adapters.shared_readings(0.05, gains.huber(a)), combiners.median())
"""


@pytest.mark.slow
def test_a_users_method_enters_and_its_label_stays_text(cli, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    entry = ["--add", "own.py:own a=[0.001,1] label='=[red]$x^{$'"]
    chosen = ["--methods", "dlms", "--attacks", "inject, garbage", *entry, *SMALL]
    done = cli("arena", *chosen, "--json", "--out", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    own = {cell["attack"]: cell for cell in summary["cells"] if cell["method"] != "dlms"}
    assert own["garbage"]["options"] == {"a": 1}
    assert json.loads((tmp_path / "out" / "arena.json").read_text()) == summary
    assert set(pd.read_csv(tmp_path / "out" / "arena.csv")["method"]) == {"dlms", "'=[red]$x^{$"}
    assert (tmp_path / "out" / "arena.png").read_bytes().startswith(b"\x89PNG")
    printed = cli("arena", *chosen, cwd=tmp_path).stdout
    assert printed.index("=[red]$x^{$") < printed.index("diverged")


@pytest.mark.slow
def test_the_share_of_liars_is_printed_and_drawn(cli, tmp_path):
    done = cli("arena", "--majority", *SMALL, "--out", tmp_path)
    assert "(honest majority)" in done.stdout, done.stderr
    assert pd.read_csv(tmp_path / "majority.csv")["share"].max() == 0.8
    assert (tmp_path / "majority.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("columns", ["80", "60"])
def test_the_table_of_a_search_is_never_cut_off(columns, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", columns)
    trial = Trial(Ring(dim=20, hood=5), lie=Lie(size=1))
    outcome = Outcome(trial, DIVERGED, 0.000123, 1720.0, 1.0, False)
    print_findings(SearchResult("dlms", [WorstCase(outcome, outcome, 1000, outcome)]))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "Liars Dim Trials Score Error Yardstick Alone dlms Outnumbered" in lines
    assert "2 of 5 20 1,000 diverged diverged 0.000123 1.72e+03 diverged" in lines
