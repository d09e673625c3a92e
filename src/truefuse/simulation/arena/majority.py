"""What happens as the share of liars grows past an honest majority."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from truefuse.common.errors import TruefuseError
from truefuse.methods import MethodSpec
from truefuse.simulation.arena.cells import OVERFLOW_DB, RIGHT_DB, JobRunner, method_entry, whole
from truefuse.simulation.arena.comparison import (
    ROUNDS,
    SEEDS,
    chosen_rows,
    standard_worlds,
    with_added,
)
from truefuse.simulation.arena.rows import MethodRow, grid
from truefuse.simulation.results.result import decibels
from truefuse.simulation.scenario.schema import ORACLE, AttackEntry, Scenario
from truefuse.simulation.scenario.setting import draw_setting

LIARS = range(0, 25, 3)  # of 30 nodes
ATTACKS = ("inject", "constant")  # of size 1 and always on: the liars all tell the same story

TRUST = "trust memory=20"  # it forgets at the rate of the rivals' step

_ROBUST = {"readings": "shared", "gain": "gc", "a": 0.6}
_RIVALS = [
    MethodRow("au-dlms", "au-dlms", grid(a=0.6)),
    MethodRow("median", "diffusion", grid(combiner="median", **_ROBUST)),
    MethodRow("loss-weights", "diffusion", grid(combiner="loss-weights", **_ROBUST)),
]


@dataclass(frozen=True, eq=False)
class Majority:
    """`table` has a row for each attack, number of liars and method, with means over the seeds.

    Among the honest nodes, `right` is the share that end below −20 dB, `in_majority` the share
    whose neighbourhood has an honest majority, and `msd_db` their steady MSD.
    """

    table: pd.DataFrame
    seeds: int
    rounds: int

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {"seeds": self.seeds, "rounds": self.rounds, "rows": self.table.to_dict("records")}


def past_the_majority(
    add: Sequence[MethodSpec | Mapping[str, Any]] = (),
    seeds: int = SEEDS,
    rounds: int = ROUNDS,
    threads: int | None = None,
    advance: Callable[[float], object] | None = None,
) -> Majority:
    """Capture ever more nodes at random, with one run for each seed and one setting a method."""
    standards = standard_worlds(1, whole("seeds", seeds), rounds)
    rows = with_added([*chosen_rows([ORACLE, TRUST]), *_RIVALS], add, standards[0])
    for row in rows:
        if len(row.settings) > 1:
            raise TruefuseError(
                f"--majority takes one value for each option of {row.label}, not a list"
            )
    runner = JobRunner(threads, advance)

    def run(job: tuple[str, int, int]) -> list[dict[str, Any]]:
        kind, liars, seed = job
        attack = [AttackEntry(kind=kind, nodes=liars, placement="random", options={"size": 1.0})]
        setting = draw_setting(Scenario(seed=seed, attack=attack))
        methods = [method_entry(c.method, c.label, c.settings[0], setting) for c in rows]
        scenario = Scenario(seed=seed, runs=1, rounds=rounds, attack=attack, method=methods)
        honest = ~setting.is_liar
        in_majority = ~setting.among([setting.outvoted])
        return [
            {
                "attack": kind,
                "liars": liars,
                "share": liars / setting.nodes,
                "method": method.label,
                "msd_db": np.fmin(decibels(method.msd.honest_runs[0]), OVERFLOW_DB),
                "right": np.mean(method.msd.nodes_db[honest] < RIGHT_DB),
                "in_majority": in_majority[honest].mean(),
            }
            for method in runner.run(scenario, setting)
        ]

    done = runner.each(run, list(product(ATTACKS, LIARS, range(1, seeds + 1))))
    table = pd.DataFrame([record for part in done for record in part])
    means = table.groupby(["attack", "liars", "share", "method"], sort=False, as_index=False).mean()
    return Majority(means, seeds, rounds)
