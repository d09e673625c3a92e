import json
import math
from itertools import product

import numpy as np
import pytest

from truefuse import TruefuseError
from truefuse.methods import combiners, gains, paper
from truefuse.simulation.arena.cells import JobRunner
from truefuse.simulation.arena.columns import COLUMNS, PROBABILITIES, STRIDE
from truefuse.simulation.arena.comparison import arena, standard_worlds, with_added
from truefuse.simulation.arena.majority import past_the_majority
from truefuse.simulation.arena.rows import ROWS, users_row
from truefuse.simulation.arena.worlds import standard
from truefuse.simulation.attacks import ATTACKS, Attack
from truefuse.simulation.simulate import simulate

pytestmark = pytest.mark.slow

SMALL = {"seeds": 2, "search_seeds": 1, "rounds": 300}
SIZED = [column for column in COLUMNS if column.sizes and column.world is standard]


def plainly(method, attack, seed, rounds=300):
    """Each run's steady MSD in dB, from an ordinary scenario."""
    scenario = {"seed": seed, "runs": 8, "rounds": rounds, "attack": attack, "method": method}
    return 10 * np.log10(simulate(scenario, diagnose=False)[0].msd.runs)


def test_every_attack_gain_and_combiner_is_in_the_arena():
    assert {column.recipe for column in COLUMNS} == {None, *ATTACKS.values()}
    in_the_papers = {"linear", "sign", "alone", "average", "inverse-error"}
    labels = {row.label for row in ROWS}
    assert {*gains.GAINS, *combiners.COMBINERS} - in_the_papers <= labels
    as_added = [
        {"name": c.method, "label": f"{c.label} {n}", **options}
        for c in ROWS
        for n, options in enumerate(c.settings)
    ]
    assert len(with_added([], as_added, standard_worlds(1, 1, 30)[0])) == len(
        as_added
    )  # every setting builds


@pytest.mark.parametrize("column", SIZED, ids=lambda column: column.label)
def test_each_run_of_a_pack_meets_the_attack_at_its_own_size(column):
    sizes = column.sizes[:8]
    packed = plainly("dlms", {"kind": column.in_lanes(sizes), "probability": 0.5}, 1, 60)
    for lane in (0, 7):
        attack = {"kind": column.recipe, "size": sizes[lane], "probability": 0.5, **column.options}
        assert packed[lane] == pytest.approx(plainly("dlms", attack, 1, 60)[lane])


def test_the_search_finds_what_trying_everything_finds():
    widths, inject = [2.0, 0.09, 0.6, 1.0], COLUMNS[1]
    cell = arena([{"name": "au-dlms", "a": widths}], [], ["inject"], **SMALL)["au-dlms", "inject"]
    kind, worst = inject.in_lanes(inject.sizes[::STRIDE]), dict.fromkeys(widths, -math.inf)
    for a, p in product(widths, PROBABILITIES):
        scores = plainly({"name": "au-dlms", "a": a}, {"kind": kind, "probability": p}, 1001)
        worst[a] = max(worst[a], scores.max())
    assert cell.options == {"a": min(worst, key=worst.get)}
    # A penalty is hurt most by a lie near its own width, not by the largest.
    assert 0.1 < cell.size < 2
    attack = {"size": cell.size, "probability": cell.probability}
    again = [plainly({"name": "au-dlms", **cell.options}, attack, seed).mean() for seed in (1, 2)]
    assert cell.msd_db == pytest.approx(np.mean(again), abs=1)


@pytest.fixture(scope="module")
def small():
    methods = ["oracle", "trust memory=20", "dlms", "nc-lms"]
    slow = {"name": "dlms", "step": 0.025}
    return arena([slow], methods, ["none", "inject", "garbage"], **SMALL | {"rounds": 600})


def test_known_outcomes(small):
    assert (small["dlms", "inject"].size, small["dlms", "inject"].probability) == (100, 1)
    assert small.worst("dlms").msd_db == math.inf
    assert small["nc-lms", "garbage"].msd_db < -20  # it listens to nobody
    assert small.worst("trust memory=20").msd_db < -30
    summary = json.loads(json.dumps(small.summary(), allow_nan=False))
    statuses = [cell["status"] for cell in summary["cells"] if cell["method"] == "dlms"]
    assert statuses == ["ok", "defeated", "diverged"]


def test_a_case_that_trust_loses_is_reported(small):
    assert [(cell.attack, cell.method) for cell in small.losses()] == [("none", "dlms step=0.025")]
    # The error's square falls by about 2μ a round, so −20 dB takes ln(100)/2μ rounds.
    assert small.losses()[0].start_rounds == pytest.approx(math.log(100) / 0.05, rel=0.1)


def test_threads_do_not_change_the_digits():
    one, two = (arena([], ["median"], ["stuck", "alie"], 1, 1, 60, threads) for threads in (1, 2))
    assert one.summary() == two.summary()


def test_a_users_function_meets_a_users_attack():
    def tilt(size=1.0):
        return Attack(reading=lambda liar: (liar.u, liar.y + size * liar.u[0]))

    cell = arena([paper.nc_lms], [], [tilt], **SMALL)["nc_lms", "tilt"]
    assert cell.msd_db == pytest.approx(10 * math.log10(100**2 * 5 / 30), abs=0.1)


def test_a_users_method_is_read_from_text():
    entry = users_row("my folder/own.py:blend  label=mine a = [1, 2.5] gain=[gc,huber] memory=inf")
    assert (entry.method, entry.label) == ("my folder/own.py:blend", "mine")
    assert len(entry.settings) == 4
    assert entry.settings[-1] == {"a": 2.5, "gain": "huber", "memory": math.inf}


def test_an_error_stops_the_other_threads():
    scenario, setting = standard_worlds(1, 1, 1_000_000)[0]
    runner = JobRunner(threads=2)
    with pytest.raises(ZeroDivisionError):
        runner.each(lambda job: 1 / job and runner.run(scenario, setting), [0, 1, 1])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"methods": ["medain"]}, "did you mean 'median'"),
        ({"attacks": ["drfit"]}, "did you mean 'drift'"),
        ({"methods": []}, "no methods"),
        ({"attacks": ["alie", "ALIE"]}, "2 attacks"),
        ({"add": ["dlms"]}, "label=NAME"),
        ({"add": ["dlms step=[0.1, -1] label=x"]}, "step must be"),
        ({"add": ["dlms step=[]"]}, "takes 1 to 200"),
        ({"seeds": 0}, "seeds must be"),
        ({"rounds": 5}, "rounds must be"),
        ({"threads": 0}, "threads must be"),
    ],
)
def test_bad_input_is_named(given, message):
    with pytest.raises(TruefuseError, match=message):
        arena(**SMALL | given)


def test_trust_fails_past_the_majority_and_the_oracle_does_not():
    table = past_the_majority(seeds=1, rounds=300).table.set_index(["attack", "liars", "method"])
    for attack in ("inject", "constant"):
        few, most = (table.loc[attack, liars, "trust memory=20"] for liars in (3, 24))
        assert few["right"] == few["in_majority"] == 1
        assert most["in_majority"] <= 0.5
        assert table.loc[(attack, 24, "oracle"), "right"] == 1
    assert table.loc[("inject", 24, "trust memory=20"), "right"] < 0.5
